//! Compiles code for each kind of vector instructions, and picks the best that the processor has.
//!
//! Only what is inlined into the closure that is compiled gets those instructions.

use super::registers::Mask;

/// Vector instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Vectors(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Those that every processor of the target has.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// A closure that changes a `T`.
pub(super) type Compiled<T> = Box<dyn Fn(&mut T) + Send + Sync>;

impl Vectors {
    /// Each kind that this processor has, with the best last.
    pub(super) fn available() -> impl Iterator<Item = Self> {
        let kinds = [
            (Kind::Baseline, true),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512, x86::has_avx512()),
        ];
        kinds.into_iter().filter_map(|(kind, is_available)| is_available.then_some(Self(kind)))
    }

    pub(super) fn best() -> Self {
        Self::available().last().unwrap_or(Self(Kind::Baseline))
    }

    /// Compiles `body` for these instructions. It should be marked `#[inline(always)]`.
    pub(super) fn compile<T>(self, body: impl Fn(&mut T) + Send + Sync + 'static) -> Compiled<T> {
        match self.0 {
            Kind::Baseline => Box::new(body),
            // SAFETY: only `available` gives this kind, and only if the processor has it.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => unsafe { x86::with_avx2(body) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => unsafe { x86::with_avx512(body) },
        }
    }
}

/// The highest bit of each byte, from the first.
#[inline(always)]
pub(super) fn highest_bits(bytes: [u8; 16]) -> Mask {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has SSE2, and the load needs no alignment.
    unsafe {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
        _mm_movemask_epi8(_mm_loadu_si128(bytes.as_ptr().cast())).cast_unsigned()
    }
    #[cfg(not(target_arch = "x86_64"))]
    bytes.into_iter().rev().fold(0, |bits, byte| bits << 1 | Mask::from(byte >> 7))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::Compiled;

    pub(super) fn has_avx2() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }

    pub(super) fn has_avx512() -> bool {
        has_avx2()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
    }

    // A closure has the features of the function that it is written in.

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn with_avx2<T>(body: impl Fn(&mut T) + Send + Sync + 'static) -> Compiled<T> {
        Box::new(move |target| body(target))
    }

    #[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
    pub(super) fn with_avx512<T>(body: impl Fn(&mut T) + Send + Sync + 'static) -> Compiled<T> {
        Box::new(move |target| body(target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::registers::{LANES, Lane, Registers, Row, Width};

    const MASKS: [Mask; 6] = [1, 0x5A, 0x100, 1 << 31, 0xB5A5_5A76, Mask::MAX];

    /// Runs `operation` with each kind of vectors, and compares each lane with `model`.
    fn check<A: Lane, B: Lane, C: Lane, D: Lane>(
        widths: [Width; 4],
        operation: impl Fn(A, B, C) -> D + Copy + Send + Sync + 'static,
        model: impl Fn([u64; 3]) -> u64,
    ) {
        let rows @ [d, a, b, c] =
            std::array::from_fn(|index| Row { width: widths[index], index: index as u32 });
        for vectors in Vectors::available() {
            let compute = vectors.compile(
                #[inline(always)]
                move |registers: &mut Registers| registers.compute(rows, operation),
            );
            let mut registers = Registers::new([4; 3]);
            let mut bits = 1_u64;
            for mask in MASKS {
                for row in rows {
                    for lane in 0..LANES {
                        bits = bits.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
                        registers.set(row, lane, bits);
                    }
                }
                let expected: [u64; LANES] = std::array::from_fn(|lane| match mask >> lane & 1 {
                    1 => model([a, b, c].map(|row| registers.get(row, lane))),
                    _ => registers.get(d, lane),
                });
                registers.activate(mask);
                compute(&mut registers);
                let actual = std::array::from_fn(|lane| registers.get(d, lane));
                assert_eq!(expected, actual, "{vectors:?} under {mask:x}");
            }
        }
    }

    #[test]
    fn each_kind_sets_just_the_active_lanes() {
        use Width::{Flag, Narrow, Wide};
        check([Narrow; 4], |a: u32, b: u32, ()| a ^ b, |[a, b, _]| a ^ b);
        check([Flag, Wide, Wide, Wide], |a: u64, b: u64, ()| a < b, |[a, b, _]| (a < b).into());
        check(
            [Wide, Wide, Wide, Flag],
            |a: u64, b: u64, c: bool| if c { a } else { b },
            |[a, b, c]| if c == 1 { a } else { b },
        );
    }
}
