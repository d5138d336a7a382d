//! Adds operations to the kernel.

use super::Decoder;
use crate::engine::program::{Action, Compute, Op};
use crate::engine::registers::{Lane, Mask, Row, Width, lanes};

/// What the closures of operations must be.
pub(super) trait Pure: Copy + Send + Sync + 'static {}
impl<T: Copy + Send + Sync + 'static> Pure for T {}

/// Compiles `operation` for the best vectors that this processor has.
fn vectorised<A: Lane, B: Lane, C: Lane, D: Lane>(
    rows: [Row; 4],
    operation: impl Fn(A, B, C) -> D + Pure,
) -> Compute {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        // SAFETY: the processor has both features.
        return unsafe { with_avx2(rows, operation) };
    }
    Box::new(move |registers, mask| registers.compute(rows, mask, operation))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn with_avx2<A: Lane, B: Lane, C: Lane, D: Lane>(
    rows: [Row; 4],
    operation: impl Fn(A, B, C) -> D + Pure,
) -> Compute {
    Box::new(move |registers, mask| registers.compute(rows, mask, operation))
}

impl Decoder<'_> {
    pub(super) fn emit(&mut self, action: Action) {
        let (predicate, negation) = self.guard;
        self.kernel.ops.push(Op { guard: predicate.index, negation, action });
        self.kernel.lines.push(self.line);
    }

    /// Sets the first row from the other three, for many lanes at once. `operation` is given the
    /// values of inactive lanes too, and must not panic on any.
    pub(super) fn ternary<A: Lane, B: Lane, C: Lane, D: Lane>(
        &mut self,
        rows: [Row; 4],
        operation: impl Fn(A, B, C) -> D + Pure,
    ) {
        self.emit(Action::Compute(vectorised(rows, operation)));
    }

    pub(super) fn binary<A: Lane, B: Lane, D: Lane>(
        &mut self,
        [d, a, b]: [Row; 3],
        operation: impl Fn(A, B) -> D + Pure,
    ) {
        self.ternary([d, a, b, d], move |a, b, ()| operation(a, b));
    }

    pub(super) fn unary<A: Lane, D: Lane>(
        &mut self,
        [d, a]: [Row; 2],
        operation: impl Fn(A) -> D + Pure,
    ) {
        self.ternary([d, a, d, d], move |a, (), ()| operation(a));
    }

    /// Sets `target` from the bits of `sources`, one lane at a time. It is for rare operations.
    pub(super) fn by_lane<const N: usize>(
        &mut self,
        target: Row,
        sources: [Row; N],
        operation: impl Fn([u64; N]) -> u64 + Pure,
    ) {
        self.by_lane_through(target, sources, Box::new(operation));
    }

    /// The closure is boxed so that the loop is compiled only once for each number of sources.
    fn by_lane_through<const N: usize>(
        &mut self,
        target: Row,
        sources: [Row; N],
        operation: Box<dyn Fn([u64; N]) -> u64 + Send + Sync>,
    ) {
        self.emit(Action::Compute(Box::new(move |registers, mask| {
            for lane in lanes(mask) {
                let values = sources.map(|row| registers.get(row, lane));
                registers.set(target, lane, operation(values));
            }
        })));
    }

    /// Sets one predicate from two, for all lanes at once.
    pub(super) fn on_flags(
        &mut self,
        [d, a, b]: [Row; 3],
        operation: impl Fn(Mask, Mask) -> Mask + Pure,
    ) {
        self.emit(Action::Compute(Box::new(move |registers, mask| {
            let flags = &registers.flags;
            let values = operation(flags[a.index as usize], flags[b.index as usize]);
            registers.set_flags(d, mask, values);
        })));
    }

    /// Copies `source` to `target`. If that is wider, the value is extended as `is_signed` says.
    pub(super) fn assign(&mut self, target: Row, source: Row, is_signed: bool) {
        let rows = [target, source];
        match (target.width, source.width) {
            (Width::Narrow, Width::Narrow) => self.unary(rows, |a: u32| a),
            (Width::Wide, Width::Wide) => self.unary(rows, |a: u64| a),
            (Width::Narrow, Width::Wide) => self.unary(rows, |a: u64| a as u32),
            (Width::Wide, Width::Narrow) if is_signed => self.unary(rows, |a: i32| i64::from(a)),
            (Width::Wide, Width::Narrow) => self.unary(rows, |a: u32| u64::from(a)),
            (Width::Flag, Width::Flag) => self.on_flags([target, source, source], |a, _| a),
            (Width::Flag, _) | (_, Width::Flag) => self.by_lane(target, [source], |[a]| a),
        }
    }

    /// Sets the first row, a predicate, to whether the other two pass `test` or, if it is negated,
    /// fail it.
    pub(super) fn test<T: Lane>(
        &mut self,
        rows: [Row; 3],
        is_negated: bool,
        test: impl Fn(T, T) -> bool + Pure,
    ) {
        self.binary(rows, move |a, b| test(a, b) != is_negated);
    }
}
