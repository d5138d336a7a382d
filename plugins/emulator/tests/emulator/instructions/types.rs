//! The types of operands, and the values at their edges. A value is always its bits, in a `u64`.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Pred,
    B(u32),
    U(u32),
    S(u32),
    F32,
    F64,
    /// A `u32` that is a shift, or the position or length of a field of bits.
    Count,
}

use Type::*;

pub(super) const INTEGERS: [Type; 6] = [U(16), S(16), U(32), S(32), U(64), S(64)];
pub(super) const BITS: [Type; 3] = [B(16), B(32), B(64)];
pub(super) const FLOATS: [Type; 2] = [F32, F64];

const COUNTS: [u64; 17] =
    [0, 1, 5, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 261, 0xFFFF_FFFF];

impl Type {
    pub(super) fn bits(self) -> u32 {
        match self {
            Pred => 1,
            B(bits) | U(bits) | S(bits) => bits,
            F32 | Count => 32,
            F64 => 64,
        }
    }

    /// The type of a register for it. None is as narrow as a byte.
    pub(super) fn register(self) -> Type {
        if self == Pred { Pred } else { B(self.bits().max(16)) }
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self, S(_))
    }

    pub(super) fn resized(self, bits: u32) -> Type {
        if self.is_signed() { S(bits) } else { U(bits) }
    }

    /// The integer that these bits stand for.
    pub(super) fn integer(self, bits: u64) -> i128 {
        let unused = 128 - self.bits();
        let raised = u128::from(bits) << unused;
        if self.is_signed() { raised as i128 >> unused } else { (raised >> unused) as i128 }
    }

    pub(super) fn wrap(self, integer: i128) -> u64 {
        integer as u64 & (u64::MAX >> (64 - self.bits()))
    }

    pub(super) fn min(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    pub(super) fn max(self) -> i128 {
        self.min() + (1 << self.bits()) - 1
    }

    pub(super) fn clamp(self, integer: i128) -> i128 {
        integer.clamp(self.min(), self.max())
    }

    /// The float that these bits stand for.
    pub(super) fn float(self, bits: u64) -> f64 {
        if self == F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// The bits of the nearest float.
    pub(super) fn nearest(self, value: f64) -> u64 {
        if self == F32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    pub(super) fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub(super) fn fraction_bits(self) -> u32 {
        if self == F32 { 23 } else { 52 }
    }

    pub(super) fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.fraction_bits()).contains(&(bits & !self.sign_bit()))
    }

    pub(super) fn edges(self) -> Vec<u64> {
        match self {
            Pred => vec![0, 1],
            Count => COUNTS.to_vec(),
            F32 | F64 => self.float_edges(),
            B(bits) | U(bits) | S(bits) => {
                let powers =
                    [7, 8, 15, 16, 23, 24, 31, 32, 53, 63].into_iter().filter(|&n| n < bits);
                let around = powers.flat_map(|n| [(1 << n) - 1, 1 << n, (1 << n) + 1]);
                let others = [0, 1, 2, 3, -1, -2, -7, -128, -129, 0x1234_5678_9ABC_DEF5];
                others.into_iter().chain(around).map(|value| self.wrap(value)).collect()
            }
        }
    }

    fn float_edges(self) -> Vec<u64> {
        let one = self.nearest(1.0);
        let infinity = self.nearest(f64::INFINITY);
        let least_normal = 1 << self.fraction_bits();
        let half_ulp = 0.5_f64.powi(self.fraction_bits() as i32 + 1);
        let mut edges = vec![0, 1, least_normal - 1, least_normal, one - 1, one, one + 1];
        edges.extend([infinity - 1, infinity, self.nearest(f64::NAN)]);
        let values = [half_ulp, 0.1, 0.5, 1.5, 2.5, 3.0, 255.5, 2_f64.powi(31), 2_f64.powi(64)];
        edges.extend(values.map(|value| self.nearest(value)));
        if self == F64 {
            // These lie at the ends of the range of an `f32`.
            edges.extend([1e-45, 1e-40, 3.402_823_5e38].map(f64::to_bits));
        }
        edges.iter().flat_map(|&bits| [bits, bits | self.sign_bit()]).collect()
    }

    /// A value made of random bits. Half of the floats are of a moderate size.
    pub(super) fn draw(self, random: u64) -> u64 {
        match self {
            Count => random % 70,
            F32 | F64 if random.is_multiple_of(2) => {
                let fraction = random as i64 as f64 / i64::MAX as f64;
                self.nearest(fraction * f64::from(1 << (random / 2 % 8)))
            }
            _ => self.wrap((random >> 1 ^ random << 40).into()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Pred => write!(f, "pred"),
            B(bits) => write!(f, "b{bits}"),
            S(bits) => write!(f, "s{bits}"),
            U(_) | Count => write!(f, "u{}", self.bits()),
            F32 | F64 => write!(f, "f{}", self.bits()),
        }
    }
}
