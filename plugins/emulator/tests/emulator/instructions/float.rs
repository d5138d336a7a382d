//! Floating-point instructions whose results the ISA fixes.

use super::exact::{ROUNDINGS, Rounding, fused, product, quotient, root};
use super::form::{Forms, check_forms};
use super::types::FLOATS;
use super::types::Type::{self, *};

/// The modifiers `.ftz` and `.sat`.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    pub(super) flushes: bool,
    pub(super) saturates: bool,
}

impl Finish {
    /// Each mix of those that are allowed.
    pub(super) fn all(may_flush: bool, may_saturate: bool) -> impl Iterator<Item = Self> {
        [(false, false), (true, false), (false, true), (true, true)]
            .into_iter()
            .filter(move |&(flushes, saturates)| flushes <= may_flush && saturates <= may_saturate)
            .map(|(flushes, saturates)| Self { flushes, saturates })
    }

    fn flush(self, t: Type, bits: u64) -> u64 {
        if self.flushes && t == F32 && t.is_subnormal(bits) { bits & t.sign_bit() } else { bits }
    }

    pub(super) fn operand(self, t: Type, bits: u64) -> f64 {
        t.float(self.flush(t, bits))
    }

    pub(super) fn result(self, t: Type, bits: u64) -> u64 {
        let value = self.operand(t, bits);
        match self.saturates {
            true if value > 0.0 => t.nearest(value.min(1.0)),
            true => 0,
            false => t.nearest(value),
        }
    }
}

impl std::fmt::Display for Finish {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.flushes { ".ftz" } else { "" })?;
        f.write_str(if self.saturates { ".sat" } else { "" })
    }
}

/// Checks an instruction for both types, with each of these roundings and each finish.
fn rounded<const N: usize>(
    forms: &mut Forms,
    opcode: &str,
    roundings: &[(&str, Rounding)],
    may_saturate: bool,
    model: impl Fn(Type, Rounding, [f64; N]) -> u64,
) {
    for t in FLOATS {
        for &(name, rounding) in roundings {
            for finish in Finish::all(t == F32, t == F32 && may_saturate) {
                forms.op(&format!("{opcode}{name}{finish}.{t}"), t, [t; N], |operands| {
                    finish
                        .result(t, model(t, rounding, operands.map(|bits| finish.operand(t, bits))))
                });
            }
        }
    }
}

fn with_default() -> Vec<(&'static str, Rounding)> {
    [&ROUNDINGS[..], &[("", Rounding::Nearest)]].concat()
}

#[test]
fn sums() {
    check_forms(|forms| {
        rounded(forms, "add", &with_default(), true, |t, rounding, [a, b]| {
            fused(t, rounding, [a, 1.0, b])
        });
        rounded(forms, "sub", &with_default(), true, |t, rounding, [a, b]| {
            fused(t, rounding, [a, 1.0, -b])
        });
    });
}

#[test]
fn products() {
    check_forms(|forms| {
        rounded(forms, "mul", &with_default(), true, |t, rounding, [a, b]| {
            product(t, rounding, a, b)
        });
        rounded(forms, "fma", &ROUNDINGS, true, fused);
        rounded(forms, "mad", &ROUNDINGS, true, fused);
    });
}

#[test]
fn quotients_and_roots() {
    check_forms(|forms| {
        rounded(forms, "div", &ROUNDINGS, false, |t, rounding, [a, b]| quotient(t, rounding, a, b));
        rounded(forms, "rcp", &ROUNDINGS, false, |t, rounding, [a]| quotient(t, rounding, 1.0, a));
        rounded(forms, "sqrt", &ROUNDINGS, false, |t, rounding, [a]| root(t, rounding, a));
    });
}

#[test]
fn signs_and_extremes() {
    // A NaN loses to any number, and -0 is less than +0.
    let extreme = |a: f64, b: f64, wanted| match (a.is_nan(), b.is_nan()) {
        (true, _) => b,
        (false, false) if b.total_cmp(&a) == wanted => b,
        _ => a,
    };
    let unrounded = [("", Rounding::Nearest)];
    check_forms(|forms| {
        rounded(forms, "abs", &unrounded, false, |t, _, [a]| t.nearest(a.abs()));
        rounded(forms, "neg", &unrounded, false, |t, _, [a]| t.nearest(-a));
        rounded(forms, "min", &unrounded, false, |t, _, [a, b]| {
            t.nearest(extreme(a, b, std::cmp::Ordering::Less))
        });
        rounded(forms, "max", &unrounded, false, |t, _, [a, b]| {
            t.nearest(extreme(a, b, std::cmp::Ordering::Greater))
        });
        for t in FLOATS {
            forms.op(&format!("copysign.{t}"), t, [t, t], |[a, b]| {
                a & t.sign_bit() | b & !t.sign_bit()
            });
        }
    });
}
