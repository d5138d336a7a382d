//! Arithmetic that rounds towards zero, down or up.
//!
//! Each result is worked out in integers, exactly enough to be rounded once.

use crate::engine::types::Type;

/// Operands are lined up with their highest bit here, which leaves room for a carry.
const TOP_BIT: u32 = 125;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum Direction {
    Zero,
    Down,
    Up,
}

/// `digits` times two to the power of `exponent`. If any digits were lost, the lowest is 1.
#[derive(Clone, Copy)]
struct Number {
    is_negative: bool,
    digits: u128,
    exponent: i32,
}

fn shift_right_keeping_a_trace(digits: u128, by: u32) -> u128 {
    let kept = digits.checked_shr(by).unwrap_or(0);
    let is_exact = kept.checked_shl(by).unwrap_or(0) == digits;
    kept | u128::from(!is_exact)
}

impl Number {
    /// `value` must be finite.
    fn of(value: f64) -> Self {
        let biased = (value.abs().to_bits() >> 52) as i32;
        let fraction = value.to_bits() & ((1 << 52) - 1);
        let digits = fraction | u64::from(biased > 0) << 52;
        let is_negative = value.is_sign_negative();
        Self { is_negative, digits: digits.into(), exponent: biased.max(1) - 1075 }
    }

    /// The same number with its highest digit at this bit. It must not be zero.
    fn with_top_bit(self, bit: u32) -> Self {
        let by = bit - self.digits.ilog2();
        Self { digits: self.digits << by, exponent: self.exponent - by as i32, ..self }
    }

    fn times(self, other: Self) -> Self {
        Self {
            is_negative: self.is_negative != other.is_negative,
            digits: self.digits * other.digits,
            exponent: self.exponent + other.exponent,
        }
    }

    fn plus(self, other: Self, direction: Direction) -> Self {
        let sum = match (self.digits, other.digits) {
            (0, _) => other,
            (_, 0) => self,
            _ => self.with_top_bit(TOP_BIT).plus_lined_up(other.with_top_bit(TOP_BIT)),
        };
        if sum.digits == 0 && self.is_negative != other.is_negative {
            return Self { is_negative: direction == Direction::Down, ..sum };
        }
        sum
    }

    fn plus_lined_up(self, other: Self) -> Self {
        if (self.exponent, self.digits) < (other.exponent, other.digits) {
            return other.plus_lined_up(self);
        }
        let smaller =
            shift_right_keeping_a_trace(other.digits, self.exponent.abs_diff(other.exponent));
        let has_same_sign = self.is_negative == other.is_negative;
        let digits = if has_same_sign { self.digits + smaller } else { self.digits - smaller };
        Self { digits, ..self }
    }

    /// The bits of the float of type `ty` that is next to the number in `direction`.
    fn rounded(self, ty: Type, direction: Direction) -> u64 {
        let (fraction_bits, least_exponent) = if ty.bits == 32 { (23, -149) } else { (52, -1074) };
        let sign = u64::from(self.is_negative) << (ty.bits - 1);
        if self.digits == 0 {
            return sign;
        }
        let Self { digits, exponent, .. } = self.with_top_bit(TOP_BIT + 1);
        let last_place = (exponent + TOP_BIT as i32 + 1 - fraction_bits).max(least_exponent);
        // One more digit is kept, which says whether anything was cut off.
        let cut = shift_right_keeping_a_trace(digits, (last_place - exponent - 1) as u32);
        let goes_outwards =
            direction == if self.is_negative { Direction::Down } else { Direction::Up };
        let kept = (cut >> 1) + u128::from(goes_outwards && cut & 1 == 1);
        // The highest digit adds one to the exponent's field, unless the result is subnormal.
        let magnitude = (((last_place - least_exponent) as u128) << fraction_bits) + kept;
        let greatest = ty.nearest(f64::INFINITY) - u64::from(!goes_outwards);
        sign | magnitude.min(greatest.into()) as u64
    }
}

impl Direction {
    /// `a * b + c`, rounded once. A sum or a product is a case of it.
    pub(in crate::engine) fn fused(self, ty: Type, a: f64, b: f64, c: Option<f64>) -> u64 {
        if a.is_finite() && b.is_finite() {
            let product = Number::of(a).times(Number::of(b));
            return match c {
                None => product.rounded(ty, self),
                Some(c) if c.is_finite() => product.plus(Number::of(c), self).rounded(ty, self),
                Some(c) => ty.nearest(c),
            };
        }
        ty.nearest(a * b + c.unwrap_or(0.0))
    }

    pub(in crate::engine) fn quotient(self, ty: Type, a: f64, b: f64) -> u64 {
        if !is_ordinary(a) || !is_ordinary(b) {
            return ty.nearest(a / b);
        }
        let a = Number::of(a).with_top_bit(TOP_BIT);
        let b = Number::of(b).with_top_bit(52);
        let quotient = Number {
            is_negative: a.is_negative != b.is_negative,
            digits: (a.digits / b.digits) | u128::from(!a.digits.is_multiple_of(b.digits)),
            exponent: a.exponent - b.exponent,
        };
        quotient.rounded(ty, self)
    }

    pub(in crate::engine) fn root(self, ty: Type, a: f64) -> u64 {
        if !is_ordinary(a) || a < 0.0 {
            return ty.nearest(a.sqrt());
        }
        let mut square = Number::of(a).with_top_bit(TOP_BIT);
        if square.exponent % 2 != 0 {
            square = square.with_top_bit(TOP_BIT + 1);
        }
        let root = square.digits.isqrt();
        let digits = root | u128::from(root * root != square.digits);
        Number { digits, exponent: square.exponent / 2, ..square }.rounded(ty, self)
    }

    pub(in crate::engine) fn of_integer(self, ty: Type, integer: i128) -> u64 {
        let digits = integer.unsigned_abs();
        Number { is_negative: integer < 0, digits, exponent: 0 }.rounded(ty, self)
    }
}

fn is_ordinary(number: f64) -> bool {
    number.is_finite() && number != 0.0
}
