//! Runs a component on a course whose producer was recorded once.

pub(crate) mod actions;
pub(crate) mod drive;
pub(crate) mod fixture;
pub(crate) mod history;
mod inputs;
pub(crate) mod player;
pub(crate) mod recorder;
pub(crate) mod roles;
pub(crate) mod schedule;
pub(crate) mod script;
pub(crate) mod source;
pub(crate) mod step_inputs;
pub(crate) mod witness;
