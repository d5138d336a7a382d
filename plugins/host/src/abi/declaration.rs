//! Reads a plugin's declaration from the ABI.

use scrutineer_sdk::abi::*;
use scrutineer_sdk::{CaptureClass, Declaration, Kind, Param, ParamKind, Reads, Resets};

use super::read;
use crate::error::require;
use crate::params::require_well_formed;
use crate::{Error, Result};

const MAX_PARAMS: usize = 1024;
const MAX_CHOICES: usize = 1024;
const MAX_NAMES: usize = 64;

const PLUGIN_FLAGS: u32 = SCR_UNSEEDED
    | SCR_HEAP_FREE
    | SCR_INTERPRETED
    | SCR_FLOAT_ATOMICS
    | SCR_ZERO_GRADIENT
    | SCR_NO_CPU
    | SCR_NO_CUDA
    | SCR_AFTER_SLOT
    | SCR_BOUNDED
    | SCR_HOST_DRIVEN
    | SCR_STATEFUL
    | SCR_ANY_TOPOLOGY
    | SCR_ENVIRONMENT;
const PARAM_FLAGS: u32 = SCR_DYNAMIC | SCR_HAS_MIN | SCR_HAS_MAX | SCR_CAPACITY | SCR_STEP_LIMIT;

/// # Safety
/// The pointers of `raw` must be null or lead to what the ABI says.
pub(super) unsafe fn plugin(raw: &ScrPlugin) -> Result<Declaration> {
    // SAFETY: passed on from the caller.
    let name = unsafe { read::name(raw.name, "plugin") }?;
    // SAFETY: passed on from the caller.
    unsafe { named_plugin(&name, raw) }
        .map_err(|cause| Error::Invalid(format!("plugin `{name}`: {cause}")))
}

/// # Safety
/// The pointers of `raw` must be null or lead to what the ABI says.
unsafe fn named_plugin(name: &str, raw: &ScrPlugin) -> Result<Declaration> {
    let kind = plugin_kind(raw.kind)?;
    require_flags(raw.flags, PLUGIN_FLAGS)?;
    require!(raw.build.is_some(), "its `build` is null");
    require_usable_tolerance(raw.absolute_tolerance, raw.relative_tolerance)?;
    require!(raw.seed_bits <= u64::BITS, "a seed has 64 bits, not {}", raw.seed_bits);

    let mut declaration =
        Declaration::new(name).tolerance(raw.absolute_tolerance, raw.relative_tolerance);
    declaration.kind = kind;
    declaration.seed_bits = if raw.seed_bits == 0 { u64::BITS } else { raw.seed_bits };
    declaration.max_steps = (raw.max_steps > 0).then_some(raw.max_steps);
    declaration = declaration.distinct_outputs(raw.distinct_outputs);
    declaration.resets = resets(raw.resets)?;
    declaration = with_flags(declaration, raw.flags);
    require!(declaration.runs_on_cpu || declaration.runs_on_cuda, "it runs on no device");

    // SAFETY: passed on from the caller.
    unsafe {
        declaration = with_slot(declaration, raw)?;
        declaration.prefers_neutral = read::names(raw.prefers_neutral, MAX_NAMES, "slot")?;
        declaration.reads.made_for = read::optional_name(raw.made_for, "producer")?;
        declaration.reads.source = read::optional_name(raw.source, "source")?;
        declaration.reads.after = read::names(raw.after, MAX_NAMES, "component")?;
        declaration.reads.requires = read::names(raw.required, MAX_NAMES, "field")?;
        declaration.reads.optional = read::names(raw.optional, MAX_NAMES, "field")?;
        declaration.summary = read::text(raw.summary).unwrap_or_default();
        declaration.file_extension = read::text(raw.file_extension);
        declaration.params = params(raw.params, raw.param_count)?;
    }

    let can_read = declaration.file_extension.is_none() || raw.read_inputs.is_some();
    require!(can_read, "it has a `file_extension`, but its `read_inputs` is null");
    let has_step_limit = declaration.params.iter().any(|param| param.is_step_limit);
    require!(
        declaration.is_environment || (declaration.resets.is_none() && !has_step_limit),
        "it declares `resets` or a step limit, as only an environment may"
    );
    if kind == Kind::Component {
        require_fit_for_a_component(&declaration)?;
    } else {
        require_fit_for_a_producer(&declaration)?;
    }
    Ok(declaration)
}

fn plugin_kind(code: u32) -> Result<Kind> {
    match code {
        SCR_GENERATOR => Ok(Kind::Generator),
        SCR_STAGE => Ok(Kind::Stage),
        SCR_COMPONENT => Ok(Kind::Component),
        _ => Err(Error::Invalid(format!(
            "its kind {code} is unknown: use SCR_GENERATOR, SCR_STAGE or SCR_COMPONENT"
        ))),
    }
}

/// The way of resetting that `code` names, or `None` for 0.
pub(super) fn resets(code: u32) -> Result<Option<Resets>> {
    let resets = Resets::from_code(code);
    require!(resets.is_some() || code == 0, "{code} is no `resets`: use one such as SCR_SAME_STEP");
    Ok(resets)
}

fn require_usable_tolerance(absolute: f64, relative: f64) -> Result<()> {
    require!(
        (0.0..f64::INFINITY).contains(&absolute) && (0.0..1.0).contains(&relative),
        "its tolerance [{absolute:?}, {relative:?}] bounds nothing"
    );
    Ok(())
}

fn with_flags(mut declaration: Declaration, flags: u32) -> Declaration {
    let has = |flag: u32| flags & flag != 0;
    declaration.seeded = !has(SCR_UNSEEDED);
    declaration.heap_free = has(SCR_HEAP_FREE);
    declaration.interpreted = has(SCR_INTERPRETED);
    declaration.float_atomics = has(SCR_FLOAT_ATOMICS);
    declaration.zero_gradient = has(SCR_ZERO_GRADIENT);
    declaration.stateful = has(SCR_STATEFUL) || has(SCR_ENVIRONMENT);
    declaration.is_environment = has(SCR_ENVIRONMENT);
    declaration.reads.any_topology = has(SCR_ANY_TOPOLOGY);
    declaration.runs_on_cpu = !has(SCR_NO_CPU);
    declaration.runs_on_cuda = !has(SCR_NO_CUDA);
    if has(SCR_HOST_DRIVEN) {
        declaration.host_driven()
    } else if has(SCR_BOUNDED) {
        declaration.bounded()
    } else {
        declaration
    }
}

/// # Safety
/// The `domain` and `slot` of `raw` must be null or terminated strings.
unsafe fn with_slot(declaration: Declaration, raw: &ScrPlugin) -> Result<Declaration> {
    // SAFETY: passed on from the caller.
    let Some(domain) = (unsafe { read::optional_name(raw.domain, "domain") })? else {
        return Ok(declaration);
    };
    // SAFETY: passed on from the caller.
    let slot = unsafe { read::name(raw.slot, "slot") }?;
    if raw.flags & SCR_AFTER_SLOT != 0 {
        Ok(declaration.after_slot(domain, slot))
    } else {
        Ok(declaration.slot(domain, slot))
    }
}

/// Refuses a generator or a stage that declares what only a component may.
fn require_fit_for_a_producer(plugin: &Declaration) -> Result<()> {
    let is_stage_without_slot = plugin.kind == Kind::Stage && plugin.place.is_none();
    require!(
        plugin.reads.made_for.is_none() || is_stage_without_slot,
        "it declares `made_for`, as only a component or a stage with no slot may"
    );
    let mut other_reads = plugin.reads.clone();
    other_reads.made_for = None;
    let has_capacity = plugin.params.iter().any(|param| param.is_capacity);
    require!(
        other_reads == Reads::default() && !plugin.stateful && !has_capacity,
        "it declares fields, a source, state or a capacity, as only a component may"
    );
    Ok(())
}

fn require_fit_for_a_component(plugin: &Declaration) -> Result<()> {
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
/// `first` must lead to `count` parameters that keep the rules of the ABI.
pub(super) unsafe fn params(first: *const ScrParam, count: usize) -> Result<Vec<Param>> {
    let mut next = first;
    // Each record has a size of its own, so this checks only the pointer and the count.
    // SAFETY: passed on from the caller, and each record has at least one byte.
    unsafe { read::array(next.cast::<u8>(), count, MAX_PARAMS, "parameters") }?;
    let mut params: Vec<Param> = Vec::new();
    for _ in 0..count {
        // SAFETY: passed on from the caller. `read::sized` vets the size before it is used.
        let param = unsafe {
            let raw = read::sized(next, "ScrParam")?;
            next = next.byte_add(raw.size);
            param(&raw)?
        };
        let is_taken = params.iter().any(|other| other.name == param.name);
        require!(!is_taken, "two parameters are named `{}`: rename one", param.name);
        params.push(param);
    }
    Ok(params)
}

/// # Safety
/// `raw` must keep the rules of the ABI.
unsafe fn param(raw: &ScrParam) -> Result<Param> {
    // SAFETY: passed on from the caller.
    let name = unsafe { read::name(raw.name, "parameter") }?;
    // SAFETY: passed on from the caller.
    let doc = unsafe { read::text(raw.doc) }.unwrap_or_default();
    require_flags(raw.flags, PARAM_FLAGS)?;
    let kind = match raw.kind {
        SCR_PARAM_INT => ParamKind::Int,
        SCR_PARAM_FLOAT => ParamKind::Float,
        SCR_PARAM_FLAG => ParamKind::Flag,
        SCR_PARAM_CHOICE => {
            let choices = ScrNames { names: raw.choices, count: raw.choice_count };
            // SAFETY: passed on from the caller.
            ParamKind::Choice(unsafe { read::names(choices, MAX_CHOICES, "choice") }?)
        }
        kind => {
            return Err(Error::Invalid(format!("parameter `{name}` has the unknown kind {kind}")));
        }
    };
    let mut param = Param::new(name, kind, raw.default_value).doc(doc);
    param.dynamic = raw.flags & SCR_DYNAMIC != 0;
    param.is_capacity = raw.flags & SCR_CAPACITY != 0;
    param.is_step_limit = raw.flags & SCR_STEP_LIMIT != 0;
    param.min = (raw.flags & SCR_HAS_MIN != 0).then_some(raw.min);
    param.max = (raw.flags & SCR_HAS_MAX != 0).then_some(raw.max);
    require_well_formed(&param)?;
    Ok(param)
}

/// A flag that this host does not know may change the plugin's contract, so it is not ignored.
pub(super) fn require_flags(flags: u32, known: u32) -> Result<()> {
    require!(flags & !known == 0, "the flags {:#x} are unknown to this host", flags & !known);
    Ok(())
}
