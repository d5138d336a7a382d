//! The stages that only the gate pipeline has.

mod order;
mod pose;
mod spread;
mod stations;
mod validity;

pub(crate) use order::{Gather, Order};
pub(crate) use pose::Pose;
pub(crate) use spread::Spread;
pub(crate) use stations::Stations;
pub(crate) use validity::{GATE_RULES, GateValidity};
