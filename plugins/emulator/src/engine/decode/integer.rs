//! The arithmetic of integers.

use super::Decoder;
use super::operands::width_of;
use super::statement::{Result, Statement, refuse};
use crate::engine::registers::{Row, Width};
use crate::engine::types::Type;

/// Which part of a product is wanted.
#[derive(Clone, Copy, PartialEq)]
enum Half {
    Low,
    High,
    Both,
}

const HALVES: [(&str, Half); 3] = [("lo", Half::Low), ("hi", Half::High), ("wide", Half::Both)];

/// The low or the high half of the product of two integers of type `ty`.
fn product(ty: Type, half: Half, a: u64, b: u64) -> u64 {
    let whole = ty.integer(a).wrapping_mul(ty.integer(b));
    let shift = if half == Half::High { ty.bits } else { 0 };
    ty.truncate((whole >> shift) as u64)
}

/// The low 32 bits of a whole number of up to 50 bits. Unlike a cast, this needs no branch.
#[inline(always)]
fn low_word(whole: f64) -> u32 {
    // In a sum with this, the last bit of a double stands for 1.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    (whole + SHIFT).to_bits() as u32
}

fn is_word(ty: Type) -> bool {
    ty == Type::U32 || ty == Type::S32
}

impl Decoder<'_> {
    pub(super) fn integer(&mut self, s: &mut Statement<'_>) -> Result {
        let ty = s.type_that(|ty| ty.is_integer() && ty.bits >= 16)?;
        let takes_carry = ["addc", "subc", "madc"].contains(&s.opcode);
        let gives_carry =
            ["add", "sub", "mad", "addc", "subc", "madc"].contains(&s.opcode) && s.take("cc");
        if takes_carry || gives_carry {
            return self.with_carry(s, ty, takes_carry, gives_carry);
        }
        match s.opcode {
            "mul" | "mad" => return self.multiply(s, ty),
            "abs" | "neg" => return self.change_sign(s, ty),
            _ => {}
        }
        let rows @ [d, a, b] = self.alike(s, ty)?;
        let opcode = s.opcode;
        match opcode {
            "add" | "sub" if ty == Type::S32 && s.take("sat") => {
                let sign = if s.opcode == "add" { 1 } else { -1 };
                self.by_lane(d, [a, b], move |[a, b]| {
                    ty.saturate(ty.integer(a) + sign * ty.integer(b))
                });
            }
            "add" => self.add(rows, ty),
            "sub" => with_bits!(ty, T => self.binary(rows, T::wrapping_sub)),
            "min" => with_integer!(ty, T => self.binary(rows, T::min)),
            "max" => with_integer!(ty, T => self.binary(rows, T::max)),
            _ => self.divide(rows, ty, opcode == "rem"),
        }
        Ok(())
    }

    /// PTX leaves open what a division by zero gives. Here it is all ones.
    fn divide(&mut self, rows @ [d, a, b]: [Row; 3], ty: Type, wants_remainder: bool) {
        if ty.bits == 64 {
            // No processor has vectors for this, so inactive lanes would only cost time.
            return self.by_lane(d, [a, b], move |[a, b]| {
                match (ty.is_signed(), wants_remainder) {
                    _ if b == 0 => u64::MAX,
                    (false, false) => a / b,
                    (false, true) => a % b,
                    (true, false) => a.cast_signed().wrapping_div(b.cast_signed()).cast_unsigned(),
                    (true, true) => a.cast_signed().wrapping_rem(b.cast_signed()).cast_unsigned(),
                }
            });
        }
        let divide = move |a: f64, b: f64| {
            let quotient = (a / b).trunc();
            let result = if wants_remainder { a - quotient * b } else { quotient };
            if b == 0.0 { u32::MAX } else { low_word(result) }
        };
        // Doubles have vectors, and enough bits to make the whole part of the quotient exact.
        if ty.is_signed() {
            self.binary(rows, move |a: i32, b: i32| divide(a.into(), b.into()));
        } else {
            self.binary(rows, move |a: u32, b: u32| divide(a.into(), b.into()));
        }
    }

    pub(super) fn add(&mut self, rows: [Row; 3], ty: Type) {
        with_bits!(ty, T => self.binary(rows, T::wrapping_add));
    }

    fn change_sign(&mut self, s: &Statement<'_>, ty: Type) -> Result {
        let rows = self.alike(s, ty)?;
        match (s.opcode, ty.bits) {
            _ if !ty.is_signed() => refuse!("its type has no sign"),
            ("neg", _) => with_bits!(ty, T => self.unary(rows, T::wrapping_neg)),
            (_, 64) => self.unary(rows, i64::wrapping_abs),
            _ => self.unary(rows, i32::wrapping_abs),
        }
        Ok(())
    }

    fn multiply(&mut self, s: &mut Statement<'_>, ty: Type) -> Result {
        let half = s.require(&HALVES)?;
        let result = if half == Half::Both { Type { bits: 2 * ty.bits, ..ty } } else { ty };
        if result.bits > 64 {
            refuse!("its result would have over 64 bits");
        }
        if s.opcode == "mul" {
            let rows = self.typed(s, [result, ty, ty])?;
            self.emit_product(rows, ty, half);
            return Ok(());
        }
        let rows @ [d, a, b, c] = self.typed(s, [result, ty, ty, result])?;
        if half == Half::Low {
            with_bits!(ty, T => self.ternary(rows, |a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c)));
            return Ok(());
        }
        let product = self.rows.temporary(width_of(result));
        self.emit_product([product, a, b], ty, half);
        if half == Half::High && ty == Type::S32 && s.take("sat") {
            self.by_lane(d, [product, c], move |[a, b]| ty.saturate(ty.integer(a) + ty.integer(b)));
        } else {
            self.add([d, product, c], result);
        }
        Ok(())
    }

    fn emit_product(&mut self, rows @ [d, a, b]: [Row; 3], ty: Type, half: Half) {
        match (half, ty) {
            (Half::High, Type::U32) => {
                self.binary(rows, |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32);
            }
            (Half::High, _) => self.by_lane(d, [a, b], move |[a, b]| product(ty, half, a, b)),
            (Half::Both, Type::S32) => {
                self.binary(rows, |a: i32, b: i32| i64::from(a) * i64::from(b))
            }
            (Half::Both, Type { bits: 32, .. }) => {
                self.binary(rows, |a: u32, b: u32| u64::from(a) * u64::from(b));
            }
            // Operands of 16 bits have been extended, so the low half holds their whole product.
            _ => with_bits!(ty, T => self.binary(rows, T::wrapping_mul)),
        }
    }

    fn with_carry(&mut self, s: &mut Statement<'_>, ty: Type, takes: bool, gives: bool) -> Result {
        let [d, a, b] = if s.opcode.starts_with("mad") {
            let half = s.require(&HALVES[..2])?;
            let [d, a, b, c] = self.alike(s, ty)?;
            let product = self.rows.temporary(width_of(ty));
            self.emit_product([product, a, b], ty, half);
            [d, product, c]
        } else {
            self.alike(s, ty)?
        };
        let carry = *self.carry.get_or_insert_with(|| self.rows.lasting(Width::Flag));
        let carry_in = if takes { carry } else { self.rows.constant(Width::Flag, 0) };
        let sign = if s.opcode.starts_with("sub") { -1 } else { 1 };
        let exact = move |[a, b, carry]: [u64; 3]| {
            i128::from(ty.truncate(a)) + sign * (i128::from(ty.truncate(b)) + i128::from(carry))
        };
        // The result may be one of the operands, which the carry still needs.
        let sum = self.rows.temporary(width_of(ty));
        self.by_lane(sum, [a, b, carry_in], move |values| exact(values) as u64);
        if gives {
            self.by_lane(carry, [a, b, carry_in], move |values| (exact(values) >> ty.bits) as u64);
        }
        self.assign(d, sum, false);
        Ok(())
    }

    /// The instructions that work on parts of a word, and the sum of absolute differences.
    pub(super) fn packed_integer(&mut self, s: &mut Statement<'_>) -> Result {
        match s.opcode {
            "sad" => {
                let ty = s.type_that(Type::is_integer)?;
                let [d, a, b, c] = self.alike(s, ty)?;
                self.by_lane(d, [a, b, c], move |[a, b, c]| {
                    c.wrapping_add(ty.integer(a).abs_diff(ty.integer(b)) as u64)
                });
                Ok(())
            }
            "mul24" | "mad24" => self.multiply_24_bits(s),
            _ => self.dot_product(s),
        }
    }

    fn multiply_24_bits(&mut self, s: &mut Statement<'_>) -> Result {
        let shift = s.require(&[("lo", 0), ("hi", 16)])?;
        let ty = s.type_that(is_word)?;
        let saturates = s.opcode == "mad24" && shift > 0 && ty.is_signed() && s.take("sat");
        let [d, a, b, c] = if s.opcode == "mad24" {
            self.alike(s, ty)?
        } else {
            let [d, a, b] = self.alike(s, ty)?;
            [d, a, b, self.rows.constant(Width::Narrow, 0)]
        };
        let operand = Type { bits: 24, ..ty };
        self.by_lane(d, [a, b, c], move |[a, b, c]| {
            let sum = ((operand.integer(a) * operand.integer(b)) >> shift) + ty.integer(c);
            if saturates { ty.saturate(sum) } else { sum as u64 }
        });
        Ok(())
    }

    fn dot_product(&mut self, s: &mut Statement<'_>) -> Result {
        let (terms, first_byte) = match s.opcode {
            "dp4a" => (4, 0),
            _ => (2, s.require(&[("lo", 0), ("hi", 2)])?),
        };
        let of_a = Type { bits: 32 / terms, ..s.type_that(is_word)? };
        let of_b = Type { bits: 8, ..s.type_that(is_word)? };
        let [d, a, b, c] = self.alike(s, Type::U32)?;
        self.by_lane(d, [a, b, c], move |[a, b, c]| {
            let term = |index| {
                of_a.integer(a >> (of_a.bits * index))
                    * of_b.integer(b >> (8 * (first_byte + index)))
            };
            c.wrapping_add((0..terms).map(term).sum::<i128>() as u64)
        });
        Ok(())
    }
}
