//! `cvt` between each pair of types.

use super::exact::{Exact, ROUNDINGS, Rounding};
use super::float::Finish;
use super::form::check_forms;
use super::types::FLOATS;
use super::types::Type::{self, *};

const INTEGERS: [Type; 8] = [U(8), S(8), U(16), S(16), U(32), S(32), U(64), S(64)];

fn to_whole(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

#[test]
fn between_integers() {
    check_forms(|forms| {
        for to in INTEGERS {
            for from in INTEGERS {
                let chopped = |a| to.integer(to.wrap(from.integer(a)));
                forms.op(&format!("cvt.{to}.{from}"), to, [from], |[a]| {
                    to.register().wrap(chopped(a))
                });
                if from.min() < to.min() || from.max() > to.max() {
                    forms.op(&format!("cvt.sat.{to}.{from}"), to, [from], |[a]| {
                        to.register().wrap(to.clamp(from.integer(a)))
                    });
                }
                // A wider register is chopped as a source, and extended as a destination.
                forms.op(&format!("cvt.{to}.{from}"), B(64), [B(64)], |[a]| B(64).wrap(chopped(a)));
            }
        }
    });
}

#[test]
fn from_integers_to_floats() {
    check_forms(|forms| {
        for (to, from) in FLOATS.into_iter().flat_map(|to| INTEGERS.map(|from| (to, from))) {
            for (name, rounding) in ROUNDINGS {
                for finish in Finish::all(to == F32, true) {
                    forms.op(&format!("cvt{name}{finish}.{to}.{from}"), to, [from], |[a]| {
                        finish.result(to, Exact::of_integer(from.integer(a)).round(to, rounding))
                    });
                }
            }
        }
    });
}

#[test]
fn from_floats_to_integers() {
    check_forms(|forms| {
        for (to, from) in FLOATS.into_iter().flat_map(|from| INTEGERS.map(|to| (to, from))) {
            let of_nan = if from == F32 && to.bits() < 64 { 0 } else { to.integer(to.sign_bit()) };
            for (name, rounding) in ROUNDINGS {
                for finish in Finish::all(from == F32, true) {
                    forms.op(&format!("cvt{name}i{finish}.{to}.{from}"), to, [from], |[a]| {
                        let whole = to_whole(finish.operand(from, a), rounding);
                        to.register().wrap(if whole.is_nan() {
                            of_nan
                        } else {
                            to.clamp(whole as i128)
                        })
                    });
                }
            }
        }
    });
}

#[test]
fn between_floats() {
    check_forms(|forms| {
        for (to, from) in [(F32, F32), (F64, F32), (F64, F64)] {
            for finish in Finish::all(from == F32, true) {
                forms.op(&format!("cvt{finish}.{to}.{from}"), to, [from], |[a]| {
                    finish.result(to, to.nearest(finish.operand(from, a)))
                });
            }
        }
        for (name, rounding) in ROUNDINGS {
            for t in FLOATS {
                for finish in Finish::all(t == F32, true) {
                    forms.op(&format!("cvt{name}i{finish}.{t}.{t}"), t, [t], |[a]| {
                        finish.result(t, t.nearest(to_whole(finish.operand(t, a), rounding)))
                    });
                }
            }
            for finish in Finish::all(true, true) {
                forms.op(&format!("cvt{name}{finish}.f32.f64"), F32, [F64], |[a]| {
                    let value = F64.float(a);
                    let narrowed = if value.is_finite() {
                        Exact::of_float(value).round(F32, rounding)
                    } else {
                        F32.nearest(value)
                    };
                    finish.result(F32, narrowed)
                });
            }
        }
    });
}
