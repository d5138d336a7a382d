//! A warp's registers. Each is a row with a value for each of the 32 lanes.

use super::vectors::highest_bits;

pub(super) const LANES: usize = 32;
/// A small batch has only the first few lanes of a warp, so the others are then left out.
const FEW_LANES: usize = 8;

/// A bit for each lane.
pub(super) type Mask = u32;

/// The lanes of a mask, from the lowest.
#[inline]
pub(super) fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lanes of `among` that pass `test`.
#[inline]
pub(super) fn lanes_that(among: Mask, test: impl Fn(usize) -> bool) -> Mask {
    lanes(among).fold(0, |passed, lane| passed | Mask::from(test(lane)) << lane)
}

/// How much a row holds for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Width {
    /// Up to 32 bits. Those above the register's own size mean nothing.
    Narrow,
    Wide,
    /// A predicate.
    Flag,
}

/// One row of the registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Row {
    pub(super) width: Width,
    pub(super) index: u32,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Values<T>(pub(super) [T; LANES]);

pub(super) struct Registers {
    pub(super) narrow: Vec<Values<u32>>,
    pub(super) wide: Vec<Values<u64>>,
    pub(super) flags: Vec<Mask>,
    /// The lanes that a computation sets.
    active: Mask,
    /// All ones in each other lane, at both widths. If the compiler saw the mask itself, it would
    /// use masked stores, which are slow on many processors.
    inactive_narrow: Values<u32>,
    inactive_wide: Values<u64>,
}

impl Registers {
    /// `counts` has the number of rows of each width.
    pub(super) fn new(counts: [u32; 3]) -> Self {
        let count = |width| counts[width as usize] as usize;
        Self {
            narrow: vec![Values([0; LANES]); count(Width::Narrow)],
            wide: vec![Values([0; LANES]); count(Width::Wide)],
            flags: vec![0; count(Width::Flag)],
            active: Mask::MAX,
            inactive_narrow: Values([0; LANES]),
            inactive_wide: Values([0; LANES]),
        }
    }

    /// The lanes that a computation sets.
    #[inline(always)]
    pub(super) fn active(&self) -> Mask {
        self.active
    }

    #[inline(always)]
    pub(super) fn activate(&mut self, mask: Mask) {
        if mask != self.active {
            self.change_active(mask);
        }
    }

    #[inline(never)]
    fn change_active(&mut self, mask: Mask) {
        self.active = mask;
        for lane in 0..LANES {
            let ones = -i32::from(mask & (1 << lane) == 0);
            self.inactive_narrow.0[lane] = ones.cast_unsigned();
            self.inactive_wide.0[lane] = i64::from(ones).cast_unsigned();
        }
    }

    #[inline]
    pub(super) fn get(&self, row: Row, lane: usize) -> u64 {
        let index = row.index as usize;
        match row.width {
            Width::Narrow => self.narrow[index].0[lane].into(),
            Width::Wide => self.wide[index].0[lane],
            Width::Flag => (self.flags[index] >> lane & 1).into(),
        }
    }

    /// Sets one lane to as many low bits of `value` as fit.
    #[inline]
    pub(super) fn set(&mut self, row: Row, lane: usize, value: u64) {
        let index = row.index as usize;
        match row.width {
            Width::Narrow => self.narrow[index].0[lane] = value as u32,
            Width::Wide => self.wide[index].0[lane] = value,
            Width::Flag => self.set_flags(row, 1 << lane, (value as Mask & 1) << lane),
        }
    }

    /// Sets every lane to as many low bits of `value` as fit.
    pub(super) fn fill(&mut self, row: Row, value: u64) {
        let index = row.index as usize;
        match row.width {
            Width::Narrow => self.narrow[index].0.fill(value as u32),
            Width::Wide => self.wide[index].0.fill(value),
            Width::Flag => self.flags[index] = (value as Mask & 1).wrapping_neg(),
        }
    }

    #[inline(always)]
    pub(super) fn set_flags(&mut self, row: Row, mask: Mask, values: Mask) {
        let flags = &mut self.flags[row.index as usize];
        *flags = (*flags & !mask) | (values & mask);
    }

    /// Sets the active lanes of the first row to what `operation` makes of the other three.
    ///
    /// Inactive lanes are computed too, so that the compiler can use vectors. `operation` must
    /// therefore not panic on any value.
    #[inline(always)]
    pub(super) fn compute<A: Lane, B: Lane, C: Lane, D: Lane>(
        &mut self,
        rows: [Row; 4],
        operation: impl Fn(A, B, C) -> D,
    ) {
        if self.active >> FEW_LANES == 0 {
            self.compute_first::<FEW_LANES, _, _, _, _>(rows, operation);
        } else {
            self.compute_first::<LANES, _, _, _, _>(rows, operation);
        }
    }

    #[inline(always)]
    fn compute_first<const N: usize, A: Lane, B: Lane, C: Lane, D: Lane>(
        &mut self,
        [d, a, b, c]: [Row; 4],
        operation: impl Fn(A, B, C) -> D,
    ) {
        let mut results = [D::default(); N];
        for (lane, result) in results.iter_mut().enumerate() {
            let a = A::read(self, a, lane);
            let b = B::read(self, b, lane);
            let c = C::read(self, c, lane);
            *result = operation(a, b, c);
        }
        D::write(self, d, results);
    }
}

/// A type as which the lanes of a row can be taken.
pub(super) trait Lane: Copy + Default + 'static {
    fn read(registers: &Registers, row: Row, lane: usize) -> Self;
    /// Sets the active lanes, all of which are among the first `N`.
    fn write<const N: usize>(registers: &mut Registers, row: Row, values: [Self; N]);
}

macro_rules! number_lane {
    ($Number:ty, $rows:ident, $inactive:ident, $from_bits:expr, $to_bits:expr) => {
        impl Lane for $Number {
            #[inline(always)]
            fn read(registers: &Registers, row: Row, lane: usize) -> Self {
                $from_bits(registers.$rows[row.index as usize].0[lane])
            }

            #[inline(always)]
            fn write<const N: usize>(registers: &mut Registers, row: Row, values: [Self; N]) {
                let stored = &mut registers.$rows[row.index as usize].0;
                for lane in 0..N {
                    let keep = registers.$inactive.0[lane];
                    stored[lane] = (stored[lane] & keep) | ($to_bits(values[lane]) & !keep);
                }
            }
        }
    };
}

number_lane!(u32, narrow, inactive_narrow, u32::from, u32::from);
number_lane!(i32, narrow, inactive_narrow, u32::cast_signed, i32::cast_unsigned);
number_lane!(f32, narrow, inactive_narrow, f32::from_bits, f32::to_bits);
number_lane!(u64, wide, inactive_wide, u64::from, u64::from);
number_lane!(i64, wide, inactive_wide, u64::cast_signed, i64::cast_unsigned);
number_lane!(f64, wide, inactive_wide, f64::from_bits, f64::to_bits);

impl Lane for bool {
    #[inline(always)]
    fn read(registers: &Registers, row: Row, lane: usize) -> Self {
        registers.flags[row.index as usize] & (1 << lane) != 0
    }

    #[inline(always)]
    fn write<const N: usize>(registers: &mut Registers, row: Row, values: [Self; N]) {
        let mut bytes = [0; LANES];
        for lane in 0..N {
            bytes[lane] = u8::from(values[lane]).wrapping_neg();
        }
        let halves = bytes.as_chunks().0;
        let flags = highest_bits(halves[1]) << (LANES / 2) | highest_bits(halves[0]);
        registers.set_flags(row, registers.active, flags);
    }
}

/// Stands for an operand that an operation does not have.
impl Lane for () {
    #[inline(always)]
    fn read(_: &Registers, _: Row, _: usize) -> Self {}

    fn write<const N: usize>(_: &mut Registers, _: Row, _: [Self; N]) {}
}
