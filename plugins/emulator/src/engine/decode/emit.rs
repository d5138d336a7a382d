//! Adds operations to the kernel.

use super::Decoder;
use crate::engine::program::{Action, Op};
use crate::engine::registers::{Lane, Mask, Registers, Row, Width, lanes};
use crate::engine::vectors::Vectors;

/// What the closures of operations must be.
pub(super) trait Pure: Copy + Send + Sync + 'static {}
impl<T: Copy + Send + Sync + 'static> Pure for T {}

impl Decoder<'_> {
    pub(super) fn emit(&mut self, action: Action) {
        self.kernel.ops.push(Op { guard: self.guard, action });
        self.kernel.lines.push(self.line);
    }

    /// Sets the first row from the other three, for many lanes at once. `operation` is given the
    /// values of inactive lanes too, and must not panic on any.
    pub(super) fn ternary<A: Lane, B: Lane, C: Lane, D: Lane>(
        &mut self,
        rows: [Row; 4],
        operation: impl Fn(A, B, C) -> D + Pure,
    ) {
        self.emit(Action::Compute(Vectors::best().compile(
            #[inline(always)]
            move |registers: &mut Registers| registers.compute(rows, operation),
        )));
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
        self.emit(Action::Compute(Box::new(move |registers| {
            for lane in lanes(registers.active()) {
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
        self.emit(Action::Compute(Box::new(move |registers| {
            let flags = &registers.flags;
            let values = operation(flags[a.index as usize], flags[b.index as usize]);
            registers.set_flags(d, registers.active(), values);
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
