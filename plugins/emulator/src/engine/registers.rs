//! A warp's registers. Each is a row with a value for each of the 32 lanes.

pub(super) const LANES: usize = 32;
/// Rows are worked on in parts of so many lanes. A part with no active lane is left out.
const PART: usize = 8;
const PARTS: usize = LANES / PART;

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
#[repr(align(32))]
pub(super) struct Values<T>(pub(super) [T; LANES]);

pub(super) struct Registers {
    pub(super) narrow: Vec<Values<u32>>,
    pub(super) wide: Vec<Values<u64>>,
    pub(super) flags: Vec<Mask>,
}

impl Registers {
    /// `counts` has the number of rows of each width.
    pub(super) fn new(counts: [u32; 3]) -> Self {
        let count = |width| counts[width as usize] as usize;
        Self {
            narrow: vec![Values([0; LANES]); count(Width::Narrow)],
            wide: vec![Values([0; LANES]); count(Width::Wide)],
            flags: vec![0; count(Width::Flag)],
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
        mask: Mask,
        operation: impl Fn(A, B, C) -> D,
    ) {
        // With a constant mask, the compiler leaves out the blending.
        if mask == Mask::MAX {
            self.compute_parts(rows, Mask::MAX, operation);
        } else {
            self.compute_parts(rows, mask, operation);
        }
    }

    #[inline(always)]
    fn compute_parts<A: Lane, B: Lane, C: Lane, D: Lane>(
        &mut self,
        [d, a, b, c]: [Row; 4],
        mask: Mask,
        operation: impl Fn(A, B, C) -> D,
    ) {
        for part in 0..PARTS {
            let active = mask >> (PART * part) & 0xFF;
            if active == 0 {
                continue;
            }
            let a = A::read(self, a, part);
            let b = B::read(self, b, part);
            let c = C::read(self, c, part);
            let mut results = [D::default(); PART];
            for lane in 0..PART {
                results[lane] = operation(a[lane], b[lane], c[lane]);
            }
            D::write(self, d, part, active, results);
        }
    }
}

/// A type as which the lanes of a row can be taken.
pub(super) trait Lane: Copy + Default + 'static {
    fn read(registers: &Registers, row: Row, part: usize) -> [Self; PART];
    fn write(registers: &mut Registers, row: Row, part: usize, active: Mask, values: [Self; PART]);
}

/// For each mask of a part, all ones in each lane that is not active. If the compiler saw the mask
/// itself, it would use masked stores, which are slow on many processors.
static INACTIVE: [[i32; PART]; 1 << PART] = {
    let mut table = [[0; PART]; 1 << PART];
    let mut index = 0;
    while index < table.len() * PART {
        let mask = index / PART;
        let lane = index % PART;
        table[mask][lane] = (mask >> lane & 1) as i32 - 1;
        index += 1;
    }
    table
};

#[inline(always)]
fn widen(bits: i32) -> u64 {
    i64::from(bits).cast_unsigned()
}

macro_rules! number_lane {
    ($Number:ty, $rows:ident, $widen:expr, $from_bits:expr, $to_bits:expr) => {
        impl Lane for $Number {
            #[inline(always)]
            fn read(registers: &Registers, row: Row, part: usize) -> [Self; PART] {
                let stored = &registers.$rows[row.index as usize].0.as_chunks::<PART>().0[part];
                let mut values = [Self::default(); PART];
                for lane in 0..PART {
                    values[lane] = $from_bits(stored[lane]);
                }
                values
            }

            #[inline(always)]
            fn write(
                registers: &mut Registers,
                row: Row,
                part: usize,
                active: Mask,
                values: [Self; PART],
            ) {
                let row = &mut registers.$rows[row.index as usize].0;
                let stored = &mut row.as_chunks_mut::<PART>().0[part];
                let keep = &INACTIVE[active as usize % INACTIVE.len()];
                let mut blended = *stored;
                for lane in 0..PART {
                    let new = $to_bits(values[lane]);
                    let keep = $widen(keep[lane]);
                    blended[lane] = (blended[lane] & keep) | (new & !keep);
                }
                *stored = blended;
            }
        }
    };
}

number_lane!(u32, narrow, i32::cast_unsigned, u32::from, u32::from);
number_lane!(i32, narrow, i32::cast_unsigned, u32::cast_signed, i32::cast_unsigned);
number_lane!(f32, narrow, i32::cast_unsigned, f32::from_bits, f32::to_bits);
number_lane!(u64, wide, widen, u64::from, u64::from);
number_lane!(i64, wide, widen, u64::cast_signed, i64::cast_unsigned);
number_lane!(f64, wide, widen, f64::from_bits, f64::to_bits);

impl Lane for bool {
    #[inline(always)]
    fn read(registers: &Registers, row: Row, part: usize) -> [Self; PART] {
        let flags = registers.flags[row.index as usize] >> (PART * part);
        let unset = &INACTIVE[flags as usize % INACTIVE.len()];
        let mut values = [false; PART];
        for lane in 0..PART {
            values[lane] = unset[lane] >= 0;
        }
        values
    }

    #[inline(always)]
    fn write(registers: &mut Registers, row: Row, part: usize, active: Mask, values: [Self; PART]) {
        let mut bytes = [0; PART];
        for lane in 0..PART {
            bytes[lane] = u8::from(values[lane]);
        }
        // The product gathers the lowest bit of each byte in its highest byte.
        let flags = (u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56) as Mask;
        registers.set_flags(row, active << (PART * part), flags << (PART * part));
    }
}

/// Stands for an operand that an operation does not have.
impl Lane for () {
    #[inline(always)]
    fn read(_: &Registers, _: Row, _: usize) -> [Self; PART] {
        [(); PART]
    }

    fn write(_: &mut Registers, _: Row, _: usize, _: Mask, _: [Self; PART]) {}
}
