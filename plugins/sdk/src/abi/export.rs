//! Lowers a Rust plugin to the C vtable.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;
use std::sync::OnceLock;

use super::*;
use crate::{Builder, CaptureClass, Error, InputRows, Kind, Param, ParamKind, Plugin, Result};

/// Exports plugins from a `cdylib`, by defining the library's entry point.
///
/// Give it plugin values, or one expression after `..` that yields [`Plugin`]s. A program
/// can hold only one entry point, so use it in a crate that nothing else links.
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
    (..$plugins:expr) => {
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
            // SAFETY: the caller vouches for `host`.
            $crate::abi::entry(unsafe { &*host }, &EXPORTED, plugins)
        }
    };
    ($($plugin:expr),+ $(,)?) => {
        $crate::export!(..[
            $($crate::IntoPlugin::into_plugin(&*::std::boxed::Box::leak(::std::boxed::Box::new($plugin)))),+
        ]);
    };
}

/// The body of the entry point that [`export!`](crate::export) defines.
#[doc(hidden)]
pub fn entry(
    host: &ScrHost,
    exported: &'static OnceLock<Exported>,
    plugins: impl FnOnce() -> Vec<Plugin<'static>>,
) -> *const ScrLibrary {
    guard(host, String::new, || {
        if exported.get().is_none() {
            let library = Exported::new(plugins())?;
            exported.get_or_init(|| library);
        }
        Ok(())
    });
    exported.get().map_or(ptr::null(), |exported| &exported.library)
}

/// A library's plugins, lowered.
#[doc(hidden)]
pub struct Exported {
    library: ScrLibrary,
    _pointers: Vec<*const ScrPlugin>,
    _plugins: Vec<Lowered<'static>>,
}

// SAFETY: the pointers lead to what the value owns and never changes.
unsafe impl Send for Exported {}
// SAFETY: as above.
unsafe impl Sync for Exported {}

impl Exported {
    fn new(plugins: Vec<Plugin<'static>>) -> Result<Self> {
        plugins.iter().for_each(|plugin| plugin.lend_for_ever());
        let plugins = plugins.into_iter().map(Lowered::new).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = plugins.iter().map(|plugin| ptr::from_ref(plugin.raw())).collect();
        let library = ScrLibrary {
            abi_version: SCR_ABI_VERSION,
            size: size_of::<ScrLibrary>(),
            plugins: pointers.as_ptr(),
            plugin_count: pointers.len(),
        };
        Ok(Self { library, _pointers: pointers, _plugins: plugins })
    }
}

/// A Rust plugin as a [`ScrPlugin`], with the memory that it points to.
pub struct Lowered<'a> {
    raw: ScrPlugin,
    _factory: Vec<Plugin<'a>>,
    _params: Vec<ScrParam>,
    _strings: Strings,
}

// SAFETY: the pointers lead to immutable data that the value owns, and to a `Sync` plugin.
unsafe impl Send for Lowered<'_> {}
// SAFETY: as above.
unsafe impl Sync for Lowered<'_> {}

impl<'a> Lowered<'a> {
    /// Lowers `plugin`. Fails if its declaration panics or holds a NUL byte.
    pub fn new(plugin: Plugin<'a>) -> Result<Self> {
        let declaration = catch(|| plugin.declare())
            .map_err(|panic| Error::Failed(format!("`declare` panicked{panic}")))?;
        let (mut strings, place) = (Strings::default(), declaration.place.as_ref());
        let reads = &declaration.reads;
        let params = (declaration.params.iter())
            .map(|param| lower_param(param, &mut strings))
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
            name: strings.keep(&declaration.name)?,
            summary: strings.keep(&declaration.summary)?,
            params: params.as_ptr(),
            param_count: params.len(),
            file_extension: strings.keep_optional(declaration.file_extension.as_deref())?,
            factory: factory.as_ptr().cast(),
            read_inputs: Some(read_inputs),
            build: Some(build),
            absolute_tolerance: declaration.tolerance.absolute,
            relative_tolerance: declaration.tolerance.relative,
            domain: strings.keep_optional(place.map(|place| &*place.domain))?,
            slot: strings.keep_optional(place.map(|place| &*place.slot))?,
            prefers_neutral: names(&declaration.prefers_neutral, &mut strings)?,
            made_for: strings.keep_optional(reads.made_for.as_deref())?,
            source: strings.keep_optional(reads.source.as_deref())?,
            after: names(&reads.after, &mut strings)?,
            required: names(&reads.requires, &mut strings)?,
            optional: names(&reads.optional, &mut strings)?,
            seed_bits: declaration.seed_bits,
            max_steps: declaration.max_steps.unwrap_or(0),
        };
        Ok(Self { raw, _factory: factory, _params: params, _strings: strings })
    }

    /// The vtable, whose pointers are valid while `self` lives.
    pub fn raw(&self) -> &ScrPlugin {
        &self.raw
    }
}

fn flag(set: bool, flag: u32) -> u32 {
    if set { flag } else { 0 }
}

fn names(list: &[String], strings: &mut Strings) -> Result<ScrNames> {
    Ok(ScrNames { names: strings.keep_list(list)?, count: list.len() })
}

fn lower_param(param: &Param, strings: &mut Strings) -> Result<ScrParam> {
    let (kind, choices) = match &param.kind {
        ParamKind::Int => (SCR_PARAM_INT, &[][..]),
        ParamKind::Float => (SCR_PARAM_FLOAT, &[][..]),
        ParamKind::Flag => (SCR_PARAM_FLAG, &[][..]),
        ParamKind::Choice(choices) => (SCR_PARAM_CHOICE, &choices[..]),
    };
    Ok(ScrParam {
        size: size_of::<ScrParam>(),
        name: strings.keep(&param.name)?,
        doc: strings.keep(&param.doc)?,
        kind,
        flags: flag(param.dynamic, SCR_DYNAMIC)
            | flag(param.min.is_some(), SCR_HAS_MIN)
            | flag(param.max.is_some(), SCR_HAS_MAX)
            | flag(param.is_capacity, SCR_CAPACITY),
        default_value: param.default,
        min: param.min.unwrap_or_default(),
        max: param.max.unwrap_or_default(),
        choices: strings.keep_list(choices)?,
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
    guard(host, String::new, || plugin.read_inputs(&files, &mut InputRows(sink)))
}

unsafe extern "C" fn build(
    factory: *const c_void,
    ctx: *const ScrContext,
    out: *mut ScrInstance,
) -> ScrStatus {
    // SAFETY: `factory` comes from `Lowered::new`, and the host vouches for the rest.
    let (plugin, handle, out) =
        unsafe { (*factory.cast::<Plugin<'_>>(), Handle::new(*ctx), &mut *out) };
    guard(handle.host(), String::new, || {
        let instance = plugin.build(&mut Builder(handle))?;
        lower_instance(instance, out);
        Ok(())
    })
}
