//! One number of a suite, which keeps every digit if it is an integer.

/// How far the rounding in a formula may take a result from the integer that is meant, as a share
/// of its size.
const MAX_ROUNDING: f64 = 4.0 * f64::EPSILON;

#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    /// The nearest `f64`.
    pub(super) real: f64,
    pub(super) integer: Option<i128>,
}

impl Number {
    pub(super) fn real(real: f64) -> Self {
        Self { real, integer: None }
    }

    pub(super) fn integer(integer: i128) -> Self {
        Self { real: integer as f64, integer: Some(integer) }
    }

    /// Counts the number as an integer if it has no fraction, however it was written.
    pub(super) fn whole_if_possible(real: f64) -> Self {
        let is_whole = real.fract() == 0.0 && real.abs() < i128::MAX as f64;
        Self { real, integer: is_whole.then_some(real as i128) }
    }

    /// The integer that an expected value means, if it means one, as `0.1 * 30` does.
    pub(super) fn meant_integer(self) -> Option<i128> {
        let nearest = self.real.round();
        let is_near = (self.real - nearest).abs() <= MAX_ROUNDING * nearest.abs();
        let rounded = if is_near { Self::whole_if_possible(nearest).integer } else { None };
        self.integer.or(rounded)
    }

    /// How far a number that a plugin gave is from the `expected` one.
    pub(super) fn distance_from(self, expected: Self) -> Self {
        let real = (self.real - expected.real).abs();
        let Some((got, want)) = self.integer.zip(expected.meant_integer()) else {
            return Self::real(real);
        };
        i128::try_from(got.abs_diff(want)).map_or(Self::real(real), Self::integer)
    }
}

pub(super) fn reals(numbers: &[Number]) -> Vec<f64> {
    numbers.iter().map(|number| number.real).collect()
}

/// The numbers as integers, if all of them are.
pub(super) fn integers(numbers: &[Number]) -> Option<Vec<i128>> {
    numbers.iter().map(|number| number.integer).collect()
}
