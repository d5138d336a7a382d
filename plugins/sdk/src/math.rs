//! Maths for kernels that gives the same bits on every platform.
//!
//! The standard library leaves `sin` and its kin to the platform. These use only operations that
//! IEEE 754 defines exactly. They work in `f64` and round once, to within one unit in the last
//! place.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use scrutineer_macros::device;

/// What the bits of an `f64` add to its exponent.
const EXPONENT_BIAS: i64 = 1023;
/// The bits of an `f64` below its exponent.
const MANTISSA_BITS: u32 = 52;

/// The lesser number. A NaN loses to any number, and of two zeros the first is returned.
#[device]
pub fn min(a: f32, b: f32) -> f32 {
    if b < a || a.is_nan() { b } else { a }
}

/// The greater number. A NaN loses to any number, and of two zeros the first is returned.
#[device]
pub fn max(a: f32, b: f32) -> f32 {
    if b > a || a.is_nan() { b } else { a }
}

/// The sine of `x` radians. Accuracy fades beyond a million radians, and past 10<sup>15</sup> the
/// result is NaN.
#[device]
pub fn sin(x: f32) -> f32 {
    shifted_sine(x, 0)
}

/// The cosine of `x` radians. Accuracy fades beyond a million radians, and past 10<sup>15</sup> the
/// result is NaN.
#[device]
pub fn cos(x: f32) -> f32 {
    shifted_sine(x, 1)
}

/// The sine of `x` plus a number of quarter turns.
#[device]
fn shifted_sine(x: f32, quarters: i64) -> f32 {
    // A quarter turn in two parts, the first short enough for its multiples to be exact.
    const QUARTER_HIGH: f64 = 1.570_796_326_734_125_6;
    const QUARTER_LOW: f64 = 6.077_100_506_506_192e-11;
    if x.is_nan() || x.abs() > 1e15 {
        return f32::NAN;
    }
    let whole_quarters = nearest_integer(x as f64 * FRAC_2_PI);
    let r = x as f64 - whole_quarters as f64 * QUARTER_HIGH - whole_quarters as f64 * QUARTER_LOW;
    let quadrant = (whole_quarters + quarters) & 3;
    // The Taylor series of the sine or the cosine of the remainder `r`, in its square `s`.
    let s = r * r;
    let value = if quadrant & 1 == 0 {
        let tail = 1.0 / 362_880.0 - s * (1.0 / 39_916_800.0);
        r * (1.0 - s * (1.0 / 6.0 - s * (1.0 / 120.0 - s * (1.0 / 5_040.0 - s * tail))))
    } else {
        let tail = 1.0 / 40_320.0 - s * (1.0 / 3_628_800.0);
        1.0 - s * (0.5 - s * (1.0 / 24.0 - s * (1.0 / 720.0 - s * tail)))
    };
    let signed = if quadrant < 2 { value } else { -value };
    signed as f32
}

#[device]
fn nearest_integer(x: f64) -> i64 {
    (x + 0.5_f64.copysign(x)) as i64
}

/// The angle of the point (`x`, `y`) from the x axis, between -π and π.
#[device]
pub fn atan2(y: f32, x: f32) -> f32 {
    if x.is_nan() || y.is_nan() {
        return f32::NAN;
    }
    let across = x.abs() as f64;
    let up = y.abs() as f64;
    let acute = if up == 0.0 {
        0.0
    } else if up == across {
        FRAC_PI_4
    } else if up < across {
        unit_arctangent(up / across)
    } else {
        FRAC_PI_2 - unit_arctangent(across / up)
    };
    let magnitude = if x.is_sign_negative() { PI - acute } else { acute };
    (magnitude as f32).copysign(y)
}

/// The arctangent of a `ratio` between 0 and 1.
#[device]
fn unit_arctangent(ratio: f64) -> f64 {
    // The series needs a small tangent `t`, so a steep angle is measured from the diagonal.
    let is_steep = ratio > SQRT_2 - 1.0;
    let base = if is_steep { FRAC_PI_4 } else { 0.0 };
    let t = if is_steep { (ratio - 1.0) / (ratio + 1.0) } else { ratio };
    base + t * odd_reciprocal_series(-t * t)
}

/// 1 + s/3 + s²/5 + ..., for |s| under 0.18.
#[device]
fn odd_reciprocal_series(s: f64) -> f64 {
    let tail =
        1.0 / 11.0 + s * (1.0 / 13.0 + s * (1.0 / 15.0 + s * (1.0 / 17.0 + s * (1.0 / 19.0))));
    1.0 + s * (1.0 / 3.0 + s * (1.0 / 5.0 + s * (1.0 / 7.0 + s * (1.0 / 9.0 + s * tail))))
}

/// e to the power `x`.
#[device]
pub fn exp(x: f32) -> f32 {
    // Past these the result has long been 0 or infinite.
    let x = x.clamp(-200.0, 200.0) as f64;
    let doublings = nearest_integer(x * LOG2_E);
    let r = x - doublings as f64 * LN_2;
    let tail = 1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5_040.0 + r * (1.0 / 40_320.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * tail))));
    (series * power_of_two(doublings)) as f32
}

/// 2 to the power `exponent`, which must lie between -1022 and 1023.
#[device]
fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + EXPONENT_BIAS) as u64) << MANTISSA_BITS)
}

/// The natural logarithm.
#[device]
pub fn ln(x: f32) -> f32 {
    if x == 0.0 {
        return f32::NEG_INFINITY;
    }
    if x < 0.0 {
        return f32::NAN;
    }
    if !x.is_finite() {
        return x;
    }
    // The factor √2 picks the exponent at which the mantissa lies between 1/√2 and √2.
    let scaled_bits = (x as f64 * SQRT_2).to_bits();
    let exponent = (scaled_bits >> MANTISSA_BITS) as i64 - EXPONENT_BIAS;
    let mantissa = x as f64 * power_of_two(-exponent);
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    (exponent as f64 * LN_2 + 2.0 * t * odd_reciprocal_series(t * t)) as f32
}
