//! The stages of the track pipeline, some of which the gate pipeline shares.

mod carry;
mod constant;
mod elevation;
mod frames;
mod lift;
mod relax;
mod resample;
mod thickness;
mod validity;
mod verdict;
mod width;

pub(crate) use carry::{Carrier, Places, place_evenly};
pub(crate) use constant::{CONSTANT_SIZE, CONSTANT_WIDTH, FLAT};
pub(crate) use elevation::Noise;
pub(crate) use frames::Frames;
pub(crate) use lift::{LIFTED_FIELDS, Lift};
pub(crate) use relax::{Converge, NoRelax, Xpbd};
pub(crate) use resample::{ConstantSpacing, Uniform};
pub(crate) use validity::{TRACK_RULES, TrackValidity};
pub(crate) use verdict::{Verdict, claim_bits, fail_mask};
pub(crate) use width::WidthFromChannel;

use scrutineer_sdk::Declaration;

/// Declares a stage that draws no random numbers, named `<slot>.<name>`.
pub(crate) fn stage(domain: &str, name: &str, summary: &str) -> Declaration {
    let slot = name.split('.').next().unwrap_or(name);
    Declaration::new(name).slot(domain, slot).summary(summary).unseeded()
}
