//! The slots, channels and results of the track and gate pipelines.

use scrutineer_sdk::{Domain, Drawing, Slot, Vec2, Vec3};

use crate::channels::*;
use crate::gates::{GATE_RULES, GateValidity, Gather, Order, Pose, Spread, Stations};
use crate::generators::{Bezier, BezierGates};
use crate::names::{GATES, TRACK, TRACK_GATES};
use crate::stages::{
    CONSTANT_SIZE, CONSTANT_WIDTH, ConstantSpacing, FLAT, Frames, LIFTED_FIELDS, Lift, NoRelax,
    TRACK_RULES, TrackValidity, Uniform, Verdict, Xpbd,
};

/// Matches the channels that a plugin adds to the centerline: `cl.<package>.<name>`.
const CUSTOM: &str = "cl.*.*";
/// Matches the channels that a plugin adds to the gates: `gates.<package>.<name>`.
const GATE_CUSTOM: &str = "gates.*.*";

const GATE_HEADING: &str = "gates.heading";
const GATE_CURVATURE: &str = "gates.curvature";
const GATE_ARCLEN: &str = "gates.arclen";
const GATE_LENGTH: &str = "gates.length";
const GATE_WINDING: &str = "gates.winding";

/// The fields of a gate course's result. Each comes from the channel `gates.<field>`.
const GATE_FIELDS: [&str; 8] =
    ["count", "position", "tangent", "forward", "left", "right", "orientation", "half_size"];

/// Every built-in domain.
pub fn domains() -> [Domain; 3] {
    [track(), gates(), track_gates()]
}

/// Turns a closed loop into a road.
pub fn track() -> Domain {
    let measures = [TANGENT, CURVATURE, ARCLEN, LENGTH, WINDING, CUSTOM];
    let mut domain = with_loop_slots(typed_domain(TRACK))
        .slot(Slot::new("uniform", &Uniform, &["cl.*"]))
        .slot(Slot::new("frames", &Frames, &measures))
        .slot(Slot::new("elevation", &FLAT, &[Z, CUSTOM]).neutral(&FLAT).provides(Z))
        .slot(Slot::new("validity", &TrackValidity, &[FAIL, CUSTOM]).judges())
        .slot(Slot::new("lift", &Lift, &["track.*"]))
        .field("count", COUNT);
    for field in LIFTED_FIELDS {
        domain = domain.field(field, &format!("track.{field}"));
    }
    domain = domain.field("half_width", HALF_WIDTH).field("winding", WINDING);
    with_verdict(domain, &TRACK_RULES).drawn_as(Drawing::band("center", "outer", "inner"))
}

/// Turns anchors into a course of gates.
pub fn gates() -> Domain {
    let generator = Slot::new("generator", &BezierGates, &["anchors.*", GENERATOR_VALID]);
    let anchors = typed_domain(GATES).slot(generator);
    with_gate_slots(anchors, &Order::Clockwise)
}

/// The gate domain with its anchors placed along the loop of a track generator.
pub fn track_gates() -> Domain {
    let stations =
        Slot::new("stations", &Stations::Relaxed, &["anchors.*"]).neutral(&Stations::Raw);
    let anchors = with_loop_slots(typed_domain(TRACK_GATES)).slot(stations);
    with_gate_slots(anchors, &Order::Raw)
}

/// A domain with no slots yet, which knows the types and shapes of the built-in channels.
fn typed_domain(name: &str) -> Domain {
    Domain::new(name)
        .channels::<Vec2>(&[RAW_XY, XY, TANGENT, ANCHOR_XY, GATE_XY])
        .channels::<Vec3>(&[GATE_POSITION, GATE_TANGENT, GATE_FORWARD, GATE_LEFT, GATE_RIGHT])
        .channels::<f32>(&[RAW_HALF_WIDTH, RAW_Z, RAW_SPACING, HALF_WIDTH, Z, GATE_Z])
        .channels::<f32>(&[CURVATURE, ARCLEN, LENGTH, WINDING, GATE_HALF_SIZE, GATE_RADIUS])
        .channels::<i32>(&[RAW_COUNT, COUNT, ANCHOR_COUNT, GATE_COUNT, GATE_SOURCE])
        .channels::<bool>(&[GENERATOR_VALID, TRUNCATED, VALID])
        .channels::<u32>(&[FAIL])
        .shaped_like(RAW_XY, &[RAW_HALF_WIDTH, RAW_Z])
        .shaped_like(XY, &[HALF_WIDTH, TANGENT, CURVATURE, ARCLEN, Z])
        .shaped_like(GATE_XY, &[GATE_Z, GATE_HALF_SIZE])
}

/// Adds the slots that generate a loop, resample it, give it a width and relax it.
fn with_loop_slots(domain: Domain) -> Domain {
    let width = Slot::new("width", &CONSTANT_WIDTH, &[HALF_WIDTH, CUSTOM])
        .neutral(&CONSTANT_WIDTH)
        .provides(HALF_WIDTH);
    let relax = Slot::new("relax", &Xpbd, &[XY, CUSTOM])
        .neutral(&NoRelax)
        .eased_by("width.half_width", "0.01");
    domain
        .slot(Slot::new("generator", &Bezier, &["raw.*", GENERATOR_VALID]))
        .slot(Slot::new("resample", &ConstantSpacing, &["cl.*"]))
        .slot(width)
        .slot(relax)
}

/// Adds the slots and fields that turn a domain's anchors into gates.
fn with_gate_slots(anchors: Domain, default_order: &'static Order) -> Domain {
    let order = Slot::new("order", default_order, &[GATE_COUNT, GATE_SOURCE, GATE_CUSTOM])
        .neutral(&Order::Raw);
    let measures = [GATE_HEADING, GATE_CURVATURE, GATE_ARCLEN, GATE_LENGTH, GATE_WINDING];
    let frames = Slot::new("frames", &Frames, &measures);
    let elevation = Slot::new("elevation", &FLAT, &[GATE_Z, GATE_CUSTOM, CUSTOM])
        .neutral(&FLAT)
        .provides(GATE_Z);
    let size = Slot::new("size", &CONSTANT_SIZE, &[GATE_HALF_SIZE, GATE_CUSTOM])
        .neutral(&CONSTANT_SIZE)
        .provides(GATE_HALF_SIZE);
    let mut domain = anchors
        .slot(order)
        .slot(Slot::new("gather", &Gather, &["gates.*"]))
        .slot(Slot::new("spread", &Spread, &[GATE_XY, GATE_RADIUS, GATE_CUSTOM]))
        .slot(wired_to_gates(frames))
        .slot(wired_to_gates(elevation))
        .slot(size)
        .slot(Slot::new("pose", &Pose, &["gates.*"]))
        .slot(Slot::new("validity", &GateValidity, &[FAIL, GATE_CUSTOM]).judges());
    for field in GATE_FIELDS {
        domain = domain.field(field, &format!("gates.{field}"));
    }
    with_verdict(domain, &GATE_RULES).drawn_as(Drawing::bars("position", "left", "right"))
}

/// Lets a stage that was written for a centerline see the gates as one.
fn wired_to_gates(slot: Slot) -> Slot {
    slot.wire(TANGENT, GATE_HEADING)
        .wire(CURVATURE, GATE_CURVATURE)
        .wire(ARCLEN, GATE_ARCLEN)
        .wire(LENGTH, GATE_LENGTH)
        .wire(WINDING, GATE_WINDING)
        .wire(COUNT, GATE_COUNT)
        .wire(XY, GATE_XY)
        .wire(Z, GATE_Z)
}

/// Adds the last slot, which calls an env valid if it breaks none of `rules`.
fn with_verdict(domain: Domain, rules: &[&str]) -> Domain {
    let verdict = Slot::new("verdict", &Verdict, &[VALID]);
    domain.slot(verdict).field("valid", VALID).diagnostic("fail_mask", FAIL).fail_bits(rules)
}
