//! Moving values, and converting them and addresses.

use super::Decoder;
use super::float::{Finish, ROUNDINGS, settled};
use super::operands::width_of;
use super::statement::{Result, Statement, refuse};
use crate::engine::memory::{FIRST_ALLOCATION, LOCAL_BASE, PARAMETER_BASE, SHARED_BASE};
use crate::engine::parse::syntax::{Operand, Space};
use crate::engine::registers::{Row, Width};
use crate::engine::types::{Kind, Type};

type ToWhole = fn(f64) -> f64;

const TO_WHOLE_NUMBERS: [(&str, ToWhole); 4] =
    [("rni", f64::round_ties_even), ("rzi", f64::trunc), ("rmi", f64::floor), ("rpi", f64::ceil)];

/// The type of each of `count` equal parts of `whole`.
fn part_of(whole: Type, count: usize) -> Result<Type> {
    if !matches!(count, 2 | 4) || whole.bits < 8 * count as u32 {
        refuse!("its type cannot be split into {count}");
    }
    Ok(Type { kind: Kind::Bits, bits: whole.bits / count as u32 })
}

impl Decoder<'_> {
    pub(super) fn mov(&mut self, s: &mut Statement<'_>) -> Result {
        let ty = s.type_that(|_| true)?;
        match s.exactly()? {
            [Operand::Vector(parts), whole] => self.unpack(parts, whole, ty),
            [whole, Operand::Vector(parts)] => self.pack(whole, parts, ty),
            [target, source] => {
                let source = self.stored_source(source, ty)?;
                let target = self.target(target, ty)?;
                self.assign(target, source, false);
                Ok(())
            }
        }
    }

    fn unpack(&mut self, parts: &[Operand], whole: &Operand, ty: Type) -> Result {
        let of_part = part_of(ty, parts.len())?;
        let whole = self.source(whole, ty)?;
        for (index, part) in parts.iter().enumerate() {
            let rows = [self.target(part, of_part)?, whole];
            let shift = index as u32 * of_part.bits;
            if ty.bits == 64 {
                self.unary(rows, move |whole: u64| (whole >> shift) as u32);
            } else {
                self.unary(rows, move |whole: u32| whole >> shift);
            }
        }
        Ok(())
    }

    fn pack(&mut self, whole: &Operand, parts: &[Operand], ty: Type) -> Result {
        let of_part = part_of(ty, parts.len())?;
        let mut rows = [self.rows.constant(Width::Narrow, 0); 4];
        for (row, part) in rows.iter_mut().zip(parts) {
            *row = self.source(part, of_part)?;
        }
        let whole = self.target(whole, ty)?;
        if of_part.bits == 32 {
            self.binary([whole, rows[0], rows[1]], |low: u32, high: u32| {
                u64::from(high) << 32 | u64::from(low)
            });
        } else {
            self.by_lane(whole, rows, move |parts| {
                parts.into_iter().rev().fold(0, |whole, part| whole << of_part.bits | part)
            });
        }
        Ok(())
    }

    pub(super) fn convert(&mut self, s: &mut Statement<'_>) -> Result {
        let to = s.value_type()?;
        let from = s.value_type()?;
        let [target, source] = s.exactly()?;
        let source = self.source(source, from)?;
        let has_single = to == Type::F32 || from == Type::F32;
        let finish = Finish { flushes: has_single && s.take("ftz"), saturates: s.take("sat") };
        let source = self.flushed_if(finish.flushes && from == Type::F32, source);
        if to.is_float() {
            let finish = Finish { flushes: finish.flushes && to == Type::F32, ..finish };
            let target = self.target(target, to)?;
            let result = self.unfinished(target, finish);
            if from.is_float() {
                self.float_to_float(s, [result, source], to, from);
            } else {
                self.integer_to_float(s, [result, source], to, from)?;
            }
            self.finish_float(target, result, finish);
            return Ok(());
        }

        let target = self.target_of_at_least(target, to)?;
        if from.is_float() {
            let to_whole = s.require(&TO_WHOLE_NUMBERS)?;
            let has_64_bits = to.bits == 64 || from.bits == 64;
            let of_nan = if has_64_bits { to.extend(1 << (to.bits - 1)) } else { 0 };
            self.by_lane(target, [source], move |[bits]| {
                let whole = to_whole(from.float(bits));
                if whole.is_nan() { of_nan } else { to.saturate(whole as i128) }
            });
        } else if finish.saturates {
            self.by_lane(target, [source], move |[bits]| to.saturate(from.integer(bits)));
        } else {
            self.integer_to_integer([target, source], to, from);
        }
        Ok(())
    }

    fn integer_to_integer(&mut self, [target, mut source]: [Row; 2], to: Type, from: Type) {
        if to.bits == 64 {
            return self.assign(target, source, from.is_signed());
        }
        let is_cut_by_target = to.bits == 32 && target.width == Width::Narrow;
        if source.width == Width::Wide && !is_cut_by_target {
            let narrow = self.rows.temporary(Width::Narrow);
            self.assign(narrow, source, false);
            source = narrow;
        }
        let extended = self.extended(source, to);
        self.assign(target, extended, to.is_signed());
    }

    fn integer_to_float(
        &mut self,
        s: &mut Statement<'_>,
        rows: [Row; 2],
        to: Type,
        from: Type,
    ) -> Result {
        match s.require(&ROUNDINGS)? {
            None => with_float!(to, F => with_integer!(from, T => self.unary(rows, |a: T| a as F))),
            Some(direction) => {
                self.by_lane(rows[0], [rows[1]], move |[a]| {
                    direction.of_integer(to, from.integer(a))
                });
            }
        }
        Ok(())
    }

    fn float_to_float(
        &mut self,
        s: &mut Statement<'_>,
        rows @ [d, a]: [Row; 2],
        to: Type,
        from: Type,
    ) {
        if to == from {
            let to_whole = s.choose(&TO_WHOLE_NUMBERS).unwrap_or(|same| same);
            self.by_lane(d, [a], move |[a]| settled(to, to.nearest(to_whole(to.float(a)))));
        } else if to == Type::F64 {
            self.unary(rows, |a: f32| f64::from(a));
        } else if let Some(direction) = s.choose(&ROUNDINGS).flatten() {
            self.by_lane(d, [a], move |[a]| direction.fused(to, from.float(a), 1.0, None));
        } else {
            self.unary(rows, |a: f64| a as f32);
        }
    }

    pub(super) fn convert_address(&mut self, s: &mut Statement<'_>) -> Result {
        let Some(space) = s.space() else { refuse!("it names no space") };
        if s.opcode == "isspacep" {
            let [d, a] = self.typed(s, [Type::PREDICATE, Type::U64])?;
            let (addresses, is_within) = match space {
                Space::Shared => (SHARED_BASE..LOCAL_BASE, true),
                Space::Local => (LOCAL_BASE..PARAMETER_BASE, true),
                Space::Global => (SHARED_BASE..FIRST_ALLOCATION, false),
                _ => refuse!("that space is not supported"),
            };
            let (start, end) = (addresses.start, addresses.end);
            self.by_lane(d, [a], move |[a]| ((start..end).contains(&a) == is_within).into());
            return Ok(());
        }
        let is_from_generic = s.take("to");
        let ty = s.type_that(|ty| ty == Type::U64)?;
        let [d, a] = self.alike(s, ty)?;
        // Other addresses are the same as generic ones.
        let base = match space {
            Space::Shared => SHARED_BASE,
            Space::Local => LOCAL_BASE,
            _ => 0,
        };
        let change = if is_from_generic { base.wrapping_neg() } else { base };
        let change = self.rows.constant(width_of(ty), change);
        self.add([d, a, change], ty);
        Ok(())
    }
}
