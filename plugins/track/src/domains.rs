//! The slots, channels and results of the track and gate pipelines.

use scrutineer_sdk::{Domain, Slot, Vec2, Vec3};

use crate::channels::*;
use crate::gates::*;
use crate::stages::*;
use crate::{Bezier, BezierGates};

/// The name of the [`track`] domain.
pub const TRACK: &str = "track";
/// The name of the [`gates`] domain.
pub const GATES: &str = "gates";
/// The name of the [`track_gates`] domain.
pub const TRACK_GATES: &str = "track_gates";

/// A plugin's own channels, which are named `<prefix>.<package>.<name>`.
const OWN: &str = "cl.*.*";
const OWN_OF_GATES: &str = "gates.*.*";

/// Every built-in domain.
pub fn domains() -> [Domain; 3] {
    [track(), gates(), track_gates()]
}

/// Turns a closed loop into a road.
pub fn track() -> Domain {
    let mut domain = relaxed_loop(TRACK)
        .slot(Slot::new("uniform", &Uniform, &["cl.*"]))
        .slot(Slot::new("frames", &Frames, &[TANGENT, CURVATURE, ARCLEN, LENGTH, WINDING, OWN]))
        .slot(Slot::new("elevation", &FLAT, &[Z, OWN]).neutral(&FLAT).provides(Z))
        .slot(Slot::new("validity", &TrackValidity, &[FAIL, OWN]).judges())
        .slot(Slot::new("lift", &Lift, &["track.*"]))
        .field("count", COUNT);
    for field in LIFTED {
        domain = domain.field(field, &format!("track.{field}"));
    }
    judged(domain.field("half_width", HALF_WIDTH).field("winding", WINDING), &TRACK_RULES)
}

/// Turns anchors into a course of gates.
pub fn gates() -> Domain {
    let generator = Slot::new("generator", &BezierGates, &["anchors.*", GENERATOR_VALID]);
    course(typed(GATES).slot(generator), &Order::Clockwise)
}

/// The gate domain with its anchors placed along the loop of a track generator.
pub fn track_gates() -> Domain {
    let stations = Slot::new("stations", &Stations::Relaxed, &["anchors.*"]);
    course(relaxed_loop(TRACK_GATES).slot(stations.neutral(&Stations::Raw)), &Order::Raw)
}

fn typed(name: &str) -> Domain {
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

fn relaxed_loop(name: &str) -> Domain {
    let width = Slot::new("width", &CONSTANT_WIDTH, &[HALF_WIDTH, OWN]);
    typed(name)
        .slot(Slot::new("generator", &Bezier, &["raw.*", GENERATOR_VALID]))
        .slot(Slot::new("resample", &ConstantSpacing, &["cl.*"]))
        .slot(width.neutral(&CONSTANT_WIDTH).provides(HALF_WIDTH))
        .slot(
            Slot::new("relax", &Xpbd, &[XY, OWN])
                .neutral(&NoRelax)
                .eased_by("width.half_width", "0.01"),
        )
}

fn course(anchors: Domain, order: &'static Order) -> Domain {
    let measures =
        ["gates.heading", "gates.curvature", "gates.arclen", "gates.length", "gates.winding"];
    // Stages that were written for a centerline see the gates as one.
    let as_centerline = |slot: Slot| {
        let ports = [TANGENT, CURVATURE, ARCLEN, LENGTH, WINDING].into_iter().zip(measures);
        let ports = ports.chain([(COUNT, GATE_COUNT), (XY, GATE_XY), (Z, GATE_Z)]);
        ports.fold(slot, |slot, (port, channel)| slot.wire(port, channel))
    };
    let order = Slot::new("order", order, &[GATE_COUNT, GATE_SOURCE, OWN_OF_GATES]);
    let elevation = Slot::new("elevation", &FLAT, &[GATE_Z, OWN_OF_GATES, OWN]);
    let size = Slot::new("size", &CONSTANT_SIZE, &[GATE_HALF_SIZE, OWN_OF_GATES]);
    let mut domain = anchors
        .slot(order.neutral(&Order::Raw))
        .slot(Slot::new("gather", &Gather, &["gates.*"]))
        .slot(Slot::new("spread", &Spread, &[GATE_XY, GATE_RADIUS, OWN_OF_GATES]))
        .slot(as_centerline(Slot::new("frames", &Frames, &measures)))
        .slot(as_centerline(elevation.neutral(&FLAT).provides(GATE_Z)))
        .slot(size.neutral(&CONSTANT_SIZE).provides(GATE_HALF_SIZE))
        .slot(Slot::new("pose", &Pose, &["gates.*"]))
        .slot(Slot::new("validity", &GateValidity, &[FAIL, OWN_OF_GATES]).judges());
    for field in
        ["count", "position", "tangent", "forward", "left", "right", "orientation", "half_size"]
    {
        domain = domain.field(field, &format!("gates.{field}"));
    }
    judged(domain, &GATE_RULES)
}

fn judged(domain: Domain, rules: &[&str]) -> Domain {
    let verdict = Slot::new("verdict", &Verdict, &[VALID]);
    domain.slot(verdict).field("valid", VALID).diagnostic("fail_mask", FAIL).fail_bits(rules)
}
