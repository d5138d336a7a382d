//! What a library declares.

use std::ffi::{c_char, c_void};

use super::*;

/// Declares a parameter.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrParam {
    /// `sizeof(ScrParam)`, which is also the stride of an array of them.
    pub size: usize,
    /// Unique among the plugin's parameters.
    pub name: *const c_char,
    /// What the parameter does, or null.
    pub doc: *const c_char,
    /// The kind of the parameter's value.
    pub kind: ScrParamKind,
    /// Any of the parameter flags, such as `SCR_HAS_MIN`.
    pub flags: u32,
    /// The value unless the user sets another.
    pub default_value: f64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The names of the choices, for `SCR_PARAM_CHOICE`.
    pub choices: *const *const c_char,
    /// The length of `choices`.
    pub choice_count: usize,
}

/// The user's files, and where to put the input rows read from them.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrInputs {
    /// `sizeof(ScrInputs)`
    pub size: usize,
    /// The host's functions. Only `fail` may be called.
    pub host: *const ScrHost,
    /// The files. With none, the plugin gives rows of its own.
    pub paths: *const *const c_char,
    /// The length of `paths`.
    pub path_count: usize,
    /// The first argument of `add`.
    pub sink: *mut c_void,
    /// Copies an input: a row-major array whose first axis has one entry for each sample.
    pub add: unsafe extern "C" fn(
        sink: *mut c_void,
        name: *const c_char,
        element: ScrType,
        shape: *const usize,
        rank: usize,
        data: *const c_void,
    ) -> ScrStatus,
}

/// What `build` returns. The host zeroes it and sets `size` first. It is used from one thread at a
/// time, not always the same one.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrInstance {
    /// `sizeof(ScrInstance)`
    pub size: usize,
    /// The first argument of the functions below.
    pub state: *mut c_void,
    /// Enqueues one generation on the stream of `ctx`, and does nothing else. Hot. A component
    /// has `step` instead.
    pub generate: ScrBody,
    /// Releases `state` once the instance's work has finished. May be null. Called only if `build`
    /// returned `SCR_OK`.
    pub drop: ScrBody,
    /// Enqueues one step of a component. Hot.
    pub step: ScrBody,
    /// Tells a component that inputs have been bound. Their ids stay the same. May be null. Cold.
    pub bind: ScrBody,
    /// Refreshes what a component derives from its source. May be null. Hot.
    pub on_generate: ScrMaskedBody,
    /// Gives a component's envs the state and result of a fresh instance. May be null. Hot.
    pub reset: ScrMaskedBody,
    /// Enqueues the backward pass of the last generation or step. May be null. Hot.
    pub backward: ScrBody,
    /// Keeps a copy of the state and the result of an environment's envs. May be null. Hot. Set
    /// this and `restore` only if `size` covers them.
    pub save: ScrMaskedBody,
    /// Gives envs the state and the result that `save` last kept. Hot.
    pub restore: ScrMaskedBody,
}

/// A list of at most 64 names.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrNames {
    /// The names.
    pub names: *const *const c_char,
    /// The length of `names`.
    pub count: usize,
}

/// Declares a plugin. Its functions may be called from several threads at once.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrPlugin {
    /// `sizeof(ScrPlugin)`
    pub size: usize,
    /// `SCR_GENERATOR`, `SCR_STAGE` or `SCR_COMPONENT`.
    pub kind: u32,
    /// Any of the plugin flags, such as `SCR_UNSEEDED`.
    pub flags: u32,
    /// Unique in the library.
    pub name: *const c_char,
    /// One line on what it makes, or null.
    pub summary: *const c_char,
    /// The plugin's parameters.
    pub params: *const ScrParam,
    /// The length of `params`; at most 1,024.
    pub param_count: usize,
    /// The extension, without a dot, of the files that `read_inputs` reads, or null.
    pub file_extension: *const c_char,
    /// The first argument of the functions below.
    pub factory: *const c_void,
    /// Turns files into input rows. May be null. Cold.
    pub read_inputs:
        Option<unsafe extern "C" fn(factory: *const c_void, inputs: *const ScrInputs) -> ScrStatus>,
    /// Makes an instance. Cold.
    pub build: Option<
        unsafe extern "C" fn(
            factory: *const c_void,
            ctx: *const ScrContext,
            instance: *mut ScrInstance,
        ) -> ScrStatus,
    >,
    /// How far a float from hand-written CUDA code may lie from the CPU's.
    pub absolute_tolerance: f64,
    /// How far such a float may lie from the CPU's as a share of the larger magnitude. The greater
    /// of the two tolerances applies.
    pub relative_tolerance: f64,
    /// The domain that the plugin belongs to, or null.
    pub domain: *const c_char,
    /// The plugin's slot in `domain`.
    pub slot: *const c_char,
    /// The slots that the plugin would rather have filled by their neutral plugin than by their
    /// default.
    pub prefers_neutral: ScrNames,
    /// The domain or plugin on which the kit checks a component or a stage with no slot, or null.
    pub made_for: *const c_char,
    /// The component whose result is this one's source, or null for the producer's.
    pub source: *const c_char,
    /// Other components that run before it, whose fields it can read as `NAME.FIELD`.
    pub after: ScrNames,
    /// The fields that a component cannot do without.
    pub required: ScrNames,
    /// The fields that a component reads if they are there.
    pub optional: ScrNames,
    /// How many of a seed's low bits the plugin uses; 0 for all 64.
    pub seed_bits: u32,
    /// The most steps in an environment's episode; 0 for no limit.
    pub max_steps: u32,
    /// How many different outputs all seeds give, if they are few enough to repeat; 0 if not.
    pub distinct_outputs: u64,
    /// When an environment starts its next episode, such as `SCR_SAME_STEP`. 0 means that it does so
    /// by itself, in the step of an end or in the next.
    pub resets: u32,
    /// With `SCR_FROM_ENV`, the environment. The host then reads no other field but `name`.
    pub env: *const ScrEnv,
    /// `sizeof(ScrEnv)`
    pub env_size: usize,
    /// The line that made a plugin of `env`.
    pub env_site: ScrSite,
}

/// What `scrutineer_entry` returns. It and all that it points to live as long as the process.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrLibrary {
    /// `SCR_ABI_VERSION`. It comes first in every version.
    pub abi_version: u32,
    /// `sizeof(ScrLibrary)`
    pub size: usize,
    /// The library's plugins.
    pub plugins: *const *const ScrPlugin,
    /// The length of `plugins`; at most 4,096.
    pub plugin_count: usize,
    /// The domains that the library brings, or null. A host reads this and `domain_count` only if
    /// `size` covers them.
    pub domains: *const *const ScrDomain,
    /// The length of `domains`; at most 256.
    pub domain_count: usize,
}
