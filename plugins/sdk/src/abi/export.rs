//! Lowers a Rust plugin to the C vtable.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;
use std::sync::OnceLock;

use super::export_domain::{leak_plugin, lower_domain};
use super::*;
use crate::{
    Builder, CaptureClass, Domain, Error, InputRows, Kind, Param, ParamKind, Plugin, Result,
};

/// Exports plugins from a `cdylib`, by defining the library's entry point.
///
/// Give it plugin values, or one expression after `..` that yields [`Plugin`]s. A program
/// can hold only one entry point, so use it in a crate that nothing else links.
///
/// A library can also bring [`Domain`]s, as in `export!(Throw, Bonus; domains: dice())`. The default
/// and neutral plugins of their slots need not be among the exported plugins.
///
/// ```
/// # use scrutineer_sdk::prelude::*;
/// # #[derive(Default)] struct Maze;
/// # impl Generator for Maze {
/// #     fn declare(&self) -> Declaration { Declaration::new("maze") }
/// #     fn build(&self, _: &mut Builder) -> Result<Instance> { Err(Error::refuse("a sketch")) }
/// # }
/// scrutineer_sdk::export!(Maze::default());
/// ```
#[macro_export]
macro_rules! export {
    (..$plugins:expr $(; domains: $($domain:expr),+ $(,)?)?) => {
        /// The entry point of this plugin library.
        ///
        /// # Safety
        /// `host` must point to the host's functions.
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn scrutineer_entry(
            host: *const $crate::abi::ScrHost,
        ) -> *const $crate::abi::ScrLibrary {
            static EXPORTED: ::std::sync::OnceLock<$crate::abi::Exported> =
                ::std::sync::OnceLock::new();
            let plugins = || ::std::iter::IntoIterator::into_iter($plugins).collect();
            let domains = || ::std::vec![$($($domain),+)?];
            // SAFETY: the caller vouches for `host`.
            $crate::abi::entry(unsafe { &*host }, &EXPORTED, plugins, domains)
        }
    };
    ($($plugin:expr),+ $(,)? $(; domains: $($domain:expr),+ $(,)?)?) => {
        $crate::export!(..[
            $($crate::IntoPlugin::into_plugin(&*::std::boxed::Box::leak(::std::boxed::Box::new($plugin)))),+
        ] $(; domains: $($domain),+)?);
    };
}

/// The body of the entry point that [`export!`](crate::export) defines.
#[doc(hidden)]
pub fn entry(
    host: &ScrHost,
    exported: &'static OnceLock<Exported>,
    plugins: impl FnOnce() -> Vec<Plugin<'static>>,
    domains: impl FnOnce() -> Vec<Domain>,
) -> *const ScrLibrary {
    guard(host, || {
        if exported.get().is_none() {
            let library = Exported::new(&plugins(), &domains())?;
            exported.get_or_init(|| library);
        }
        Ok(())
    });
    exported.get().map_or(ptr::null(), |exported| &exported.library)
}

/// A library's plugins and domains, lowered.
#[doc(hidden)]
pub struct Exported {
    library: ScrLibrary,
    _arena: Arena,
}

// SAFETY: the pointers lead to what the value owns and never changes.
unsafe impl Send for Exported {}
// SAFETY: as above.
unsafe impl Sync for Exported {}

impl Exported {
    fn new(plugins: &[Plugin<'static>], domains: &[Domain]) -> Result<Self> {
        let mut arena = Arena::default();
        let library = ScrLibrary {
            abi_version: SCR_ABI_VERSION,
            size: size_of::<ScrLibrary>(),
            plugins: arena.lower_each(plugins, |&plugin, _| leak_plugin(plugin))?,
            plugin_count: plugins.len(),
            domains: arena.lower_each(domains, |domain, arena| {
                let raw = lower_domain(domain, arena)?;
                Ok(arena.keep_array(vec![raw]))
            })?,
            domain_count: domains.len(),
        };
        Ok(Self { library, _arena: arena })
    }
}

/// A Rust plugin as a [`ScrPlugin`], with the memory that it points to.
pub struct Lowered<'a> {
    raw: ScrPlugin,
    _factory: Vec<Plugin<'a>>,
    _params: Vec<ScrParam>,
    _arena: Arena,
}

// SAFETY: the pointers lead to immutable data that the value owns, and to a `Sync` plugin.
unsafe impl Send for Lowered<'_> {}
// SAFETY: as above.
unsafe impl Sync for Lowered<'_> {}

impl<'a> Lowered<'a> {
    /// Lowers `plugin`. Fails if its declaration panics or holds a NUL byte.
    pub fn new(plugin: Plugin<'a>) -> Result<Self> {
        let declaration = catch(|| plugin.declare())
            .map_err(|panic| Error::Failed(format!("`declare` {panic}")))?;
        let (mut arena, place) = (Arena::default(), declaration.place.as_ref());
        let reads = &declaration.reads;
        let params = (declaration.params.iter())
            .map(|param| lower_param(param, &mut arena))
            .collect::<Result<Vec<_>>>()?;
        // Unlike a box, a vector may be moved while pointers into it are in use.
        let factory = vec![plugin];
        let raw = ScrPlugin {
            size: size_of::<ScrPlugin>(),
            kind: match declaration.kind {
                Kind::Generator => SCR_GENERATOR,
                Kind::Stage => SCR_STAGE,
                Kind::Component => SCR_COMPONENT,
            },
            flags: flag(!declaration.seeded, SCR_UNSEEDED)
                | flag(!declaration.runs_on_cpu, SCR_NO_CPU)
                | flag(!declaration.runs_on_cuda, SCR_NO_CUDA)
                | flag(declaration.capture == CaptureClass::Bounded, SCR_BOUNDED)
                | flag(declaration.capture == CaptureClass::Host, SCR_HOST_DRIVEN)
                | flag(place.is_some_and(|place| place.follows), SCR_AFTER_SLOT)
                | flag(declaration.stateful, SCR_STATEFUL)
                | flag(reads.any_topology, SCR_ANY_TOPOLOGY)
                | flag(declaration.heap_free, SCR_HEAP_FREE)
                | flag(declaration.float_atomics, SCR_FLOAT_ATOMICS)
                | flag(declaration.zero_gradient, SCR_ZERO_GRADIENT)
                | flag(declaration.is_environment, SCR_ENVIRONMENT),
            name: arena.keep(&declaration.name)?,
            summary: arena.keep(&declaration.summary)?,
            params: params.as_ptr(),
            param_count: params.len(),
            file_extension: arena.keep_optional(declaration.file_extension.as_deref())?,
            factory: factory.as_ptr().cast(),
            read_inputs: Some(read_inputs),
            build: Some(build),
            absolute_tolerance: declaration.tolerance.absolute,
            relative_tolerance: declaration.tolerance.relative,
            domain: arena.keep_optional(place.map(|place| &*place.domain))?,
            slot: arena.keep_optional(place.map(|place| &*place.slot))?,
            prefers_neutral: names(&declaration.prefers_neutral, &mut arena)?,
            made_for: arena.keep_optional(reads.made_for.as_deref())?,
            source: arena.keep_optional(reads.source.as_deref())?,
            after: names(&reads.after, &mut arena)?,
            required: names(&reads.requires, &mut arena)?,
            optional: names(&reads.optional, &mut arena)?,
            seed_bits: declaration.seed_bits,
            max_steps: declaration.max_steps.unwrap_or(0),
        };
        Ok(Self { raw, _factory: factory, _params: params, _arena: arena })
    }

    /// The vtable, whose pointers are valid while `self` lives.
    pub fn raw(&self) -> &ScrPlugin {
        &self.raw
    }
}

pub(super) fn flag(set: bool, flag: u32) -> u32 {
    if set { flag } else { 0 }
}

pub(super) fn names(list: &[String], arena: &mut Arena) -> Result<ScrNames> {
    Ok(ScrNames { names: arena.keep_list(list)?, count: list.len() })
}

fn lower_param(param: &Param, arena: &mut Arena) -> Result<ScrParam> {
    let (kind, choices) = match &param.kind {
        ParamKind::Int => (SCR_PARAM_INT, &[][..]),
        ParamKind::Float => (SCR_PARAM_FLOAT, &[][..]),
        ParamKind::Flag => (SCR_PARAM_FLAG, &[][..]),
        ParamKind::Choice(choices) => (SCR_PARAM_CHOICE, &choices[..]),
    };
    Ok(ScrParam {
        size: size_of::<ScrParam>(),
        name: arena.keep(&param.name)?,
        doc: arena.keep(&param.doc)?,
        kind,
        flags: flag(param.dynamic, SCR_DYNAMIC)
            | flag(param.min.is_some(), SCR_HAS_MIN)
            | flag(param.max.is_some(), SCR_HAS_MAX)
            | flag(param.is_capacity, SCR_CAPACITY),
        default_value: param.default,
        min: param.min.unwrap_or_default(),
        max: param.max.unwrap_or_default(),
        choices: arena.keep_list(choices)?,
        choice_count: choices.len(),
    })
}

unsafe extern "C" fn read_inputs(factory: *const c_void, inputs: *const ScrInputs) -> ScrStatus {
    // SAFETY: `factory` comes from `Lowered::new`, and the host vouches for `inputs`.
    let (plugin, inputs) = unsafe { (*factory.cast::<Plugin<'_>>(), &*inputs) };
    let path = |i| {
        // SAFETY: the host passes `path_count` terminated paths.
        let path = unsafe { CStr::from_ptr(*inputs.paths.add(i)) };
        PathBuf::from(OsStr::from_bytes(path.to_bytes()))
    };
    let files: Vec<_> = (0..inputs.path_count).map(path).collect();
    // SAFETY: the host's functions outlive the call, and the sink is used only within it.
    let (host, sink) = unsafe { (&*inputs.host, InputSink::new(*inputs)) };
    guard(host, || plugin.read_inputs(&files, &mut InputRows(sink)))
}

unsafe extern "C" fn build(
    factory: *const c_void,
    ctx: *const ScrContext,
    out: *mut ScrInstance,
) -> ScrStatus {
    // SAFETY: `factory` comes from `Lowered::new`, and the host vouches for the rest.
    let (plugin, handle, out) =
        unsafe { (*factory.cast::<Plugin<'_>>(), Handle::new(*ctx), &mut *out) };
    guard(handle.host(), || {
        let instance = plugin.build(&mut Builder(handle))?;
        lower_instance(instance, out);
        Ok(())
    })
}
