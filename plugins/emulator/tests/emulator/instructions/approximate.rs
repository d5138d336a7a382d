//! The approximate instructions, within the bounds that the ISA gives.

use std::f64::consts::TAU;

use super::float::Finish;
use super::form::{Expected, check_forms};
use super::types::Type::{self, *};

const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

/// A result that is off by at most `relative` times its size, or by `absolute` if that is more.
fn near(t: Type, finish: Finish, value: f64, relative: f64, absolute: f64) -> Expected {
    let rounded = t.float(t.nearest(value));
    if !rounded.is_finite() || (value == 0.0 && absolute == 0.0) {
        return t.nearest(value).into();
    }
    let least_normal = t.float(1 << t.fraction_bits());
    let mut error = absolute.max(relative * value.abs().max(least_normal));
    if finish.flushes && value.abs() < least_normal * (1.0 + relative) {
        error += least_normal;
    }
    // The bound may reach past the largest float.
    if t.float(t.nearest(value.abs() + error)).is_infinite() {
        return Expected::Anything;
    }
    Expected::Near { value, error }
}

fn power(exponent: f64) -> f64 {
    exponent.exp2()
}

#[test]
fn functions_of_f32() {
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function, f64, f64); 5] = [
        ("ex2", f64::exp2, power(-22.0), 0.0),
        ("lg2", f64::log2, power(-22.0), power(-22.0)),
        ("rcp", f64::recip, power(-23.0), 0.0),
        ("sqrt", f64::sqrt, power(-23.0), 0.0),
        ("rsqrt", |a| a.sqrt().recip(), power(-22.9), 0.0),
    ];
    check_forms(|forms| {
        for finish in Finish::all(true, false) {
            for (name, function, relative, absolute) in functions {
                forms.op(&format!("{name}.approx{finish}.f32"), F32, [F32], |[a]| {
                    near(F32, finish, function(finish.operand(F32, a)), relative, absolute)
                });
            }
            for (name, function) in [("sin", f64::sin as Function), ("cos", f64::cos)] {
                forms.op(&format!("{name}.approx{finish}.f32"), F32, [F32], |[a]| {
                    let angle = finish.operand(F32, a);
                    match angle.abs() / TAU {
                        ..=1.0 => near(F32, finish, function(angle), 0.0, power(-20.5)),
                        ..=50.0 => near(F32, finish, function(angle), 0.0, power(-14.7)),
                        turns if turns.is_finite() => Expected::Anything,
                        _ => F32.nearest(f64::NAN).into(),
                    }
                });
            }
        }
        let plain = Finish { flushes: false, saturates: false };
        forms.op("tanh.approx.f32", F32, [F32], |[a]| {
            near(F32, plain, F32.float(a).tanh(), power(-11.0), 0.0)
        });
    });
}

#[test]
fn quotients_of_f32() {
    check_forms(|forms| {
        for finish in Finish::all(true, false) {
            let operands = |bits: [u64; 2]| bits.map(|bits| finish.operand(F32, bits));
            forms.op(&format!("div.full{finish}.f32"), F32, [F32; 2], |bits| {
                let [a, b] = operands(bits);
                near(F32, finish, a / b, power(-22.0), 0.0)
            });
            forms.op(&format!("div.approx{finish}.f32"), F32, [F32; 2], |bits| {
                let [a, b] = operands(bits);
                if b.is_finite() && b.abs() > power(126.0) {
                    // It multiplies by a reciprocal that has vanished.
                    return near(F32, finish, a * 0.0, 0.0, LEAST_NORMAL);
                }
                if b != 0.0 && b.abs() < LEAST_NORMAL {
                    return Expected::Anything;
                }
                near(F32, finish, a / b, power(-22.0), 0.0)
            });
        }
    });
}

#[test]
fn functions_of_f64() {
    let flushing = Finish { flushes: true, saturates: false };
    let flushed =
        |bits| F64.float(if F64.is_subnormal(bits) { bits & F64.sign_bit() } else { bits });
    // The forms with `.ftz` use only the upper half of the operand, and give only that of the result.
    let coarse = |value| near(F64, flushing, value, power(-19.0), 0.0);
    check_forms(|forms| {
        forms.op("rcp.approx.ftz.f64", F64, [F64], |[a]| coarse(flushed(a).recip()));
        forms.op("rsqrt.approx.ftz.f64", F64, [F64], |[a]| coarse(flushed(a).sqrt().recip()));
        forms.op("rsqrt.approx.f64", F64, [F64], |[a]| coarse(F64.float(a).sqrt().recip()));
    });
}
