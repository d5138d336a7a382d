//! The arithmetic of floats.

use super::Decoder;
use super::statement::{Result, Statement, refuse};
use crate::engine::math::approximate;
use crate::engine::math::directed::Direction;
use crate::engine::registers::{Row, Width};
use crate::engine::types::Type;

/// With no direction, a result goes to the nearest float.
pub(super) const ROUNDINGS: [(&str, Option<Direction>); 4] = [
    ("rn", None),
    ("rz", Some(Direction::Zero)),
    ("rm", Some(Direction::Down)),
    ("rp", Some(Direction::Up)),
];

/// A float whose NaNs are those of a GPU.
trait Float: Copy {
    /// Processors differ in which NaN they give. A GPU has one for `f32`.
    fn settled(self) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn settled(self) -> Self {
        if self.is_nan() { Self::from_bits(0x7FFF_FFFF) } else { self }
    }
}

impl Float for f64 {
    #[inline(always)]
    fn settled(self) -> Self {
        if self.is_nan() { Self::from_bits(0xFFF8 << 48) } else { self }
    }
}

/// `value` or, if it is subnormal, the zero with its sign.
#[inline(always)]
pub(super) fn flushed(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0.0_f32.copysign(value) } else { value }
}

/// `div.approx` multiplies by a reciprocal, which vanishes if it is subnormal.
#[inline(always)]
fn fast_quotient(a: f32, b: f32) -> f32 {
    if b.abs() > f32::MIN_POSITIVE.recip() { a * 0.0_f32.copysign(b) } else { a / b }
}

/// What is done to a float before and after an operation.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    /// Whether a subnormal becomes zero.
    pub(super) flushes: bool,
    /// Whether the result is clamped to between 0 and 1.
    pub(super) saturates: bool,
}

impl Decoder<'_> {
    pub(super) fn float(&mut self, s: &mut Statement<'_>) -> Result {
        let ty = s.type_that(Type::is_float)?;
        let may_saturate =
            ty == Type::F32 && ["add", "sub", "mul", "mad", "fma"].contains(&s.opcode);
        let may_flush = ty == Type::F32 || ["rcp", "rsqrt"].contains(&s.opcode);
        let finish = Finish {
            flushes: may_flush && s.take("ftz"),
            saturates: may_saturate && s.take("sat"),
        };
        let [target, sources @ ..] = match s.opcode {
            "fma" | "mad" => self.alike(s, ty)?,
            "add" | "sub" | "mul" | "div" | "min" | "max" | "copysign" => {
                self.alike(s, ty).map(|[d, a, b]| [d, a, b, b])?
            }
            _ => self.alike(s, ty).map(|[d, a]| [d, a, a, a])?,
        };
        let mut rows = [self.unfinished(target, finish); 4];
        for (row, source) in rows[1..s.operands.len()].iter_mut().zip(sources) {
            *row = self.flushed_if(finish.flushes, source);
        }
        match s.opcode {
            "abs" | "neg" | "copysign" | "min" | "max" => self.exact_float(s, ty, rows),
            "rsqrt" | "sin" | "cos" | "ex2" | "lg2" | "tanh" => {
                self.approximate_float(s, ty, rows)?
            }
            _ => self.rounded_float(s, ty, rows)?,
        }
        self.finish_float(target, rows[0], finish);
        Ok(())
    }

    /// The row for a result that is yet to get its `finish`.
    pub(super) fn unfinished(&mut self, target: Row, finish: Finish) -> Row {
        if finish.flushes || finish.saturates { self.rows.temporary(target.width) } else { target }
    }

    pub(super) fn flushed_if(&mut self, flushes: bool, row: Row) -> Row {
        if !flushes {
            return row;
        }
        let result = self.rows.temporary(row.width);
        if row.width == Width::Narrow {
            self.unary([result, row], flushed);
        } else {
            self.unary(
                [result, row],
                |a: f64| if a.is_subnormal() { 0.0_f64.copysign(a) } else { a },
            );
        }
        result
    }

    /// Gives `target` the [`unfinished`](Self::unfinished) result.
    pub(super) fn finish_float(&mut self, target: Row, result: Row, finish: Finish) {
        let result = self.flushed_if(finish.flushes, result);
        let ty = if target.width == Width::Wide { Type::F64 } else { Type::F32 };
        if finish.saturates {
            with_float!(ty, T => self.unary([target, result], |a: T| if a > 0.0 { a.min(1.0) } else { 0.0 }));
        } else if result != target {
            self.assign(target, result, false);
        }
    }

    fn exact_float(&mut self, s: &mut Statement<'_>, ty: Type, [d, a, b, _]: [Row; 4]) {
        match s.opcode {
            "abs" => with_float!(ty, T => self.unary([d, a], T::abs)),
            "neg" => with_float!(ty, T => self.unary([d, a], |a: T| -a)),
            "copysign" => with_float!(ty, T => self.binary([d, b, a], T::copysign)),
            opcode => {
                let wants_greater = opcode == "max";
                let nan_wins = ty == Type::F32 && s.take("NaN");
                with_float!(ty, T => self.binary([d, a, b], move |a: T, b: T| {
                    // Of the two zeros, the negative one is the lesser.
                    let is_b_greater = (b > a) | ((b == a) & b.is_sign_positive());
                    let by_order = if is_b_greater == wants_greater { b } else { a };
                    let if_a_is_nan = if nan_wins { a } else { b };
                    let if_b_is_nan = if nan_wins { b } else { a };
                    let chosen = if b.is_nan() { if_b_is_nan } else { by_order };
                    (if a.is_nan() { if_a_is_nan } else { chosen }).settled()
                }));
            }
        }
    }

    fn approximate_float(
        &mut self,
        s: &mut Statement<'_>,
        ty: Type,
        [d, a, ..]: [Row; 4],
    ) -> Result {
        s.require(&[("approx", ())])?;
        let function: fn(f64) -> f64 = match s.opcode {
            "rsqrt" => |a| 1.0 / a.sqrt(),
            _ if ty != Type::F32 => refuse!("its type is not supported"),
            "sin" => approximate::sin,
            "cos" => approximate::cos,
            "ex2" => approximate::exp2,
            "lg2" => approximate::log2,
            _ => approximate::tanh,
        };
        self.by_lane(d, [a], move |[a]| settled(ty, ty.nearest(function(ty.float(a)))));
        Ok(())
    }

    fn rounded_float(&mut self, s: &mut Statement<'_>, ty: Type, rows: [Row; 4]) -> Result {
        let [d, mut a, mut b, c] = rows;
        if s.opcode == "div" && ty == Type::F32 && s.take("approx") {
            self.binary([d, a, b], |a: f32, b: f32| fast_quotient(a, b).settled());
            return Ok(());
        }
        // The nearest float is within the error that these two allow.
        let is_approximate =
            ["div", "rcp", "sqrt"].contains(&s.opcode) && s.take_any(&["approx", "full"]).is_some();
        let direction = if is_approximate { None } else { s.choose(&ROUNDINGS).flatten() };
        if s.opcode == "rcp" {
            b = a;
            a = self.rows.constant(d.width, ty.nearest(1.0));
        }
        if let Some(direction) = direction {
            let operation: fn(Direction, Type, [f64; 3]) -> u64 = match s.opcode {
                "add" => |direction, ty, [a, b, _]| direction.fused(ty, a, 1.0, Some(b)),
                "sub" => |direction, ty, [a, b, _]| direction.fused(ty, a, 1.0, Some(-b)),
                "mul" => |direction, ty, [a, b, _]| direction.fused(ty, a, b, None),
                "div" | "rcp" => |direction, ty, [a, b, _]| direction.quotient(ty, a, b),
                "sqrt" => |direction, ty, [a, ..]| direction.root(ty, a),
                _ => |direction, ty, [a, b, c]| direction.fused(ty, a, b, Some(c)),
            };
            self.by_lane(d, [a, b, c], move |bits| {
                settled(ty, operation(direction, ty, bits.map(|bits| ty.float(bits))))
            });
            return Ok(());
        }
        with_float!(ty, T => match s.opcode {
            "add" => self.binary([d, a, b], |a: T, b: T| (a + b).settled()),
            "sub" => self.binary([d, a, b], |a: T, b: T| (a - b).settled()),
            "mul" => self.binary([d, a, b], |a: T, b: T| (a * b).settled()),
            "div" | "rcp" => self.binary([d, a, b], |a: T, b: T| (a / b).settled()),
            "sqrt" => self.unary([d, a], |a: T| a.sqrt().settled()),
            _ => self.ternary(rows, |a: T, b: T, c: T| a.mul_add(b, c).settled()),
        });
        Ok(())
    }
}

/// The bits of a float of type `ty`, with any NaN as a GPU's.
pub(super) fn settled(ty: Type, bits: u64) -> u64 {
    match ty {
        Type::F32 => f32::from_bits(bits as u32).settled().to_bits().into(),
        _ => f64::from_bits(bits).settled().to_bits(),
    }
}
