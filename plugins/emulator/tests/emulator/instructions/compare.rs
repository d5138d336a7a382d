//! Comparing and selecting.

use std::cmp::Ordering::{self, *};

use super::float::Finish;
use super::form::check_forms;
use super::types::Type::{self, *};
use super::types::{BITS, FLOATS, INTEGERS};

/// A comparison's name, and the outcomes for which it holds. `None` is unordered.
type Comparison = (&'static str, &'static [Option<Ordering>]);

const ORDERED: [Comparison; 6] = [
    ("eq", &[Some(Equal)]),
    ("ne", &[Some(Less), Some(Greater)]),
    ("lt", &[Some(Less)]),
    ("le", &[Some(Less), Some(Equal)]),
    ("gt", &[Some(Greater)]),
    ("ge", &[Some(Greater), Some(Equal)]),
];
const UNSIGNED: [Comparison; 4] =
    [("lo", ORDERED[2].1), ("ls", ORDERED[3].1), ("hi", ORDERED[4].1), ("hs", ORDERED[5].1)];
const UNORDERED: [Comparison; 8] = [
    ("equ", &[None, Some(Equal)]),
    ("neu", &[None, Some(Less), Some(Greater)]),
    ("ltu", &[None, Some(Less)]),
    ("leu", &[None, Some(Less), Some(Equal)]),
    ("gtu", &[None, Some(Greater)]),
    ("geu", &[None, Some(Greater), Some(Equal)]),
    ("num", &[Some(Less), Some(Equal), Some(Greater)]),
    ("nan", &[None]),
];

fn comparisons(t: Type) -> Vec<Comparison> {
    match t {
        B(_) => ORDERED[..2].to_vec(),
        U(_) => [&ORDERED[..], &UNSIGNED].concat(),
        F32 | F64 => [&ORDERED[..], &UNORDERED].concat(),
        _ => ORDERED.to_vec(),
    }
}

fn order(t: Type, finish: Finish, a: u64, b: u64) -> Option<Ordering> {
    match t {
        F32 | F64 => finish.operand(t, a).partial_cmp(&finish.operand(t, b)),
        _ => Some(t.integer(a).cmp(&t.integer(b))),
    }
}

fn all_types() -> impl Iterator<Item = Type> {
    BITS.into_iter().chain(INTEGERS).chain(FLOATS)
}

#[test]
fn each_comparison_of_each_type() {
    check_forms(|forms| {
        for t in all_types() {
            for finish in Finish::all(t == F32, false) {
                for (name, outcomes) in comparisons(t) {
                    let holds = |[a, b]: [u64; 2]| outcomes.contains(&order(t, finish, a, b));
                    forms.op(&format!("setp.{name}{finish}.{t}"), Pred, [t, t], holds);
                    forms.op(&format!("set.{name}{finish}.u32.{t}"), U(32), [t, t], |x| {
                        u64::from(holds(x)) * 0xFFFF_FFFF
                    });
                }
            }
        }
    });
}

#[test]
fn comparisons_combine_with_a_predicate() {
    type Combine = fn(bool, bool) -> bool;
    let combinations: [(&str, Combine); 3] =
        [("and", |a, b| a & b), ("or", |a, b| a | b), ("xor", |a, b| a ^ b)];
    let plain = Finish { flushes: false, saturates: false };
    check_forms(|forms| {
        for t in [S(32), F32] {
            let is_less = |a, b| order(t, plain, a, b) == Some(Less);
            forms
                .code(&format!("setp.lt.{t} %q|%d, %a, %b"), Pred, [t, t], |[a, b]| !is_less(a, b));
            for (name, combine) in combinations {
                let operands = [t, t, Pred];
                let opcode = format!("setp.lt.{name}.{t}");
                forms.op(&opcode, Pred, operands, |[a, b, c]| combine(is_less(a, b), c == 1));
                forms.code(&format!("{opcode} %d|%q, %a, %b, !%c"), Pred, operands, |[a, b, c]| {
                    combine(is_less(a, b), c == 0)
                });
                forms.code(&format!("{opcode} %q|%d, %a, %b, %c"), Pred, operands, |[a, b, c]| {
                    combine(!is_less(a, b), c == 1)
                });
                for (result, truth) in [(S(32), 0xFFFF_FFFF), (F32, F32.nearest(1.0))] {
                    forms.op(
                        &format!("set.lt.{name}.{result}.{t}"),
                        result,
                        operands,
                        |[a, b, c]| u64::from(combine(is_less(a, b), c == 1)) * truth,
                    );
                }
            }
        }
    });
}

#[test]
fn selections() {
    check_forms(|forms| {
        for t in all_types() {
            let bits = t.register();
            forms.op(
                &format!("selp.{t}"),
                bits,
                [t, t, Pred],
                |[a, b, c]| if c == 1 { a } else { b },
            );
            for selector in [S(32), F32] {
                for finish in Finish::all(selector == F32, false) {
                    forms.op(
                        &format!("slct{finish}.{t}.{selector}"),
                        bits,
                        [t, t, selector],
                        |[a, b, c]| {
                            if order(selector, finish, c, 0).is_some_and(Ordering::is_ge) {
                                a
                            } else {
                                b
                            }
                        },
                    );
                }
            }
        }
    });
}

#[test]
fn classes_of_floats() {
    check_forms(|forms| {
        for t in FLOATS {
            let is_finite = |a| t.float(a).is_finite();
            forms.op(&format!("testp.finite.{t}"), Pred, [t], |[a]| is_finite(a));
            forms.op(&format!("testp.infinite.{t}"), Pred, [t], |[a]| t.float(a).is_infinite());
            forms.op(&format!("testp.number.{t}"), Pred, [t], |[a]| !t.float(a).is_nan());
            forms.op(&format!("testp.notanumber.{t}"), Pred, [t], |[a]| t.float(a).is_nan());
            // The ISA counts zeros as normal.
            forms.op(&format!("testp.normal.{t}"), Pred, [t], |[a]| {
                is_finite(a) && !t.is_subnormal(a)
            });
            forms.op(&format!("testp.subnormal.{t}"), Pred, [t], |[a]| t.is_subnormal(a));
        }
    });
}
