//! Integer arithmetic.

use super::form::{Expected, check_forms};
use super::types::INTEGERS;
use super::types::Type::{self, *};

/// The low half of a product, or the high one.
fn half_product(half: &str, t: Type, a: u64, b: u64) -> i128 {
    let product = t.integer(a).wrapping_mul(t.integer(b));
    t.integer(t.wrap(if half == "hi" { product >> t.bits() } else { product }))
}

#[test]
fn sums_and_extremes() {
    check_forms(|forms| {
        for t in INTEGERS {
            let n = |bits| t.integer(bits);
            forms.op(&format!("add.{t}"), t, [t, t], |[a, b]| t.wrap(n(a) + n(b)));
            forms.op(&format!("sub.{t}"), t, [t, t], |[a, b]| t.wrap(n(a) - n(b)));
            forms.op(&format!("min.{t}"), t, [t, t], |[a, b]| t.wrap(n(a).min(n(b))));
            forms.op(&format!("max.{t}"), t, [t, t], |[a, b]| t.wrap(n(a).max(n(b))));
            forms
                .op(&format!("sad.{t}"), t, [t; 3], |[a, b, c]| t.wrap((n(a) - n(b)).abs() + n(c)));
            if t.is_signed() {
                forms.op(&format!("abs.{t}"), t, [t], |[a]| t.wrap(n(a).abs()));
                forms.op(&format!("neg.{t}"), t, [t], |[a]| t.wrap(-n(a)));
            }
        }
        let t = S(32);
        forms.op("add.sat.s32", t, [t, t], |[a, b]| t.wrap(t.clamp(t.integer(a) + t.integer(b))));
        forms.op("sub.sat.s32", t, [t, t], |[a, b]| t.wrap(t.clamp(t.integer(a) - t.integer(b))));
    });
}

#[test]
fn products() {
    check_forms(|forms| {
        for t in INTEGERS {
            for half in ["lo", "hi"] {
                forms.op(&format!("mul.{half}.{t}"), t, [t, t], |[a, b]| {
                    t.wrap(half_product(half, t, a, b))
                });
                forms.op(&format!("mad.{half}.{t}"), t, [t; 3], |[a, b, c]| {
                    t.wrap(half_product(half, t, a, b) + t.integer(c))
                });
            }
            if t.bits() < 64 {
                let wide = t.resized(2 * t.bits());
                let product = |a, b| t.integer(a) * t.integer(b);
                forms.op(&format!("mul.wide.{t}"), wide, [t, t], |[a, b]| wide.wrap(product(a, b)));
                forms.op(&format!("mad.wide.{t}"), wide, [t, t, wide], |[a, b, c]| {
                    wide.wrap(product(a, b) + wide.integer(c))
                });
            }
        }
        let t = S(32);
        forms.op("mad.hi.sat.s32", t, [t; 3], |[a, b, c]| {
            t.wrap(t.clamp(half_product("hi", t, a, b) + t.integer(c)))
        });
    });
}

#[test]
fn products_of_24_bits() {
    check_forms(|forms| {
        for t in [U(32), S(32)] {
            for (half, shift) in [("lo", 0), ("hi", 16)] {
                let narrow = t.resized(24);
                let product = |a, b| (narrow.integer(a) * narrow.integer(b)) >> shift;
                forms.op(&format!("mul24.{half}.{t}"), t, [t, t], |[a, b]| t.wrap(product(a, b)));
                forms.op(&format!("mad24.{half}.{t}"), t, [t; 3], |[a, b, c]| {
                    t.wrap(product(a, b) + t.integer(c))
                });
            }
        }
    });
}

#[test]
fn dot_products_of_bytes() {
    check_forms(|forms| {
        for (left, right) in [(U(32), U(32)), (U(32), S(32)), (S(32), U(32)), (S(32), S(32))] {
            forms.op(&format!("dp4a.{left}.{right}"), B(32), [B(32); 3], |[a, b, c]| {
                let term = |byte| {
                    left.resized(8).integer(a >> (8 * byte))
                        * right.resized(8).integer(b >> (8 * byte))
                };
                B(32).wrap((0..4).map(term).sum::<i128>() + i128::from(c))
            });
        }
    });
}

#[test]
fn quotients_and_remainders() {
    check_forms(|forms| {
        for t in INTEGERS {
            for opcode in ["div", "rem"] {
                forms.op(&format!("{opcode}.{t}"), t, [t, t], |[a, b]| {
                    let (a, b) = (t.integer(a), t.integer(b));
                    if b == 0 || a / b > t.max() {
                        return Expected::Anything;
                    }
                    t.wrap(if opcode == "div" { a / b } else { a % b }).into()
                });
            }
        }
    });
}

#[test]
fn a_quotient_just_short_of_a_whole_number_is_rounded_down() {
    // The dividend is one less than the greatest multiple of the divisor.
    let code = "rem.u32 %t32, 0xFFFFFFFF, %a; sub.u32 %t32, 0xFFFFFFFE, %t32; div.u32 %d, %t32, %a";
    check_forms(|forms| {
        forms.code(code, U(32), [U(32)], |[a]| match u64::from(u32::MAX).checked_div(a) {
            Some(multiples) => (multiples - 1).into(),
            None => Expected::Anything,
        });
    });
}

#[test]
fn carries_pass_along_a_chain() {
    check_forms(|forms| {
        for t in [U(32), S(32), U(64), S(64)] {
            let spare = format!("%t{}", t.bits());
            let n = i128::from;
            let carry = |sum: i128| sum >> t.bits();
            for (op, sign) in [("add", 1), ("sub", -1)] {
                forms.op(&format!("{op}.cc.{t}"), t, [t, t], |[a, b]| t.wrap(n(a) + sign * n(b)));
                let first = format!("{op}.cc.{t} {spare}, %a, %b");
                let second =
                    |[a, b, c, e]: [u64; 4]| n(c) + sign * n(e) + carry(n(a) + sign * n(b));
                forms.code(&format!("{first}; {op}c.{t} %d, %c, %e"), t, [t; 4], |x| {
                    t.wrap(second(x))
                });
                let chain = format!("{first}; {op}c.cc.{t} {spare}, %c, %e; {op}c.{t} %d, 0, 0");
                forms.code(&chain, t, [t; 4], |x| t.wrap(carry(second(x))));
            }
            for half in ["lo", "hi"] {
                let product = |a, b| n(t.wrap(half_product(half, t, a, b)));
                let out = format!("mad.{half}.cc.{t} {spare}, %a, %b, %c; addc.{t} %d, {spare}, 0");
                forms.code(&out, t, [t; 3], |[a, b, c]| {
                    t.wrap(product(a, b) + n(c) + carry(product(a, b) + n(c)))
                });
                let first = format!("add.cc.{t} {spare}, %e, %e");
                let second = |[a, b, c, e]: [u64; 4]| product(a, b) + n(c) + carry(2 * n(e));
                forms.code(&format!("{first}; madc.{half}.{t} %d, %a, %b, %c"), t, [t; 4], |x| {
                    t.wrap(second(x))
                });
                let chain =
                    format!("{first}; madc.{half}.cc.{t} {spare}, %a, %b, %c; addc.{t} %d, 0, 0");
                forms.code(&chain, t, [t; 4], |x| t.wrap(carry(second(x))));
            }
        }
    });
}

#[test]
fn constants_in_each_notation() {
    check_forms(|forms| {
        let constants = [
            ("17", 17),
            ("-17", -17),
            ("0x1F", 31),
            ("017", 15),
            ("0b101", 5),
            ("9U", 9),
            ("WARP_SZ", 32),
        ];
        for t in INTEGERS {
            for (text, value) in constants {
                forms.code(&format!("sub.{t} %d, {text}, %a"), t, [t], |[a]| {
                    t.wrap(value - t.integer(a))
                });
            }
        }
        for (t, text) in
            [(F32, "0fC0200000"), (F32, "-2.5"), (F64, "0dC004000000000000"), (F64, "-25e-1")]
        {
            forms.code(&format!("mul.rn.{t} %d, %a, {text}"), t, [t], |[a]| {
                t.nearest(t.float(a) * -2.5)
            });
        }
    });
}
