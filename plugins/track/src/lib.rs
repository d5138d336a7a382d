//! The track and gate domains of Scrutineer and their built-ins, written on the SDK alone.
//!
//! [`track`] turns a generator's closed loop into a road, and [`gates`] turns anchors into a course
//! of gates. Plugins exchange the [`channels`], and components bind the [`inputs`].

#![forbid(unsafe_code)]

pub mod channels;
mod circuit;
mod components;
mod crossing;
mod domains;
mod gates;
mod generators;
pub mod inputs;
mod names;
mod points;
mod polyline;
mod stages;

pub use circuit::{Circuit, CircuitError};
pub use components::{
    BandCollision, Checkpoints, DiscCollision, GateCheckpoints, Localizer, PostCollision, Progress,
};
pub use domains::{domains, gates, track, track_gates};
pub use generators::{
    Bezier, BezierGates, External, Hull, HullGates, Polar, PolarGates, TARGET_EXTENT,
};
pub use names::{GATES, TRACK, TRACK_GATES};
pub use points::{Padded, Points};

use scrutineer_sdk::Plugin::{self, Component, Generator, Stage};

/// Every built-in plugin.
pub const BUILTINS: &[Plugin<'static>] = &[
    Generator(&Bezier),
    Generator(&Hull),
    Generator(&Polar),
    Generator(&External),
    Stage(&stages::ConstantSpacing),
    Stage(&stages::CONSTANT_WIDTH),
    Stage(&stages::WidthFromChannel),
    Stage(&stages::Xpbd),
    Stage(&stages::Converge),
    Stage(&stages::NoRelax),
    Stage(&stages::Uniform),
    Stage(&stages::Frames),
    Stage(&stages::FLAT),
    Stage(&stages::Noise),
    Stage(&stages::TrackValidity),
    Stage(&stages::Verdict),
    Stage(&stages::Lift),
    Generator(&BezierGates),
    Generator(&HullGates),
    Generator(&PolarGates),
    Stage(&gates::Stations::Relaxed),
    Stage(&gates::Stations::Raw),
    Stage(&gates::Order::Clockwise),
    Stage(&gates::Order::Raw),
    Stage(&gates::Gather),
    Stage(&gates::Spread),
    Stage(&stages::CONSTANT_SIZE),
    Stage(&gates::Pose),
    Stage(&gates::GateValidity),
    Component(&Checkpoints),
    Component(&GateCheckpoints),
    Component(&Progress),
    Component(&Localizer),
    Component(&BandCollision),
    Component(&DiscCollision),
    Component(&PostCollision),
];

/// The built-in called `name`, such as `relax.xpbd`.
pub fn builtin(name: &str) -> Option<Plugin<'static>> {
    BUILTINS.iter().copied().find(|plugin| plugin.declare().name == name)
}
