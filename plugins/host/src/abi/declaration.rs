//! Reads a plugin's declaration and channels from the ABI.

use std::ffi::c_char;

use scrutineer_sdk::abi::*;
use scrutineer_sdk::{CaptureClass, Carry, Declaration, Kind, Param, ParamKind, Reads};

use super::read;
use crate::error::require;
use crate::program::require_well_formed;
use crate::{ChannelLayout, Count, Error, Result};

const MAX_PARAMS: usize = 1024;
const MAX_CHOICES: usize = 1024;
const MAX_NAMES: usize = 64;
pub(super) const MAX_RANK: usize = 8;

/// # Safety
/// The pointers of `raw` must be null or lead to what the ABI says.
pub(super) unsafe fn plugin(raw: &ScrPlugin) -> Result<Declaration> {
    // SAFETY: passed on from the caller.
    let name = unsafe { read::name(raw.name, "plugin") }?;
    // SAFETY: as above.
    unsafe { named_plugin(&name, raw) }
        .map_err(|cause| Error::Invalid(format!("plugin `{name}`: {cause}")))
}

/// # Safety
/// As for [`plugin`].
unsafe fn named_plugin(name: &str, raw: &ScrPlugin) -> Result<Declaration> {
    let kind = match raw.kind {
        SCR_GENERATOR => Kind::Generator,
        SCR_STAGE => Kind::Stage,
        SCR_COMPONENT => Kind::Component,
        other => {
            return Err(Error::Invalid(format!(
                "its kind {other} is unknown: use SCR_GENERATOR, SCR_STAGE or SCR_COMPONENT"
            )));
        }
    };
    let (classes, of_components) =
        (SCR_BOUNDED | SCR_HOST_DRIVEN, SCR_STATEFUL | SCR_ANY_TOPOLOGY | SCR_ENVIRONMENT);
    let promises = SCR_UNSEEDED | SCR_HEAP_FREE | SCR_FLOAT_ATOMICS | SCR_ZERO_GRADIENT;
    require_flags(
        raw.flags,
        promises | SCR_NO_CPU | SCR_NO_CUDA | SCR_AFTER_SLOT | classes | of_components,
    )?;
    require!(raw.build.is_some(), "its `build` is null");
    let tolerance = [raw.absolute_tolerance, raw.relative_tolerance];
    let is_usable = |bound: &f64| bound.is_finite() && *bound >= 0.0;
    require!(
        tolerance.iter().all(is_usable) && tolerance[1] < 1.0,
        "its tolerance {tolerance:?} bounds nothing"
    );
    let mut declaration = Declaration::new(name).tolerance(tolerance[0], tolerance[1]);
    declaration = match raw.flags & classes {
        0 => declaration,
        SCR_BOUNDED => declaration.bounded(),
        _ => declaration.host_driven(),
    };
    declaration.kind = kind;
    require!(raw.seed_bits <= u64::BITS, "a seed has 64 bits, not {}", raw.seed_bits);
    declaration.seed_bits = if raw.seed_bits == 0 { u64::BITS } else { raw.seed_bits };
    declaration.heap_free = raw.flags & SCR_HEAP_FREE != 0;
    declaration.float_atomics = raw.flags & SCR_FLOAT_ATOMICS != 0;
    declaration.zero_gradient = raw.flags & SCR_ZERO_GRADIENT != 0;
    declaration.stateful = raw.flags & (SCR_STATEFUL | SCR_ENVIRONMENT) != 0;
    declaration.is_environment = raw.flags & SCR_ENVIRONMENT != 0;
    declaration.max_steps = Some(raw.max_steps).filter(|&steps| steps > 0);
    declaration.reads.any_topology = raw.flags & SCR_ANY_TOPOLOGY != 0;
    declaration.runs_on_cpu = raw.flags & SCR_NO_CPU == 0;
    declaration.runs_on_cuda = raw.flags & SCR_NO_CUDA == 0;
    require!(declaration.runs_on_cpu || declaration.runs_on_cuda, "it runs on no device");
    declaration.seeded = raw.flags & SCR_UNSEEDED == 0;
    // SAFETY: passed on from the caller.
    unsafe {
        if !raw.domain.is_null() {
            let follows = raw.flags & SCR_AFTER_SLOT != 0;
            let place = if follows { Declaration::after_slot } else { Declaration::slot };
            declaration = place(
                declaration,
                read::name(raw.domain, "domain")?,
                read::name(raw.slot, "slot")?,
            );
        }
        declaration.prefers_neutral = names(raw.prefers_neutral, "slot")?;
        let optional =
            |name: *const c_char, what| (!name.is_null()).then(|| read::name(name, what));
        let reads = &mut declaration.reads;
        reads.made_for = optional(raw.made_for, "producer").transpose()?;
        reads.source = optional(raw.source, "source").transpose()?;
        reads.after = names(raw.after, "component")?;
        reads.requires = names(raw.required, "field")?;
        reads.optional = names(raw.optional, "field")?;
        declaration.summary = read::text(raw.summary).unwrap_or_default();
        declaration.file_extension = read::text(raw.file_extension);
        read::array(raw.params.cast::<u8>(), raw.param_count, MAX_PARAMS, "parameters")?;
        let mut next = raw.params;
        for _ in 0..raw.param_count {
            let raw = read::sized(next, "ScrParam")?;
            let param = param(&raw)?;
            let taken = declaration.params.iter().any(|other| other.name == param.name);
            require!(!taken, "two parameters are named `{}`: rename one", param.name);
            declaration.params.push(param);
            next = next.byte_add(raw.size);
        }
    }
    let can_read = declaration.file_extension.is_none() || raw.read_inputs.is_some();
    require!(can_read, "it has a `file_extension`, but its `read_inputs` is null");
    require_fit_for_its_kind(&declaration)?;
    Ok(declaration)
}

fn require_fit_for_its_kind(plugin: &Declaration) -> Result<()> {
    if plugin.kind != Kind::Component {
        let has_capacity = plugin.params.iter().any(|param| param.is_capacity);
        let mut reads = plugin.reads.clone();
        require!(
            reads.made_for.take().is_none() || plugin.kind == Kind::Stage && plugin.place.is_none(),
            "it declares `made_for`, as only a component or a stage with no slot may"
        );
        require!(
            reads == Reads::default() && !plugin.stateful && !has_capacity,
            "it declares fields, a source, state or a capacity, as only a component may"
        );
        return Ok(());
    }
    require!(plugin.place.is_none(), "a component fills no slot: name its domain with `made_for`");
    require!(
        plugin.file_extension.is_none(),
        "a component reads no files: have its producer read them"
    );
    require!(
        plugin.capture == CaptureClass::Static,
        "a component can be neither bounded nor host-driven: enqueue one fixed list of work"
    );
    Ok(())
}

/// # Safety
/// `raw` must keep the rules of the ABI.
unsafe fn names(raw: ScrNames, what: &str) -> Result<Vec<String>> {
    // SAFETY: passed on from the caller.
    unsafe {
        let names = read::array(raw.names, raw.count, MAX_NAMES, &format!("{what}s"))?;
        names.iter().map(|&name| read::name(name, what)).collect()
    }
}

/// # Safety
/// `raw` must keep the rules of the ABI.
unsafe fn param(raw: &ScrParam) -> Result<Param> {
    // SAFETY: passed on from the caller.
    let (name, doc) = unsafe { (read::name(raw.name, "parameter")?, read::text(raw.doc)) };
    require_flags(raw.flags, SCR_DYNAMIC | SCR_HAS_MIN | SCR_HAS_MAX | SCR_CAPACITY)?;
    let kind = match raw.kind {
        SCR_PARAM_INT => ParamKind::Int,
        SCR_PARAM_FLOAT => ParamKind::Float,
        SCR_PARAM_FLAG => ParamKind::Flag,
        // SAFETY: passed on from the caller.
        SCR_PARAM_CHOICE => ParamKind::Choice(unsafe {
            let choices = read::array(raw.choices, raw.choice_count, MAX_CHOICES, "choices")?;
            choices.iter().map(|&choice| read::name(choice, "choice")).collect::<Result<_>>()?
        }),
        kind => {
            return Err(Error::Invalid(format!("parameter `{name}` has the unknown kind {kind}")));
        }
    };
    let mut param = Param::new(name, kind, raw.default_value).doc(doc.unwrap_or_default());
    param.dynamic = raw.flags & SCR_DYNAMIC != 0;
    param.is_capacity = raw.flags & SCR_CAPACITY != 0;
    param.min = (raw.flags & SCR_HAS_MIN != 0).then_some(raw.min);
    param.max = (raw.flags & SCR_HAS_MAX != 0).then_some(raw.max);
    require_well_formed(&param)?;
    Ok(param)
}

/// Also gives the id of the buffer that counts it, whose name the caller has yet to fill in.
///
/// # Safety
/// `raw` and its pointers must be null or lead to what the ABI says.
pub(super) unsafe fn channel(raw: *const ScrChannel) -> Result<(ChannelLayout, Option<u64>)> {
    // SAFETY: passed on from the caller.
    let (raw, name, shape, padding, range) = unsafe {
        let raw = read::sized(raw, "ScrChannel")?;
        let padding = (!raw.padding.is_null()).then(|| read::value(raw.padding, raw.element));
        let shape = read::array(raw.shape, raw.rank, MAX_RANK, "axes")?.to_vec();
        let size = read::element(raw.element)?.size();
        let end = |i: usize| read::value(raw.range.byte_add(i * size), raw.element);
        let range = if raw.range.is_null() { None } else { Some([end(0)?, end(1)?]) };
        (raw, read::name(raw.name, "channel")?, shape, padding.transpose()?, range)
    };
    require_flags(
        raw.flags,
        SCR_NON_FINITE | SCR_VALIDITY | SCR_EXPORTED | SCR_OPEN | SCR_DOCUMENT,
    )?;
    let carry = Carry::from_code(raw.carry);
    require!(
        carry.is_some() || raw.carry == 0,
        "{} is no `carry`: use 0 or SCR_CARRY_*",
        raw.carry
    );
    let max = if raw.max_count == 0 { shape.first().copied().unwrap_or(0) } else { raw.max_count };
    let counter = Some(raw.count.id).filter(|&id| id != 0);
    let layout = ChannelLayout {
        count: counter.map(|_| Count { channel: String::new(), bounds: raw.min_count..=max }),
        padding,
        allows_non_finite: raw.flags & SCR_NON_FINITE != 0,
        is_validity: raw.flags & SCR_VALIDITY != 0,
        is_exported: raw.flags & SCR_EXPORTED != 0,
        is_open: raw.flags & SCR_OPEN != 0,
        is_document: raw.flags & SCR_DOCUMENT != 0,
        carry,
        range,
        ..ChannelLayout::new(&name, read::element(raw.element)?, &shape)
    };
    Ok((layout, counter))
}

pub(super) fn channel_info(layout: &ChannelLayout) -> Result<ScrChannelInfo> {
    let ChannelLayout { name, shape, .. } = layout;
    require!(shape.len() <= MAX_RANK, "`{name}` has more than {MAX_RANK} axes");
    read::require_name(name, "channel")?;
    let mut info = ScrChannelInfo::none();
    info.name[..name.len()].copy_from_slice(name.as_bytes());
    info.shape[..shape.len()].copy_from_slice(shape);
    let flags = [
        (layout.allows_non_finite, SCR_NON_FINITE),
        (layout.is_validity, SCR_VALIDITY),
        (layout.is_exported, SCR_EXPORTED),
        (layout.is_open, SCR_OPEN),
        (layout.is_document, SCR_DOCUMENT),
    ];
    Ok(ScrChannelInfo {
        element: layout.element.code(),
        flags: flags.iter().map(|&(set, flag)| if set { flag } else { 0 }).sum(),
        carry: layout.carry.map_or(0, |carry| carry as u32),
        rank: shape.len() as u32,
        ..info
    })
}

/// A flag that this host does not know may change the plugin's contract, so it is not ignored.
pub(super) fn require_flags(flags: u32, known: u32) -> Result<()> {
    require!(flags & !known == 0, "the flags {:#x} are unknown to this host", flags & !known);
    Ok(())
}
