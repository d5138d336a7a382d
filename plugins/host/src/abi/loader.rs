//! Opens a plugin library in this process.

use std::error::Error as _;
use std::mem::{ManuallyDrop, offset_of};
use std::path::Path;
use std::ptr;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use parking_lot::RwLock;
use scrutineer_sdk::abi::{SCR_ABI_VERSION, SCR_FAILED, SCR_OK, ScrHost, ScrLibrary};
use scrutineer_sdk::{Domain, Plugin};

use super::table::HOST;
use super::{Foreign, domain, read, status};
use crate::error::require;
use crate::scope::{self, Phase};
use crate::{Error, Result};

const ENTRY: &str = "scrutineer_entry";
const MAX_PLUGINS: usize = 4096;

/// The size of an `ScrLibrary` that ends before `domains`, as the first of ABI version 1 did.
const MIN_LIBRARY_SIZE: usize = offset_of!(ScrLibrary, domains);

/// Every plugin of every library that this process has loaded.
static LOADED: RwLock<Vec<&'static Foreign<'static>>> = RwLock::new(Vec::new());

type Entry = unsafe extern "C" fn(*const ScrHost) -> *const ScrLibrary;

/// What a plugin library exports.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadedLibrary {
    /// The exported plugins, in the library's order.
    pub plugins: Vec<Plugin<'static>>,
    /// The domains that the library brings. Their slots may hold plugins that are not exported.
    pub domains: Vec<Domain>,
}

/// Opens the library at `path` and returns its plugins. It stays loaded until the process ends.
///
/// # Safety
/// The library's code runs in this process, now and whenever its plugins are used. It must keep
/// the rules of the ABI and be free of undefined behaviour.
pub unsafe fn load(path: impl AsRef<Path>) -> Result<Vec<Plugin<'static>>> {
    // SAFETY: passed on from the caller.
    let library = unsafe { load_library(path) }?;
    Ok(library.plugins)
}

/// Opens the library at `path` and returns its plugins and domains. It stays loaded until the
/// process ends.
///
/// # Safety
/// The library's code runs in this process, now and whenever its plugins are used. It must keep
/// the rules of the ABI and be free of undefined behaviour.
pub unsafe fn load_library(path: impl AsRef<Path>) -> Result<LoadedLibrary> {
    // A bare file name would be looked for on the system's library path.
    let path = Path::new(".").join(path);
    // Binding every symbol now names an unresolved one here, not in a later crash.
    let library =
        scope::enter(Phase::Cold, &"the system's loader or the library's constructors", || {
            // SAFETY: passed on from the caller.
            unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }
        });
    // Unloading would leave its thread-local destructors and panic hook dangling.
    let library = ManuallyDrop::new(library.map_err(|error| not_opened(&path, &error))?);
    // SAFETY: the ABI fixes the type of the entry point.
    let entry = unsafe { library.get::<Entry>(ENTRY) }.map_err(|_| {
        Error::Load(format!(
            "it has no entry point `{ENTRY}`: add `scrutineer_sdk::export!(...)`, or \
             `SCR_EXPORT_PLUGINS(...)` in C"
        ))
    })?;
    let name = format!("`{ENTRY}`");
    // SAFETY: passed on from the caller.
    let raw = scope::enter(Phase::Cold, &name, || unsafe { entry(&HOST) });
    status::outcome(if raw.is_null() { SCR_FAILED } else { SCR_OK })
        .map_err(|cause| Error::Load(format!("{name} returned null: {cause}")))?;
    // SAFETY: passed on from the caller.
    scope::enter(Phase::Cold, &"the library's declarations", || unsafe { read_library(raw) })
        .map_err(|error| Error::Load(error.to_string()))
}

fn not_opened(path: &Path, error: &libloading::Error) -> Error {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    let cause = cause.strip_prefix(&format!("{}: ", path.display())).unwrap_or(&cause);
    Error::Load(if cause.contains("undefined symbol") {
        format!("it has an unresolved symbol ({cause}): link it with the library that defines it")
    } else {
        format!("it cannot be opened as a shared library: {cause}")
    })
}

/// # Safety
/// `raw` must be a library that keeps the rules of the ABI for ever.
unsafe fn read_library(raw: *const ScrLibrary) -> Result<LoadedLibrary> {
    // SAFETY: passed on from the caller.
    let library = unsafe { copy_library(raw) }?;
    // SAFETY: passed on from the caller.
    let plugins = unsafe { read_plugins(&library) }?;
    // SAFETY: passed on from the caller.
    let domains = unsafe { domain::domains(&library) }?;
    Ok(LoadedLibrary { plugins: plugins.into_iter().map(register).collect(), domains })
}

/// Copies the fields that the library's `size` covers, and leaves the others zero.
///
/// # Safety
/// `raw` must point to an `ScrLibrary` of any version, with as many bytes as its `size` claims.
unsafe fn copy_library(raw: *const ScrLibrary) -> Result<ScrLibrary> {
    // SAFETY: the version comes first in every version.
    let version = unsafe { raw.cast::<u32>().read_unaligned() };
    require!(version != 0, "its `abi_version` is 0: set it to SCR_ABI_VERSION");
    require!(
        version <= SCR_ABI_VERSION,
        "it was built for ABI version {version}, which is newer than this host's \
         {SCR_ABI_VERSION}: upgrade Scrutineer, or rebuild it with an older SDK"
    );
    // SAFETY: every library of a known version has a `size`.
    let size =
        unsafe { raw.byte_add(offset_of!(ScrLibrary, size)).cast::<usize>().read_unaligned() };
    // SAFETY: passed on from the caller, and zero is a value of every field.
    unsafe { read::grown(raw, size, &[MIN_LIBRARY_SIZE], "ScrLibrary") }
}

/// # Safety
/// The plugins of `library` must keep the rules of the ABI for ever.
unsafe fn read_plugins(library: &ScrLibrary) -> Result<Vec<Foreign<'static>>> {
    // SAFETY: passed on from the caller.
    let plugins: Vec<_> = unsafe {
        let pointers = read::array(library.plugins, library.plugin_count, MAX_PLUGINS, "plugins")?;
        pointers.iter().map(|&plugin| Foreign::from_raw(plugin)).collect::<Result<_>>()?
    };
    require!(!plugins.is_empty(), "it exports no plugins");
    domain::require_unique(plugins.iter().map(|plugin| &plugin.declaration().name), "plugins")?;
    Ok(plugins)
}

/// Keeps a library's plugin for the rest of the process, so that [`find`] knows it.
pub(super) fn register(plugin: Foreign<'static>) -> Plugin<'static> {
    let plugin = &*Box::leak(Box::new(plugin));
    LOADED.write().push(plugin);
    plugin.as_plugin()
}

/// The loaded plugin behind `plugin`, if there is one. It needs no second vtable around it.
pub(super) fn find(plugin: Plugin<'_>) -> Option<&'static Foreign<'static>> {
    let address: *const Foreign<'_> = match plugin {
        Plugin::Generator(generator) => ptr::from_ref(generator).cast(),
        Plugin::Stage(stage) => ptr::from_ref(stage).cast(),
        Plugin::Component(component) => ptr::from_ref(component).cast(),
        _ => return None,
    };
    LOADED.read().iter().copied().find(|&loaded| ptr::eq(loaded, address.cast()))
}
