//! Lowers a Rust plugin to the C vtable.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

use super::flag_if;
use super::instance::lower_instance;
use crate::calls::{Builder, InputRows};
use crate::declaration::{CaptureClass, Declaration, Kind, Param, ParamKind};
use crate::error::{Error, Result};
use crate::ffi::{Arena, catch, guard};
use crate::plugin::Plugin;
use crate::raw::*;

/// A Rust plugin as a [`ScrPlugin`], with the memory that it points to.
pub struct Lowered<'a> {
    raw: ScrPlugin,
    /// The one plugin. Unlike a box, a vector may be moved while pointers into it are in use.
    _factory: Vec<Plugin<'a>>,
    _arena: Arena,
}

// SAFETY: the pointers lead to plain data that the value owns, and to a `Sync` plugin.
unsafe impl Send for Lowered<'_> {}
// SAFETY: nothing that the pointers lead to ever changes.
unsafe impl Sync for Lowered<'_> {}

impl<'a> Lowered<'a> {
    /// Lowers `plugin`. Fails if its declaration panics or holds a NUL byte.
    pub fn new(plugin: Plugin<'a>) -> Result<Self> {
        let declaration = catch(|| plugin.declare())
            .map_err(|panic| Error::Failed(format!("`declare` {panic}")))?;
        let place = declaration.place.as_ref();
        let reads = &declaration.reads;
        let mut arena = Arena::default();
        let factory = vec![plugin];
        let raw = ScrPlugin {
            size: size_of::<ScrPlugin>(),
            kind: match declaration.kind {
                Kind::Generator => SCR_GENERATOR,
                Kind::Stage => SCR_STAGE,
                Kind::Component => SCR_COMPONENT,
            },
            flags: plugin_flags(&declaration),
            params: arena.lower_each(&declaration.params, lower_param)?,
            param_count: declaration.params.len(),
            name: arena.keep(&declaration.name)?,
            summary: arena.keep(&declaration.summary)?,
            file_extension: arena.keep_optional(declaration.file_extension.as_deref())?,
            factory: factory.as_ptr().cast(),
            read_inputs: Some(read_inputs),
            build: Some(build),
            absolute_tolerance: declaration.tolerance.absolute,
            relative_tolerance: declaration.tolerance.relative,
            domain: arena.keep_optional(place.map(|place| place.domain.as_str()))?,
            slot: arena.keep_optional(place.map(|place| place.slot.as_str()))?,
            prefers_neutral: arena.keep_names(&declaration.prefers_neutral)?,
            made_for: arena.keep_optional(reads.made_for.as_deref())?,
            source: arena.keep_optional(reads.source.as_deref())?,
            after: arena.keep_names(&reads.after)?,
            required: arena.keep_names(&reads.requires)?,
            optional: arena.keep_names(&reads.optional)?,
            seed_bits: declaration.seed_bits,
            max_steps: declaration.max_steps.unwrap_or(0),
            distinct_outputs: declaration.distinct_outputs.unwrap_or(0),
            resets: declaration.resets.map_or(0, |resets| resets as u32),
            env: ptr::null(),
            env_size: 0,
            env_site: ScrSite { file: ptr::null(), file_len: 0, line: 0 },
        };
        Ok(Self { raw, _factory: factory, _arena: arena })
    }

    /// The vtable, whose pointers are valid while `self` lives.
    pub fn raw(&self) -> &ScrPlugin {
        &self.raw
    }
}

/// Lowers a plugin that a library exports. A library is never unloaded, so the result is leaked.
pub(super) fn leak_plugin(plugin: Plugin<'static>) -> Result<*const ScrPlugin> {
    plugin.lend_for_ever();
    let lowered = Box::leak(Box::new(Lowered::new(plugin)?));
    Ok(lowered.raw())
}

fn plugin_flags(declaration: &Declaration) -> u32 {
    let follows_slot = declaration.place.as_ref().is_some_and(|place| place.follows);
    flag_if(!declaration.seeded, SCR_UNSEEDED)
        | flag_if(!declaration.runs_on_cpu, SCR_NO_CPU)
        | flag_if(!declaration.runs_on_cuda, SCR_NO_CUDA)
        | flag_if(declaration.capture == CaptureClass::Bounded, SCR_BOUNDED)
        | flag_if(declaration.capture == CaptureClass::Host, SCR_HOST_DRIVEN)
        | flag_if(follows_slot, SCR_AFTER_SLOT)
        | flag_if(declaration.stateful, SCR_STATEFUL)
        | flag_if(declaration.reads.any_topology, SCR_ANY_TOPOLOGY)
        | flag_if(declaration.heap_free, SCR_HEAP_FREE)
        | flag_if(declaration.interpreted, SCR_INTERPRETED)
        | flag_if(declaration.float_atomics, SCR_FLOAT_ATOMICS)
        | flag_if(declaration.zero_gradient, SCR_ZERO_GRADIENT)
        | flag_if(declaration.is_environment, SCR_ENVIRONMENT)
}

fn lower_param(param: &Param, arena: &mut Arena) -> Result<ScrParam> {
    let choices: &[String] = match &param.kind {
        ParamKind::Choice(choices) => choices,
        _ => &[],
    };
    Ok(ScrParam {
        size: size_of::<ScrParam>(),
        name: arena.keep(&param.name)?,
        doc: arena.keep(&param.doc)?,
        kind: match param.kind {
            ParamKind::Int => SCR_PARAM_INT,
            ParamKind::Float => SCR_PARAM_FLOAT,
            ParamKind::Flag => SCR_PARAM_FLAG,
            ParamKind::Choice(_) => SCR_PARAM_CHOICE,
        },
        flags: flag_if(param.dynamic, SCR_DYNAMIC)
            | flag_if(param.min.is_some(), SCR_HAS_MIN)
            | flag_if(param.max.is_some(), SCR_HAS_MAX)
            | flag_if(param.is_capacity, SCR_CAPACITY)
            | flag_if(param.is_step_limit, SCR_STEP_LIMIT),
        default_value: param.default,
        min: param.min.unwrap_or_default(),
        max: param.max.unwrap_or_default(),
        choices: arena.keep_names(choices)?.names,
        choice_count: choices.len(),
    })
}

unsafe extern "C" fn read_inputs(factory: *const c_void, inputs: *const ScrInputs) -> ScrStatus {
    // SAFETY: `factory` comes from `Lowered::new`.
    let plugin = unsafe { *factory.cast::<Plugin<'_>>() };
    // SAFETY: the host's `inputs` are valid until this function returns.
    let inputs = unsafe { &*inputs };
    let mut files = Vec::new();
    for index in 0..inputs.path_count {
        // SAFETY: the host passes `path_count` terminated paths.
        let path = unsafe { CStr::from_ptr(*inputs.paths.add(index)) };
        files.push(PathBuf::from(OsStr::from_bytes(path.to_bytes())));
    }
    // SAFETY: the rows do not outlive this function.
    let mut rows = unsafe { InputRows::from_raw(inputs) };
    // SAFETY: the host's functions live as long as the process.
    let host = unsafe { &*inputs.host };
    guard(host, || plugin.read_inputs(&files, &mut rows))
}

unsafe extern "C" fn build(
    factory: *const c_void,
    ctx: *const ScrContext,
    out: *mut ScrInstance,
) -> ScrStatus {
    // SAFETY: `factory` comes from `Lowered::new`.
    let plugin = unsafe { *factory.cast::<Plugin<'_>>() };
    // SAFETY: the host passes a context of its own.
    let mut builder = unsafe { Builder::from_raw(*ctx) };
    guard(builder.handle.host(), || {
        let instance = plugin.build(&mut builder)?;
        // SAFETY: the host passes an instance for this call alone to fill in.
        unsafe { lower_instance(instance, out) };
        Ok(())
    })
}
