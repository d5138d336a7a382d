//! Lowers a Rust domain to the records of the C ABI.

use std::ptr;

use super::flag_if;
use super::plugin::leak_plugin;
use crate::data::ElementType;
use crate::error::Result;
use crate::ffi::Arena;
use crate::plugin::{Domain, Drawing, DrawingStyle, Field, Slot};
use crate::raw::*;

pub(super) fn lower_domain(domain: &Domain, arena: &mut Arena) -> Result<*const ScrDomain> {
    let drawing = match &domain.drawing {
        Some(drawing) => {
            let raw = lower_drawing(drawing, arena)?;
            arena.keep_record(raw)
        }
        None => ptr::null(),
    };
    let raw = ScrDomain {
        size: size_of::<ScrDomain>(),
        name: arena.keep(&domain.name)?,
        slots: arena.lower_each(&domain.slots, lower_slot)?,
        slot_count: domain.slots.len(),
        fields: arena.lower_each(&domain.fields, lower_field)?,
        field_count: domain.fields.len(),
        channels: arena.lower_each(&domain.channels, lower_channel_type)?,
        channel_count: domain.channels.len(),
        shapes: arena.lower_each(&domain.shapes, lower_pair)?,
        shape_count: domain.shapes.len(),
        fail_bits: arena.keep_names(&domain.fail_bits)?,
        drawing,
    };
    Ok(arena.keep_record(raw))
}

fn lower_slot(slot: &Slot, arena: &mut Arena) -> Result<ScrDomainSlot> {
    Ok(ScrDomainSlot {
        size: size_of::<ScrDomainSlot>(),
        name: arena.keep(&slot.name)?,
        default_plugin: leak_plugin(slot.default)?,
        neutral_plugin: slot.neutral.map_or(Ok(ptr::null()), leak_plugin)?,
        writes: arena.keep_names(&slot.writes)?,
        eased: arena.lower_each(&slot.eased, lower_pair)?,
        eased_count: slot.eased.len(),
        wires: arena.lower_each(&slot.wires, lower_pair)?,
        wire_count: slot.wires.len(),
        provides: arena.keep_optional(slot.provides.as_deref())?,
        flags: flag_if(slot.judges, SCR_JUDGES),
    })
}

fn lower_field(field: &Field, arena: &mut Arena) -> Result<ScrField> {
    Ok(ScrField {
        size: size_of::<ScrField>(),
        name: arena.keep(&field.name)?,
        channel: arena.keep(&field.channel)?,
        flags: flag_if(field.is_diagnostic, SCR_DIAGNOSTIC),
    })
}

fn lower_channel_type(
    (name, element): &(String, ElementType),
    arena: &mut Arena,
) -> Result<ScrChannelType> {
    Ok(ScrChannelType { name: arena.keep(name)?, element: element.code() })
}

fn lower_pair((key, value): &(String, String), arena: &mut Arena) -> Result<ScrPair> {
    Ok(ScrPair { key: arena.keep(key)?, value: arena.keep(value)? })
}

fn lower_drawing(drawing: &Drawing, arena: &mut Arena) -> Result<ScrDrawing> {
    Ok(ScrDrawing {
        size: size_of::<ScrDrawing>(),
        style: match drawing.style {
            DrawingStyle::Band => SCR_DRAW_BAND,
            DrawingStyle::Bars => SCR_DRAW_BARS,
        },
        middle: arena.keep(&drawing.middle)?,
        sides: [arena.keep(&drawing.sides[0])?, arena.keep(&drawing.sides[1])?],
    })
}
