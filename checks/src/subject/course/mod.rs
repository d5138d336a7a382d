//! Runs a component on a course whose producer was recorded once.

pub(crate) mod drive;
pub(crate) mod fixture;
pub(crate) mod player;
pub(crate) mod script;
pub(crate) mod source;
