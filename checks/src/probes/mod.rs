//! Free functions over a subject, which several checks share. None of them imports a check.

pub(crate) mod batches;
pub(crate) mod bisect;
pub(crate) mod breach;
pub(crate) mod compare;
pub(crate) mod course;
pub(crate) mod difference;
pub(crate) mod digests;
pub(crate) mod episodes;
pub(crate) mod fingerprint;
pub(crate) mod locate;
pub(crate) mod long_runs;
pub(crate) mod loops;
pub(crate) mod planning;
pub(crate) mod poison;
pub(crate) mod refusal;
pub(crate) mod replay;
pub(crate) mod restart;
pub(crate) mod settings;
pub(crate) mod sightings;
pub(crate) mod statistics;
pub(crate) mod survey;
pub(crate) mod trace;
pub(crate) mod upstream;
pub(crate) mod valid_seeds;
pub(crate) mod work_diff;
pub(crate) mod yields;
