//! Logic, shifts and fields of bits.

use super::form::check_forms;
use super::types::Type::*;
use super::types::{BITS, INTEGERS};

fn bit(value: u64, index: u64) -> bool {
    index < 64 && value >> index & 1 == 1
}

/// The value whose bits below `width` are as `is_set` says.
fn from_bits(width: u32, is_set: impl Fn(u64) -> bool) -> u64 {
    (0..width.into()).filter(|&index| is_set(index)).map(|index| 1 << index).sum()
}

#[test]
fn logic() {
    check_forms(|forms| {
        for t in [Pred, B(16), B(32), B(64)] {
            forms.op(&format!("and.{t}"), t, [t, t], |[a, b]| a & b);
            forms.op(&format!("or.{t}"), t, [t, t], |[a, b]| a | b);
            forms.op(&format!("xor.{t}"), t, [t, t], |[a, b]| a ^ b);
            forms.op(&format!("not.{t}"), t, [t], |[a]| t.wrap((!a).into()));
            forms.op(&format!("mov.{t}"), t, [t], |[a]| a);
        }
        for t in BITS {
            forms.op(&format!("cnot.{t}"), t, [t], |[a]| a == 0);
        }
        for table in [0x00, 0x01, 0x1A, 0x40, 0x80, 0x96, 0xCA, 0xE8, 0xFE, 0xFF] {
            forms.code(
                &format!("lop3.b32 %d, %a, %b, %c, {table}"),
                B(32),
                [B(32); 3],
                |[a, b, c]| {
                    from_bits(32, |i| {
                        bit(table, 4 * (a >> i & 1) + 2 * (b >> i & 1) + (c >> i & 1))
                    })
                },
            );
        }
    });
}

#[test]
fn shifts_do_not_wrap() {
    check_forms(|forms| {
        for t in BITS {
            forms
                .op(&format!("shl.{t}"), t, [t, Count], |[a, n]| t.wrap(t.integer(a) << n.min(64)));
        }
        for t in BITS.into_iter().chain(INTEGERS) {
            forms
                .op(&format!("shr.{t}"), t, [t, Count], |[a, n]| t.wrap(t.integer(a) >> n.min(64)));
        }
    });
}

#[test]
fn funnel_shifts_and_masks() {
    check_forms(|forms| {
        for mode in ["clamp", "wrap"] {
            let limit = |n: u64| if mode == "clamp" { n.min(32) } else { n % 32 };
            let operands = [B(32), B(32), Count];
            forms.op(&format!("shf.l.{mode}.b32"), B(32), operands, |[a, b, n]| {
                (b << 32 | a) << limit(n) >> 32
            });
            forms.op(&format!("shf.r.{mode}.b32"), B(32), operands, |[a, b, n]| {
                (b << 32 | a) >> limit(n) & 0xFFFF_FFFF
            });
            forms.op(&format!("bmsk.{mode}.b32"), B(32), [Count, Count], |[start, len]| {
                from_bits(32, |i| (limit(start)..limit(start) + limit(len)).contains(&i))
            });
        }
    });
}

#[test]
fn counting_bits() {
    check_forms(|forms| {
        for width in [32, 64] {
            let t = B(width);
            let top = u64::from(width) - 1;
            forms.op(&format!("popc.{t}"), U(32), [t], |[a]| {
                (0..=top).filter(|&i| bit(a, i)).count() as u64
            });
            forms.op(&format!("clz.{t}"), U(32), [t], |[a]| {
                (0..=top).rev().take_while(|&i| !bit(a, i)).count() as u64
            });
            forms.op(&format!("brev.{t}"), t, [t], |[a]| from_bits(width, |i| bit(a, top - i)));
            for t in [U(width), S(width)] {
                let highest = |a| (0..=top).rev().find(|&i| bit(a, i) != (t.integer(a) < 0));
                forms
                    .op(&format!("bfind.{t}"), U(32), [t], |[a]| highest(a).unwrap_or(0xFFFF_FFFF));
                forms.op(&format!("bfind.shiftamt.{t}"), U(32), [t], |[a]| {
                    highest(a).map_or(0xFFFF_FFFF, |i| top - i)
                });
            }
        }
    });
}

#[test]
fn fields_of_bits() {
    use super::form::Expected;
    // The ISA restricts a position and a length to a byte.
    let if_defined = |start: u64, len: u64, bits| {
        if start.max(len) < 256 { Expected::Bits(bits) } else { Expected::Anything }
    };
    check_forms(|forms| {
        for width in [32, 64] {
            let top = u64::from(width) - 1;
            for t in [U(width), S(width)] {
                forms.op(&format!("bfe.{t}"), t, [t, Count, Count], |[a, start, len]| {
                    let sign = t.is_signed() && len > 0 && bit(a, top.min(start + len - 1));
                    let field = from_bits(width, |i| {
                        if i < len && start + i <= top { bit(a, start + i) } else { sign }
                    });
                    if_defined(start, len, field)
                });
            }
            let t = B(width);
            forms.op(&format!("bfi.{t}"), t, [t, t, Count, Count], |[a, b, start, len]| {
                let is_inside = |i| (start..start + len).contains(&i);
                if_defined(
                    start,
                    len,
                    from_bits(width, |i| if is_inside(i) { bit(a, i - start) } else { bit(b, i) }),
                )
            });
        }
    });
}

#[test]
fn permuting_bytes() {
    let permute = |a: u64, b: u64, selectors: u64| -> u64 {
        let byte = |place: u64| {
            let selector = selectors >> (4 * place);
            let byte = (b << 32 | a) >> (8 * (selector & 7)) & 0xFF;
            if bit(selector, 3) { 0xFF * (byte >> 7) } else { byte }
        };
        (0..4).map(|place| byte(place) << (8 * place)).sum()
    };
    let modes = [
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ];
    check_forms(|forms| {
        forms.op("prmt.b32", B(32), [B(32); 3], |[a, b, c]| permute(a, b, c));
        for (mode, selectors) in modes {
            forms.op(&format!("prmt.b32.{mode}"), B(32), [B(32); 3], |[a, b, c]| {
                permute(a, b, selectors[c as usize % 4])
            });
        }
    });
}

#[test]
fn packing_and_unpacking() {
    check_forms(|forms| {
        for half in [16, 32] {
            let (part, whole) = (B(half), B(2 * half));
            forms.code(&format!("mov.{whole} %d, {{%a, %b}}"), whole, [part, part], |[a, b]| {
                b << half | a
            });
            forms.code(&format!("mov.{whole} {{%d, %t{half}}}, %a"), part, [whole], |[a]| {
                part.wrap(a.into())
            });
            forms.code(&format!("mov.{whole} {{_, %d}}, %a"), part, [whole], |[a]| a >> half);
        }
        forms.code("mov.b64 %d, {%a, %b, %c, %e}", B(64), [B(16); 4], |[a, b, c, e]| {
            e << 48 | c << 32 | b << 16 | a
        });
        forms.code("mov.b64 {%t16, _, %d, %u16}, %a", B(16), [B(64)], |[a]| a >> 32 & 0xFFFF);
    });
}
