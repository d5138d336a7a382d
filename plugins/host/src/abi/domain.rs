//! Reads a library's domains from the ABI.
//!
//! Every function here is `unsafe` for one reason: the pointers in its argument must be null or
//! lead to what the ABI says, for the rest of the process.

use std::collections::HashSet;

use scrutineer_sdk::abi::*;
use scrutineer_sdk::{Domain, Drawing, ElementType, Kind, Plugin, Slot};

use super::{Foreign, loader, read};
use crate::error::require;
use crate::{Error, Result};

const MAX_DOMAINS: usize = 256;
/// The limit on a domain's slots, fields, channels and shapes, and on a slot's wires and settings.
const MAX_ENTRIES: usize = 1024;
const MAX_WRITES: usize = 64;
const MAX_FAIL_BITS: usize = 16;

/// # Safety
/// See the module's note.
pub(super) unsafe fn domains(library: &ScrLibrary) -> Result<Vec<Domain>> {
    // SAFETY: passed on from the caller.
    let pointers =
        unsafe { read::array(library.domains, library.domain_count, MAX_DOMAINS, "domains") }?;
    let mut domains = Vec::new();
    for &pointer in pointers {
        // SAFETY: passed on from the caller.
        let domain = unsafe {
            let raw = read::sized(pointer, "ScrDomain")?;
            let name = read::name(raw.name, "domain")?;
            domain(&name, &raw).map_err(|cause| within("domain", &name, &cause))?
        };
        domains.push(domain);
    }
    require_unique(domains.iter().map(|domain| &domain.name), "domains")?;
    Ok(domains)
}

/// Fails if two of `names` are equal. `what` is a plural, such as "slots".
pub(super) fn require_unique<'a>(
    names: impl IntoIterator<Item = &'a String>,
    what: &str,
) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        require!(seen.insert(name), "duplicate name: two {what} are called `{name}`; rename one");
    }
    Ok(())
}

/// Says in which domain or slot `cause` was found.
fn within(what: &str, name: &str, cause: &Error) -> Error {
    Error::Invalid(format!("{what} `{name}`: {cause}"))
}

/// # Safety
/// See the module's note.
unsafe fn domain(name: &str, raw: &ScrDomain) -> Result<Domain> {
    let mut domain = Domain::new(name);
    // SAFETY: passed on from the caller.
    unsafe {
        for raw_slot in records(raw.slots, raw.slot_count, "ScrDomainSlot", "slots")? {
            let name = read::name(raw_slot.name, "slot")?;
            let slot = slot(&name, &raw_slot).map_err(|cause| within("slot", &name, &cause))?;
            domain = domain.slot(slot);
        }
        for field in records(raw.fields, raw.field_count, "ScrField", "fields")? {
            domain = with_field(domain, &field)?;
        }
        domain.channels = channel_types(raw)?;
        domain.shapes = pairs(raw.shapes, raw.shape_count, "shapes", "channel", "channel")?;
        domain.fail_bits = read::names(raw.fail_bits, MAX_FAIL_BITS, "fail bit")?;
        if !raw.drawing.is_null() {
            domain.drawing = Some(drawing(raw.drawing)?);
        }
    }
    require!(!domain.slots.is_empty(), "it has no slots: give it one for its generator");
    require_unique(domain.slots.iter().map(|slot| &slot.name), "slots")?;
    require_unique(domain.fields.iter().map(|field| &field.name), "fields")?;
    require_unique(domain.channels.iter().map(|(name, _)| name), "channels")?;
    require_unique(&domain.fail_bits, "fail bits")?;
    Ok(domain)
}

/// # Safety
/// See the module's note.
unsafe fn slot(name: &str, raw: &ScrDomainSlot) -> Result<Slot> {
    super::declaration::require_flags(raw.flags, SCR_JUDGES)?;
    require!(!raw.default_plugin.is_null(), "it has no default: set its `default_plugin`");
    // SAFETY: passed on from the caller.
    unsafe {
        let mut slot = Slot::new(name, slot_plugin(raw.default_plugin)?, &[]);
        if !raw.neutral_plugin.is_null() {
            slot.neutral = Some(slot_plugin(raw.neutral_plugin)?);
        }
        slot.writes = read::names(raw.writes, MAX_WRITES, "written channel")?;
        slot.eased = pairs(raw.eased, raw.eased_count, "eased settings", "parameter", "value")?;
        slot.wires = pairs(raw.wires, raw.wire_count, "wires", "port", "channel")?;
        slot.provides = read::optional_name(raw.provides, "channel")?;
        slot.judges = raw.flags & SCR_JUDGES != 0;
        Ok(slot)
    }
}

/// Reads a slot's default or neutral plugin. It may share a name with an exported plugin and still
/// be another value, so it is never looked up among those.
///
/// # Safety
/// See the module's note.
unsafe fn slot_plugin(raw: *const ScrPlugin) -> Result<Plugin<'static>> {
    // SAFETY: passed on from the caller.
    let plugin = unsafe { Foreign::from_raw(raw) }?;
    let declaration = plugin.declaration();
    require!(
        declaration.kind != Kind::Component,
        "`{}` is a component, but only a generator or a stage fills a slot",
        declaration.name
    );
    Ok(loader::register(plugin))
}

/// # Safety
/// See the module's note.
unsafe fn with_field(domain: Domain, raw: &ScrField) -> Result<Domain> {
    super::declaration::require_flags(raw.flags, SCR_DIAGNOSTIC)?;
    // SAFETY: passed on from the caller.
    let name = unsafe { read::name(raw.name, "field") }?;
    // SAFETY: passed on from the caller.
    let channel = unsafe { read::name(raw.channel, "channel") }
        .map_err(|cause| within("field", &name, &cause))?;
    if raw.flags & SCR_DIAGNOSTIC != 0 {
        Ok(domain.diagnostic(&name, &channel))
    } else {
        Ok(domain.field(&name, &channel))
    }
}

/// # Safety
/// See the module's note.
unsafe fn channel_types(raw: &ScrDomain) -> Result<Vec<(String, ElementType)>> {
    let mut types = Vec::new();
    // SAFETY: passed on from the caller.
    unsafe {
        for channel in read::array(raw.channels, raw.channel_count, MAX_ENTRIES, "channels")? {
            let name = read::name(channel.name, "channel")?;
            let element =
                read::element(channel.element).map_err(|cause| within("channel", &name, &cause))?;
            types.push((name, element));
        }
    }
    Ok(types)
}

/// # Safety
/// See the module's note.
unsafe fn drawing(raw: *const ScrDrawing) -> Result<Drawing> {
    // SAFETY: passed on from the caller.
    unsafe {
        let raw = read::sized(raw, "ScrDrawing")?;
        let middle = read::name(raw.middle, "drawn field")?;
        let one_side = read::name(raw.sides[0], "drawn field")?;
        let other_side = read::name(raw.sides[1], "drawn field")?;
        match raw.style {
            SCR_DRAW_BAND => Ok(Drawing::band(middle, one_side, other_side)),
            SCR_DRAW_BARS => Ok(Drawing::bars(middle, one_side, other_side)),
            style => Err(Error::Invalid(format!(
                "its drawing style {style} is unknown: use SCR_DRAW_BAND or SCR_DRAW_BARS"
            ))),
        }
    }
}

/// Copies an array of structs that each start with their size, which is also their stride.
///
/// # Safety
/// See the module's note.
unsafe fn records<T: Copy>(
    first: *const T,
    count: usize,
    type_name: &str,
    what: &str,
) -> Result<Vec<T>> {
    let mut records = Vec::new();
    let mut next = first;
    // SAFETY: passed on from the caller. `read::sized` has vetted each size before it is used.
    unsafe {
        // The stride is not known yet, so only the count and the pointer are checked here.
        read::array(first.cast::<u8>(), count, MAX_ENTRIES, what)?;
        for _ in 0..count {
            records.push(read::sized(next, type_name)?);
            let stride = next.cast::<usize>().read_unaligned();
            next = next.byte_add(stride);
        }
    }
    Ok(records)
}

/// Reads pairs of names. The last three arguments say what the list, a key and a value are.
///
/// # Safety
/// See the module's note.
unsafe fn pairs(
    first: *const ScrPair,
    count: usize,
    what: &str,
    key: &str,
    value: &str,
) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    // SAFETY: passed on from the caller.
    unsafe {
        for pair in read::array(first, count, MAX_ENTRIES, what)? {
            pairs.push((read::name(pair.key, key)?, read::name(pair.value, value)?));
        }
    }
    Ok(pairs)
}
