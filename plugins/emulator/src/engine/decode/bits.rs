//! Logic, shifts, and fields of bits.

use super::Decoder;
use super::statement::{Result, Statement};
use crate::engine::registers::Row;
use crate::engine::types::Type;

/// What `bfind` and `fns` give if there is no such bit.
const NOT_FOUND: u64 = u32::MAX as u64;

/// The modes of `prmt`. For each of the four selectors, its four digits pick the result's bytes.
const PERMUTATIONS: [(&str, [u64; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

/// A mask of `len` bits from bit `start`, as far as 64 bits go.
fn field_mask(start: u64, len: u64) -> u64 {
    (((1_u128 << len.min(64)) - 1) << start.min(64)) as u64
}

/// Makes an amount fit a word, by clamping it or by wrapping it.
fn limited(amount: u64, clamps: bool) -> u64 {
    if clamps { amount.min(32) } else { amount % 32 }
}

fn extract(ty: Type, value: u64, start: u64, len: u64) -> u64 {
    if len == 0 {
        return 0;
    }
    // Past its end, a signed value goes on with its sign.
    let shifted = (ty.integer(value) >> start.min(64)) as u64;
    Type { bits: len.min(64) as u32, ..ty }.extend(shifted)
}

fn permute(bytes: u64, selectors: u64) -> u64 {
    let byte = |index: u64| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as u8;
        let copies_sign = selector & 8 != 0;
        u64::from(if copies_sign { (byte as i8 >> 7) as u8 } else { byte }) << (8 * index)
    };
    (0..4).map(byte).sum()
}

fn look_up(table: u64, [a, b, c]: [u64; 3]) -> u64 {
    let pick = |value: u64, wanted: u64| if wanted == 0 { !value } else { value };
    let true_cases = (0..8).filter(|case| table >> case & 1 == 1);
    true_cases
        .fold(0, |bits, case| bits | (pick(a, case & 4) & pick(b, case & 2) & pick(c, case & 1)))
}

/// The position of the `nth` set bit from `start`, upwards or, for a negative `nth`, downwards.
fn find_nth_set(mask: u64, start: u64, nth: i32) -> u64 {
    let is_set = |bit: &u64| mask >> bit & 1 == 1;
    let start = start % 32;
    let found = match nth {
        0 => Some(start).filter(is_set),
        1.. => (start..32).filter(is_set).nth(nth as usize - 1),
        _ => (0..=start).rev().filter(is_set).nth(nth.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(NOT_FOUND)
}

impl Decoder<'_> {
    pub(super) fn logic(&mut self, s: &mut Statement<'_>) -> Result {
        let has_predicates = ["and", "or", "xor", "not"].contains(&s.opcode);
        let ty = s.type_that(|ty| ty.is_integer() || (has_predicates && ty == Type::PREDICATE))?;
        match s.opcode {
            "shl" => {
                let rows = self.typed(s, [ty, ty, Type::U32])?;
                with_bits!(ty, T => self.binary(rows, T::unbounded_shl));
            }
            "shr" => {
                let rows = self.typed(s, [ty, ty, Type::U32])?;
                with_integer!(ty, T => self.binary(rows, T::unbounded_shr));
            }
            "cnot" => {
                let [d, a] = self.alike(s, ty)?;
                self.by_lane(d, [a], |[a]| (a == 0).into());
            }
            "not" => {
                let [d, a] = self.alike(s, ty)?;
                let ones = self.rows.constant(a.width, u64::MAX);
                self.combine("xor", [d, a, ones], ty);
            }
            operator => {
                let rows = self.alike(s, ty)?;
                self.combine(operator, rows, ty);
            }
        }
        Ok(())
    }

    /// Emits `and`, `or` or `xor`.
    pub(super) fn combine(&mut self, operator: &str, rows: [Row; 3], ty: Type) {
        match (operator, ty) {
            ("and", Type::PREDICATE) => self.on_flags(rows, |a, b| a & b),
            ("or", Type::PREDICATE) => self.on_flags(rows, |a, b| a | b),
            (_, Type::PREDICATE) => self.on_flags(rows, |a, b| a ^ b),
            ("and", _) => with_bits!(ty, T => self.binary(rows, |a: T, b: T| a & b)),
            ("or", _) => with_bits!(ty, T => self.binary(rows, |a: T, b: T| a | b)),
            _ => with_bits!(ty, T => self.binary(rows, |a: T, b: T| a ^ b)),
        }
    }

    pub(super) fn field(&mut self, s: &mut Statement<'_>) -> Result {
        let ty = s.type_that(|ty| ty.is_integer() && ty.bits >= 32)?;
        let unused = 64 - ty.bits;
        match s.opcode {
            "popc" => {
                let [d, a] = self.typed(s, [Type::U32, ty])?;
                self.by_lane(d, [a], |[a]| a.count_ones().into());
            }
            "clz" => {
                let [d, a] = self.typed(s, [Type::U32, ty])?;
                self.by_lane(d, [a], move |[a]| (a.leading_zeros() - unused).into());
            }
            "brev" => {
                let [d, a] = self.alike(s, ty)?;
                self.by_lane(d, [a], move |[a]| a.reverse_bits() >> unused);
            }
            "bfind" => {
                let gives_shift = s.take("shiftamt");
                let [d, a] = self.typed(s, [Type::U32, ty])?;
                self.by_lane(d, [a], move |[a]| {
                    let value = ty.integer(a);
                    let Some(bit) = value.max(!value).checked_ilog2() else { return NOT_FOUND };
                    u64::from(if gives_shift { ty.bits - 1 - bit } else { bit })
                });
            }
            "bfe" => {
                let [d, a, b, c] = self.typed(s, [ty, ty, Type::U32, Type::U32])?;
                self.by_lane(d, [a, b, c], move |[a, start, len]| {
                    extract(ty, a, start & 0xFF, len & 0xFF)
                });
            }
            "bfi" => {
                let [d, a, b, start, len] = self.typed(s, [ty, ty, ty, Type::U32, Type::U32])?;
                self.by_lane(d, [a, b, start, len], |[a, b, start, len]| {
                    let mask = field_mask(start & 0xFF, len & 0xFF);
                    (b & !mask) | (a.unbounded_shl(start as u32 & 0xFF) & mask)
                });
            }
            opcode => {
                let clamps = s.require(&[("clamp", true), ("wrap", false)])?;
                let [d, a, b] = self.alike(s, Type::U32)?;
                if opcode == "bmsk" {
                    self.by_lane(d, [a, b], move |[a, b]| {
                        field_mask(limited(a, clamps), limited(b, clamps))
                    });
                } else {
                    self.by_lane(d, [a, b], move |[a, b]| extract(ty, a, 0, limited(b, clamps)));
                }
            }
        }
        Ok(())
    }

    /// The instructions that make one word of three.
    pub(super) fn mix(&mut self, s: &mut Statement<'_>) -> Result {
        let ty = s.type_that(|ty| ty.is_integer() && ty.bits == 32)?;
        if s.opcode == "lop3" {
            let [d, a, b, c, table] = self.alike(s, ty)?;
            self.by_lane(d, [a, b, c, table], |[a, b, c, table]| look_up(table, [a, b, c]));
            return Ok(());
        }
        let rows @ [d, a, b, c] = self.alike(s, ty)?;
        match s.opcode {
            "shf" => {
                let goes_left = s.require(&[("l", true), ("r", false)])?;
                let clamps = s.require(&[("clamp", true), ("wrap", false)])?;
                self.ternary(rows, move |low: u32, high: u32, amount: u32| {
                    let amount = limited(amount.into(), clamps);
                    let both = u64::from(high) << 32 | u64::from(low);
                    (both >> if goes_left { 32 - amount } else { amount }) as u32
                });
            }
            "prmt" => {
                let mode = s.choose(&PERMUTATIONS);
                self.by_lane(d, [a, b, c], move |[a, b, c]| {
                    permute(b << 32 | a, mode.map_or(c, |mode| mode[c as usize % 4]))
                });
            }
            _ => self.by_lane(d, [a, b, c], |[a, b, c]| find_nth_set(a, b, c as i32)),
        }
        Ok(())
    }
}
