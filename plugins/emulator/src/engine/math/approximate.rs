//! The functions that a GPU only approximates.
//!
//! They use nothing but the four basic operations, so they give the same bits on every host. They
//! are far more accurate than a GPU's, and so not equal to those.

use std::f64::consts::{LN_2, SQRT_2, TAU};

/// The terms of each series.
const TERMS: u32 = 16;
/// Two to a power beyond this is zero or infinite as an `f32`.
const MAX_EXPONENT: f64 = 200.0;

pub(in crate::engine) fn exp2(x: f64) -> f64 {
    let x = x.clamp(-MAX_EXPONENT, MAX_EXPONENT);
    let whole = x.round();
    let scale = f64::from_bits(((whole as i64 + 1023) as u64) << 52);
    scale * (1.0 + exp_minus_one((x - whole) * LN_2))
}

/// It is for a small `x`.
fn exp_minus_one(x: f64) -> f64 {
    (1..=TERMS).rev().fold(0.0, |rest, term| x / f64::from(term) * (1.0 + rest))
}

pub(in crate::engine) fn log2(x: f64) -> f64 {
    if x == 0.0 {
        return f64::NEG_INFINITY;
    }
    if x < 0.0 || !x.is_finite() {
        return x.sqrt();
    }
    let mut exponent = f64::from((x.to_bits() >> 52) as i32 - 1023);
    let mut fraction = x / exp2(exponent);
    if fraction > SQRT_2 {
        fraction /= 2.0;
        exponent += 1.0;
    }
    let ratio = (fraction - 1.0) / (fraction + 1.0);
    let series = (0..TERMS)
        .rev()
        .fold(0.0, |rest, term| 1.0 / f64::from(2 * term + 1) + ratio * ratio * rest);
    exponent + 2.0 * ratio * series / LN_2
}

pub(in crate::engine) fn sin(x: f64) -> f64 {
    let x = x % TAU;
    x * alternating_series(x, 1)
}

pub(in crate::engine) fn cos(x: f64) -> f64 {
    alternating_series(x % TAU, 0)
}

/// The series of the cosine or, from the first power, that of the sine divided by `x`.
fn alternating_series(x: f64, first_power: u32) -> f64 {
    (1..=2 * TERMS).rev().fold(1.0, |rest, term| {
        let power = f64::from(2 * term + first_power);
        1.0 - x * x / (power * (power - 1.0)) * rest
    })
}

pub(in crate::engine) fn tanh(x: f64) -> f64 {
    let growth = if x.abs() < 0.25 { exp_minus_one(2.0 * x) } else { exp2(2.0 * x / LN_2) - 1.0 };
    growth / (growth + 2.0)
}
