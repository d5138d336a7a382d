//! Loads, stores and atomic operations.

use super::Decoder;
use super::float::{flushed, settled};
use super::statement::{Result, Statement, refuse};
use crate::engine::memory::{LOCAL_BASE, SHARED_BASE};
use crate::engine::parse::syntax::{Operand, Space};
use crate::engine::program::{
    Access, AccessKind, Action, Direct, Input, Op, Reduction, Strength, Update,
};
use crate::engine::registers::{Row, Width};
use crate::engine::types::Type;

pub(super) const SCOPES: [&str; 3] = ["cta", "gpu", "sys"];
/// These only say how a GPU should use its caches.
const CACHE_HINTS: [&str; 16] = [
    "ca",
    "cg",
    "cs",
    "lu",
    "cv",
    "wb",
    "wt",
    "nc",
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::64B",
    "L2::128B",
    "L2::256B",
];

pub(super) fn ignore_prefetch(s: &mut Statement<'_>) -> Result {
    s.space();
    s.require(&[("L1", ()), ("L2", ())])
}

/// Where an access goes.
pub(super) struct Place {
    pub(super) space: Option<Space>,
    pub(super) base: Row,
    pub(super) offset: u64,
}

impl Decoder<'_> {
    pub(super) fn load_or_store(&mut self, s: &mut Statement<'_>) -> Result {
        let ty = s.value_type()?;
        let space = s.space();
        let count = s.choose(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
        while s.take_any(&CACHE_HINTS).is_some() {}
        let is_store = s.opcode == "st";
        let ordering = s.take_any(&[
            "weak",
            "volatile",
            "relaxed",
            if is_store { "release" } else { "acquire" },
        ]);
        s.take_any(&SCOPES);
        let strength = match ordering {
            None | Some("weak") => Strength::Plain,
            Some("volatile") => Strength::Volatile,
            Some(_) => Strength::Atomic,
        };
        let [first, second] = s.exactly()?;
        let (address, values) = if is_store { (first, second) } else { (second, first) };
        let values = match values {
            Operand::Vector(values) => values,
            single => std::slice::from_ref(single),
        };
        if values.len() != count {
            refuse!("it has {} values in place of {count}", values.len());
        }

        let mut rows = Vec::with_capacity(count);
        for value in values {
            rows.push(match is_store {
                true => self.stored_source(value, ty)?,
                false => self.target_of_at_least(value, ty)?,
            });
        }
        if !is_store && let Some(offset) = self.offset_among_parameters(address, ty.bytes() * count)
        {
            self.load_parameters(&rows, offset, ty);
            return Ok(());
        }
        let place = self.place_of(address, space)?;
        if ordering == Some("release") {
            self.emit(Action::Fence);
        }
        let kind = if is_store { AccessKind::Store } else { AccessKind::Load };
        self.emit_access(kind, place, ty, rows, strength);
        Ok(())
    }

    pub(super) fn emit_access(
        &mut self,
        kind: AccessKind,
        place: Place,
        ty: Type,
        values: Vec<Row>,
        strength: Strength,
    ) {
        let Place { space, base, offset } = place;
        // Shared and local addresses wrap at 32 bits.
        let (space_start, address_bits) = match space {
            Some(Space::Shared) => (SHARED_BASE, u32::MAX.into()),
            Some(Space::Local) => (LOCAL_BASE, u32::MAX.into()),
            _ => (0, u64::MAX),
        };
        let mut access = Access {
            kind,
            space,
            base,
            offset,
            space_start,
            address_bits,
            ty,
            values,
            strength,
            direct: None,
        };
        access.direct = self.direct_form_of(&access);
        self.pair_with_last_op(&access);
        self.emit(Action::Access(Box::new(access)));
    }

    /// Lets the last operation make `access` too, if they load two words that follow each other, as
    /// of a point's coordinates.
    fn pair_with_last_op(&mut self, access: &Access) {
        let Some(Op { guard: None, action: Action::Access(last) }) = self.kernel.ops.last_mut()
        else {
            return;
        };
        let follows = (last.space, last.base) == (access.space, access.base)
            && last.offset.wrapping_add(size_of::<u32>() as u64) == access.offset;
        let loads_word = |direct: &Direct| !direct.is_store && direct.value.width == Width::Narrow;
        if let (Some(first), Some(second)) = (&mut last.direct, &access.direct)
            && follows
            && self.guard.is_none()
            && loads_word(first)
            && loads_word(second)
        {
            first.next_word = Some(second.value.index);
        }
    }

    fn direct_form_of(&mut self, access: &Access) -> Option<Direct> {
        let &[value] = &access.values[..] else { return None };
        let is_whole_register =
            matches!((access.ty.bits, value.width), (32, Width::Narrow) | (64, Width::Wide));
        let may_be_global = access.base.width == Width::Wide && access.space_start == 0;
        if !is_whole_register || !may_be_global || access.strength != Strength::Plain {
            return None;
        }
        let index = self.kernel.direct_accesses;
        self.kernel.direct_accesses += 1;
        Some(Direct {
            index,
            is_store: access.writes(),
            base: access.base.index,
            value,
            next_word: None,
        })
    }

    /// Where so many `bytes` at `address` lie among a launch's parameters, if they lie within one.
    fn offset_among_parameters(&self, address: &Operand, bytes: usize) -> Option<usize> {
        let Operand::Address(address) = address else { return None };
        let (base, offset) = split_offset(address);
        let &Operand::Variable(index) = base else { return None };
        let parameter = self.kernel.parameters.get(index).filter(|_| self.is_from_launch(index))?;
        let start = parameter.start.checked_add(usize::try_from(offset).ok()?)?;
        (start + bytes <= parameter.end).then_some(start)
    }

    /// A parameter is the same for all threads, so a launch puts it in a row.
    fn load_parameters(&mut self, targets: &[Row], offset: usize, ty: Type) {
        let bytes = ty.bytes();
        let width = if bytes == 8 { Width::Wide } else { Width::Narrow };
        for (index, &target) in targets.iter().enumerate() {
            let input =
                self.rows.input(width, Input::Parameter { offset: offset + index * bytes, bytes });
            let extended = self.extended(input, ty);
            self.assign(target, extended, ty.is_signed());
        }
    }

    fn place_of(&mut self, address: &Operand, mut space: Option<Space>) -> Result<Place> {
        let Operand::Address(address) = address else { refuse!("it has no address") };
        let (base, offset) = split_offset(address);
        let mut offset = offset as u64;
        // The parameters of a call are in local memory.
        let is_of_a_call = match *base {
            Operand::Variable(index) => !self.is_from_launch(index),
            _ => !self.frame.function.is_entry,
        };
        if space == Some(Space::Parameter) && is_of_a_call {
            space = Some(Space::Local);
        }
        match self.variable_in(base).map(|variable| variable.space) {
            Some(Space::Shared) if space.is_none() => offset = offset.wrapping_add(SHARED_BASE),
            Some(Space::Local) if space.is_none() => offset = offset.wrapping_add(LOCAL_BASE),
            _ => {}
        }
        let is_register = matches!(base, Operand::Register(_));
        let base = self.stored_source(base, if is_register { Type::U32 } else { Type::U64 })?;
        Ok(Place { space, base, offset })
    }

    pub(super) fn atomic(&mut self, s: &mut Statement<'_>) -> Result {
        let ty = s.type_that(|ty| ty.bits >= 16)?;
        let space = s.space();
        let ordering = s.take_any(&["relaxed", "acquire", "release", "acq_rel"]);
        s.take_any(&SCOPES);
        let is_compare_and_swap = s.take("cas");
        let is_commutative = !ty.is_float() && Reduction::NAMES.iter().any(|(name, _)| s.has(name));
        let update = if is_compare_and_swap { compare_and_swap(ty) } else { update_of(s, ty)? };
        let (target, address, b, c) = match (s.operands, s.opcode, is_compare_and_swap) {
            ([address, b], "red", false) => (&Operand::Ignored, address, b, b),
            ([target, address, b], "atom", false) => (target, address, b, b),
            ([target, address, b, c], "atom", true) => (target, address, b, c),
            _ => refuse!("its operands have a form that is not supported"),
        };
        let rows = vec![self.target(target, ty)?, self.source(b, ty)?, self.source(c, ty)?];
        let place = self.place_of(address, space)?;
        if matches!(ordering, Some("release" | "acq_rel")) {
            self.emit(Action::Fence);
        }
        let is_result_read =
            matches!(*target, Operand::Register(index) if self.frame.lifetimes.is_read(index));
        let is_order_free = is_commutative && !is_result_read;
        let kind = AccessKind::Atomic { update, is_compare_and_swap, is_order_free };
        self.emit_access(kind, place, ty, rows, Strength::Atomic);
        Ok(())
    }
}

fn split_offset(address: &Operand) -> (&Operand, i64) {
    match address {
        Operand::Offset(base, offset) => (base, *offset),
        base => (base, 0),
    }
}

fn compare_and_swap(ty: Type) -> Update {
    Box::new(move |[old, expected, new], _| if old == ty.truncate(expected) { new } else { old })
}

fn update_of(s: &mut Statement<'_>, ty: Type) -> Result<Update> {
    if ty.is_float() {
        s.require(&[("add", ())])?;
        return Ok(Box::new(move |[old, b, _], is_shared| {
            if ty == Type::F64 {
                return settled(ty, (ty.float(old) + ty.float(b)).to_bits());
            }
            // Only in global memory does it flush subnormals.
            let flush = |value: f32| if is_shared { value } else { flushed(value) };
            let [old, b] = [old, b].map(|bits| flush(f32::from_bits(bits as u32)));
            settled(ty, flush(old + b).to_bits().into())
        }));
    }
    Ok(match s.take_any(&["exch", "inc", "dec"]) {
        Some("exch") => Box::new(|[_, b, _], _| b),
        Some("inc") => Box::new(|[old, b, _], _| if old >= b { 0 } else { old + 1 }),
        Some(_) => Box::new(|[old, b, _], _| if old == 0 || old > b { b } else { old - 1 }),
        None => {
            let reduction = s.require(&Reduction::NAMES)?;
            Box::new(move |[old, b, _], _| reduction.apply(ty, old, b))
        }
    })
}
