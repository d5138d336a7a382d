//! Plays an environment, and judges what it shows.

pub(crate) mod complaints;
pub(crate) mod endings;
mod features;
mod game;
pub(crate) mod incident;
pub(crate) mod instant_ends;
pub(crate) mod pairs;
pub(crate) mod record;
pub(crate) mod referee;
pub(crate) mod search;
pub(crate) mod seen;
mod shrink;
pub(crate) mod tally;
pub(crate) mod terms;
mod values;
