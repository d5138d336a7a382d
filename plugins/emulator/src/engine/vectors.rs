//! Compiles code for each kind of vector instructions, and picks the best that the processor has.
//!
//! Only what is inlined into a closure gets those instructions.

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
    #[expect(clippy::redundant_closure)]
    pub(super) fn with_avx2<T>(body: impl Fn(&mut T) + Send + Sync + 'static) -> Compiled<T> {
        Box::new(move |target| body(target))
    }

    #[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
    #[expect(clippy::redundant_closure)]
    pub(super) fn with_avx512<T>(body: impl Fn(&mut T) + Send + Sync + 'static) -> Compiled<T> {
        Box::new(move |target| body(target))
    }
}
