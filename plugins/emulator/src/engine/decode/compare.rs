//! Comparing and selecting.

use std::num::FpCategory;

use super::Decoder;
use super::statement::{Result, Statement, refuse};
use crate::engine::parse::syntax::Operand;
use crate::engine::registers::{Row, Width};
use crate::engine::types::{Kind, Type};

/// The tests that all comparisons are made of. Each is false for a NaN.
#[derive(Clone, Copy)]
enum Test {
    Equal,
    Less,
    Greater,
    LessOrEqual,
    GreaterOrEqual,
    LessOrGreater,
    Ordered,
}

/// Each comparison of floats, as a test and whether it is negated.
const OF_FLOATS: [(&str, (Test, bool)); 14] = [
    ("eq", (Test::Equal, false)),
    ("ne", (Test::LessOrGreater, false)),
    ("lt", (Test::Less, false)),
    ("le", (Test::LessOrEqual, false)),
    ("gt", (Test::Greater, false)),
    ("ge", (Test::GreaterOrEqual, false)),
    ("equ", (Test::LessOrGreater, true)),
    ("neu", (Test::Equal, true)),
    ("ltu", (Test::GreaterOrEqual, true)),
    ("leu", (Test::Greater, true)),
    ("gtu", (Test::LessOrEqual, true)),
    ("geu", (Test::Less, true)),
    ("num", (Test::Ordered, false)),
    ("nan", (Test::Ordered, true)),
];

/// The same for integers. The last four are only for those without a sign.
const OF_INTEGERS: [(&str, (Test, bool)); 10] = [
    ("eq", (Test::Equal, false)),
    ("ne", (Test::Equal, true)),
    ("lt", (Test::Less, false)),
    ("le", (Test::Greater, true)),
    ("gt", (Test::Greater, false)),
    ("ge", (Test::Less, true)),
    ("lo", (Test::Less, false)),
    ("ls", (Test::Greater, true)),
    ("hi", (Test::Greater, false)),
    ("hs", (Test::Less, true)),
];

/// The tests of `testp`, each with the classes that pass it.
const CLASSES: [(&str, &[FpCategory]); 6] = {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    [
        ("finite", &[Zero, Subnormal, Normal]),
        ("infinite", &[Infinite]),
        ("number", &[Zero, Subnormal, Normal, Infinite]),
        ("notanumber", &[Nan]),
        ("normal", &[Zero, Normal]),
        ("subnormal", &[Subnormal]),
    ]
};

impl Decoder<'_> {
    pub(super) fn compare(&mut self, s: &mut Statement<'_>) -> Result {
        let result =
            if s.opcode == "set" { s.type_that(|ty| ty.bits == 32)? } else { Type::PREDICATE };
        let ty = s.value_type()?;
        let operator = s.take_any(&["and", "or", "xor"]);
        let (target, a, b, c) = match (s.operands, operator) {
            ([target, a, b], None) => (target, a, b, None),
            ([target, a, b, c], Some(_)) => (target, a, b, Some(self.source(c, Type::PREDICATE)?)),
            _ => refuse!("its operands have a form that is not supported"),
        };
        let flushes = ty == Type::F32 && s.take("ftz");
        let a = self.source(a, ty)?;
        let b = self.source(b, ty)?;
        let [a, b] = [a, b].map(|row| self.flushed_if(flushes, row));
        let test = s.require(match ty.kind {
            Kind::Float => &OF_FLOATS,
            Kind::Signed => &OF_INTEGERS[..6],
            _ => &OF_INTEGERS,
        })?;
        if result == Type::PREDICATE && c.is_none() && !matches!(target, Operand::Pair(_)) {
            let target = self.target(target, result)?;
            self.emit_test([target, a, b], ty, test);
            return Ok(());
        }

        let [holds, fails] = [(); 2].map(|()| self.rows.temporary(Width::Flag));
        self.emit_test([holds, a, b], ty, test);
        self.on_flags([fails, holds, holds], |holds, _| !holds);
        if let Some((operator, c)) = operator.zip(c) {
            self.combine(operator, [holds, holds, c], Type::PREDICATE);
            self.combine(operator, [fails, fails, c], Type::PREDICATE);
        }
        let [first, second] = self.target_and_flag(target, result)?;
        if result == Type::PREDICATE {
            let mut results = [(first, holds), (second, fails)];
            // A result that is also the guard must be written last.
            let guard = self.guard.map(|guard| guard.flag);
            results.sort_by_key(|&(target, _)| Some(target.index) == guard);
            for (target, flag) in results {
                self.assign(target, flag, false);
            }
        } else {
            let truth = if result.is_float() { 1.0_f32.to_bits() } else { u32::MAX };
            self.unary([first, holds], move |holds: bool| if holds { truth } else { 0 });
        }
        Ok(())
    }

    fn emit_test(&mut self, [d, a, b]: [Row; 3], ty: Type, (test, is_negated): (Test, bool)) {
        let is_swapped = matches!(test, Test::Greater | Test::GreaterOrEqual);
        let rows = if is_swapped { [d, b, a] } else { [d, a, b] };
        if !ty.is_float() {
            return match test {
                Test::Equal => {
                    with_bits!(ty, T => self.test(rows, is_negated, |a: T, b: T| a == b))
                }
                _ => with_integer!(ty, T => self.test(rows, is_negated, |a: T, b: T| a < b)),
            };
        }
        with_float!(ty, T => match test {
            Test::Equal => self.test(rows, is_negated, |a: T, b: T| a == b),
            Test::Less | Test::Greater => self.test(rows, is_negated, |a: T, b: T| a < b),
            Test::LessOrEqual | Test::GreaterOrEqual => self.test(rows, is_negated, |a: T, b: T| a <= b),
            Test::LessOrGreater => self.test(rows, is_negated, |a: T, b: T| (a < b) | (a > b)),
            Test::Ordered => self.test(rows, is_negated, |a: T, b: T| !a.is_nan() & !b.is_nan()),
        });
    }

    pub(super) fn select(&mut self, s: &mut Statement<'_>) -> Result {
        let ty = s.value_type()?;
        let mut rows;
        if s.opcode == "selp" {
            rows = self.typed(s, [ty, ty, ty, Type::PREDICATE])?;
        } else {
            let of_test = s.type_that(|ty| ty == Type::S32 || ty == Type::F32)?;
            rows = self.typed(s, [ty, ty, ty, of_test])?;
            let tested = self.flushed_if(of_test.is_float() && s.take("ftz"), rows[3]);
            let zero = self.rows.constant(Width::Narrow, 0);
            let test =
                if of_test.is_float() { (Test::GreaterOrEqual, false) } else { (Test::Less, true) };
            rows[3] = self.rows.temporary(Width::Flag);
            self.emit_test([rows[3], tested, zero], of_test, test);
        }
        with_bits!(ty, T => self.ternary(rows, |a: T, b: T, c: bool| std::hint::select_unpredictable(c, a, b)));
        Ok(())
    }

    pub(super) fn classify(&mut self, s: &mut Statement<'_>) -> Result {
        let classes = s.require(&CLASSES)?;
        let ty = s.type_that(Type::is_float)?;
        let [d, a] = self.typed(s, [Type::PREDICATE, ty])?;
        self.by_lane(d, [a], move |[a]| {
            let class = with_float!(ty, T => (ty.float(a) as T).classify());
            classes.contains(&class).into()
        });
        Ok(())
    }
}
