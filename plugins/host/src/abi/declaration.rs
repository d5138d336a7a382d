//! Reads a plugin's declaration and channels from the ABI.

use scrutineer_sdk::abi::*;
use scrutineer_sdk::{Declaration, Param, ParamKind};

use super::read;
use crate::error::require;
use crate::program::require_well_formed;
use crate::{ChannelLayout, Count, Error, Result};

const MAX_PARAMS: usize = 1024;
const MAX_CHOICES: usize = 1024;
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

unsafe fn named_plugin(name: &str, raw: &ScrPlugin) -> Result<Declaration> {
    require!(raw.kind == SCR_GENERATOR, "its kind {} is unknown: use SCR_GENERATOR", raw.kind);
    require_flags(raw.flags, SCR_UNSEEDED | SCR_NO_CPU | SCR_NO_CUDA)?;
    require!(raw.build.is_some(), "its `build` is null");
    let tolerance = [raw.absolute_tolerance, raw.relative_tolerance];
    let is_usable = |bound: &f64| bound.is_finite() && *bound >= 0.0;
    require!(
        tolerance.iter().all(is_usable) && tolerance[1] < 1.0,
        "its tolerance {tolerance:?} bounds nothing"
    );
    let mut declaration = Declaration::new(name).tolerance(tolerance[0], tolerance[1]);
    declaration.runs_on_cpu = raw.flags & SCR_NO_CPU == 0;
    declaration.runs_on_cuda = raw.flags & SCR_NO_CUDA == 0;
    require!(declaration.runs_on_cpu || declaration.runs_on_cuda, "it runs on no device");
    declaration.seeded = raw.flags & SCR_UNSEEDED == 0;
    // SAFETY: passed on from the caller.
    unsafe {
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
    Ok(declaration)
}

unsafe fn param(raw: &ScrParam) -> Result<Param> {
    // SAFETY: passed on from the caller.
    let (name, doc) = unsafe { (read::name(raw.name, "parameter")?, read::text(raw.doc)) };
    require_flags(raw.flags, SCR_DYNAMIC | SCR_HAS_MIN | SCR_HAS_MAX)?;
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
    param.min = (raw.flags & SCR_HAS_MIN != 0).then_some(raw.min);
    param.max = (raw.flags & SCR_HAS_MAX != 0).then_some(raw.max);
    require_well_formed(&param)?;
    Ok(param)
}

/// `count_channel` gives the name of the output that a buffer id belongs to.
///
/// # Safety
/// `raw` and its pointers must be null or lead to what the ABI says.
pub(super) unsafe fn channel(
    raw: *const ScrChannel,
    count_channel: impl FnOnce(u64) -> Result<String>,
) -> Result<ChannelLayout> {
    // SAFETY: passed on from the caller.
    let (raw, name, shape, padding) = unsafe {
        let raw = read::sized(raw, "ScrChannel")?;
        let padding = (!raw.padding.is_null()).then(|| read::value(raw.padding, raw.element));
        let shape = read::array(raw.shape, raw.rank, MAX_RANK, "axes")?.to_vec();
        (raw, read::name(raw.name, "channel")?, shape, padding.transpose()?)
    };
    require_flags(raw.flags, SCR_NON_FINITE | SCR_VALIDITY)?;
    let max = if raw.max_count == 0 { shape.first().copied().unwrap_or(0) } else { raw.max_count };
    let count = match raw.count.id {
        0 => None,
        id => Some(Count { channel: count_channel(id)?, bounds: raw.min_count..=max }),
    };
    Ok(ChannelLayout {
        name,
        element: read::element(raw.element)?,
        shape,
        count,
        padding,
        allows_non_finite: raw.flags & SCR_NON_FINITE != 0,
        is_validity: raw.flags & SCR_VALIDITY != 0,
    })
}

/// A flag that this host does not know may change the plugin's contract, so it is not ignored.
fn require_flags(flags: u32, known: u32) -> Result<()> {
    require!(flags & !known == 0, "the flags {:#x} are unknown to this host", flags & !known);
    Ok(())
}
