//! The types of PTX's values.

/// What the bits of a value stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

/// A type such as `.u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub(super) kind: Kind,
    pub(super) bits: u32,
}

impl Type {
    pub(super) const PREDICATE: Self = Self { kind: Kind::Predicate, bits: 1 };
    pub(super) const U32: Self = Self { kind: Kind::Unsigned, bits: 32 };
    pub(super) const S32: Self = Self { kind: Kind::Signed, bits: 32 };
    pub(super) const U64: Self = Self { kind: Kind::Unsigned, bits: 64 };
    pub(super) const F32: Self = Self { kind: Kind::Float, bits: 32 };
    pub(super) const F64: Self = Self { kind: Kind::Float, bits: 64 };

    /// The type with this name, which has no dot. Half floats are not among them.
    pub(super) fn named(name: &str) -> Option<Self> {
        let (kind, width) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Self::PREDICATE),
            ("b", width) => (Kind::Bits, width),
            ("u", width) => (Kind::Unsigned, width),
            ("s", width) => (Kind::Signed, width),
            ("f", width @ ("32" | "64")) => (Kind::Float, width),
            _ => return None,
        };
        let bits = width.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?;
        Some(Self { kind, bits })
    }

    pub(super) fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub(super) fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub(super) fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Bits | Kind::Unsigned | Kind::Signed)
    }

    /// The low bits of `value` that the type has.
    pub(super) fn truncate(self, value: u64) -> u64 {
        value & (u64::MAX >> (64 - self.bits))
    }

    /// The low bits of `value`, widened as the type's sign asks.
    #[inline]
    pub(super) fn extend(self, value: u64) -> u64 {
        let unused = 64 - self.bits;
        if self.is_signed() {
            ((value << unused) as i64 >> unused) as u64
        } else {
            value << unused >> unused
        }
    }

    /// The integer that the low bits of `value` stand for.
    pub(super) fn integer(self, value: u64) -> i128 {
        let extended = self.extend(value);
        if self.is_signed() { (extended as i64).into() } else { extended.into() }
    }

    /// The bits of the type's integer that is nearest to `integer`.
    pub(super) fn saturate(self, integer: i128) -> u64 {
        let count = 1_i128 << self.bits;
        let least = if self.is_signed() { -count / 2 } else { 0 };
        integer.clamp(least, least + count - 1) as u64
    }

    /// The number that `value` stands for, if the type is a float.
    pub(super) fn float(self, value: u64) -> f64 {
        if self.bits == 32 { f32::from_bits(value as u32).into() } else { f64::from_bits(value) }
    }

    /// The bits of the type's float that is nearest to `number`.
    pub(super) fn nearest(self, number: f64) -> u64 {
        if self.bits == 32 { (number as f32).to_bits().into() } else { number.to_bits() }
    }
}
