//! What several checks share.

pub(crate) mod compare;
pub(crate) mod poison;
pub(crate) mod replay;
pub(crate) mod row;
pub(crate) mod snapshot;
pub(crate) mod statistics;
pub(crate) mod trace;
