//! IEEE 754 arithmetic in each rounding, done with integers.

use super::types::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

pub(super) const ROUNDINGS: [(&str, Rounding); 4] = [
    (".rn", Rounding::Nearest),
    (".rz", Rounding::Zero),
    (".rm", Rounding::Down),
    (".rp", Rounding::Up),
];

/// `digits * 2^exponent`. If it is inexact, its lowest digit is set and far below where it is rounded.
#[derive(Clone, Copy)]
pub(super) struct Exact {
    is_negative: bool,
    digits: u128,
    exponent: i32,
}

impl Exact {
    pub(super) fn of_integer(value: i128) -> Self {
        Self { is_negative: value < 0, digits: value.unsigned_abs(), exponent: 0 }
    }

    pub(super) fn of_float(value: f64) -> Self {
        let field = (value.to_bits() >> 52 & 0x7FF) as i32;
        let fraction = u128::from(value.to_bits()) & ((1 << 52) - 1);
        let digits = if field == 0 { fraction } else { fraction | 1 << 52 };
        Self { is_negative: value.is_sign_negative(), digits, exponent: field.max(1) - 1075 }
    }

    /// The exponent of the highest digit.
    fn magnitude(self) -> i32 {
        self.exponent + 127 - self.digits.leading_zeros() as i32
    }

    /// The digits for another exponent. If any that fall off are set, so is the lowest.
    fn digits_at(self, exponent: i32) -> u128 {
        if self.digits == 0 {
            return 0;
        }
        if exponent <= self.exponent {
            return self.digits << (self.exponent - exponent);
        }
        let shift = (exponent - self.exponent).min(127);
        self.digits >> shift | u128::from(self.digits & ((1 << shift) - 1) != 0)
    }

    fn times(self, other: Self) -> Self {
        Self {
            is_negative: self.is_negative != other.is_negative,
            digits: self.digits * other.digits,
            exponent: self.exponent + other.exponent,
        }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let magnitudes = [self, other].map(|x| if x.digits == 0 { -9999 } else { x.magnitude() });
        let exponent = magnitudes[0].max(magnitudes[1]) - 124;
        let signed = |x: Self| x.digits_at(exponent) as i128 * if x.is_negative { -1 } else { 1 };
        let sum = signed(self) + signed(other);
        let is_negative = match (sum, self.is_negative == other.is_negative) {
            (0, true) => self.is_negative,
            (0, false) => rounding == Rounding::Down,
            _ => sum < 0,
        };
        Self { is_negative, digits: sum.unsigned_abs(), exponent }
    }

    pub(super) fn round(self, t: Type, rounding: Rounding) -> u64 {
        let sign = if self.is_negative { t.sign_bit() } else { 0 };
        if self.digits == 0 {
            return sign;
        }
        let least_exponent = if t == Type::F32 { -149 } else { -1074 };
        let exponent = least_exponent.max(self.magnitude() - t.fraction_bits() as i32);
        let quarters = self.digits_at(exponent - 2);
        let (whole, rest) = (quarters / 4, quarters % 4);
        let is_away = rounding == if self.is_negative { Rounding::Down } else { Rounding::Up };
        let goes_up = match rounding {
            Rounding::Nearest => rest > 2 || (rest == 2 && whole % 2 == 1),
            _ => is_away && rest > 0,
        };
        let field = (exponent - least_exponent) as u128;
        let bits = (field << t.fraction_bits()) + whole + u128::from(goes_up);
        let infinity = t.nearest(f64::INFINITY);
        let largest =
            if rounding == Rounding::Nearest || is_away { infinity } else { infinity - 1 };
        sign | bits.min(largest.into()) as u64
    }
}

/// `a * b + c`, rounded once.
pub(super) fn fused(t: Type, rounding: Rounding, [a, b, c]: [f64; 3]) -> u64 {
    if ![a, b, c].iter().all(|x| x.is_finite()) {
        return t.nearest(a.mul_add(b, c));
    }
    Exact::of_float(a)
        .times(Exact::of_float(b))
        .plus(Exact::of_float(c), rounding)
        .round(t, rounding)
}

pub(super) fn product(t: Type, rounding: Rounding, a: f64, b: f64) -> u64 {
    if !a.is_finite() || !b.is_finite() {
        return t.nearest(a * b);
    }
    Exact::of_float(a).times(Exact::of_float(b)).round(t, rounding)
}

pub(super) fn quotient(t: Type, rounding: Rounding, a: f64, b: f64) -> u64 {
    if !a.is_finite() || !b.is_finite() || b == 0.0 {
        return t.nearest(a / b);
    }
    let (a, b) = (Exact::of_float(a), Exact::of_float(b));
    let exponent = a.magnitude() - 124;
    let dividend = a.digits_at(exponent);
    let digits = (dividend / b.digits) | u128::from(!dividend.is_multiple_of(b.digits));
    Exact { is_negative: a.is_negative != b.is_negative, digits, exponent: exponent - b.exponent }
        .round(t, rounding)
}

pub(super) fn root(t: Type, rounding: Rounding, a: f64) -> u64 {
    if !a.is_finite() || a <= 0.0 {
        return t.nearest(a.sqrt());
    }
    let a = Exact::of_float(a);
    let exponent = (a.magnitude() - 124).div_euclid(2);
    let square = a.digits_at(2 * exponent);
    let digits = square.isqrt() | u128::from(square.isqrt().pow(2) != square);
    Exact { is_negative: false, digits, exponent }.round(t, rounding)
}

#[test]
fn the_model_rounds_to_nearest_as_the_host_does() {
    let t = Type::F64;
    let agree = |model: u64, host: f64| {
        assert!(model == host.to_bits() || (host.is_nan() && t.float(model).is_nan()))
    };
    let edges: Vec<f64> = t.edges().into_iter().map(f64::from_bits).collect();
    for &a in &edges {
        agree(root(t, Rounding::Nearest, a), a.sqrt());
        for &b in &edges {
            agree(product(t, Rounding::Nearest, a, b), a * b);
            agree(quotient(t, Rounding::Nearest, a, b), a / b);
            agree(fused(t, Rounding::Nearest, [a, 1.0, b]), a + b);
            agree(fused(t, Rounding::Nearest, [a, b, -a * b]), a.mul_add(b, -a * b));
        }
    }
}
