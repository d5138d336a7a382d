//! What several checks share.

pub(crate) mod bisect;
pub(crate) mod breach;
pub(crate) mod compare;
pub(crate) mod course;
pub(crate) mod devices;
mod document;
pub(crate) mod loops;
mod pipeline;
pub(crate) mod planning;
pub(crate) mod poison;
pub(crate) mod process;
mod refusal;
pub(crate) mod replay;
pub(crate) mod row;
pub(crate) mod rules;
pub(crate) mod settings;
mod sightings;
pub(crate) mod snapshot;
pub(crate) mod statistics;
pub(crate) mod trace;
pub(crate) mod trial;
mod upstream;
pub(crate) mod work_diff;
pub(crate) mod yields;
