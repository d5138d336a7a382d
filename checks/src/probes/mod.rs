//! What several checks share.

pub(crate) mod compare;
pub(crate) mod course;
pub(crate) mod loops;
mod pipeline;
pub(crate) mod poison;
mod refusal;
pub(crate) mod replay;
pub(crate) mod row;
pub(crate) mod snapshot;
pub(crate) mod statistics;
pub(crate) mod trace;
pub(crate) mod trial;
