//! The arithmetic that the host's own floats do not have.

pub(super) mod approximate;
pub(super) mod directed;
