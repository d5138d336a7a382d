//! The built-in generators of loops and of anchors.

mod bezier;
mod corners;
mod external;
mod hull;
mod loops;
mod polar;

pub use bezier::{Bezier, BezierGates};
pub use external::External;
pub use hull::{Hull, HullGates};
pub use loops::TARGET_EXTENT;
pub use polar::{Polar, PolarGates};

use scrutineer_sdk::prelude::*;

use crate::names::{GATES, TRACK};

fn scalable_generator(name: &str, domain: &str) -> Declaration {
    Declaration::new(name)
        .slot(domain, "generator")
        .param(Param::float("scale", 1.0).range(1e-3, 1e6).doc("Scales every env"))
        .param(Param::float("size", 1.0).range(0.1, 10.0).dynamic().doc("Scales one env"))
}

fn loop_generator(name: &str) -> Declaration {
    scalable_generator(name, TRACK)
        .param(Param::int("points", 256).range(3, 65_536).doc("Points in the loop"))
}

fn gate_generator(name: &str) -> Declaration {
    scalable_generator(name, GATES)
}
