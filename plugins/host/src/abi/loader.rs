//! Opens a plugin library in this process.

use std::collections::HashSet;
use std::error::Error as _;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use parking_lot::RwLock;
use scrutineer_sdk::Plugin;
use scrutineer_sdk::abi::{SCR_ABI_VERSION, SCR_FAILED, SCR_OK, ScrHost, ScrLibrary};

use super::table::HOST;
use super::{Foreign, read, status};
use crate::error::require;
use crate::scope::{self, Phase};
use crate::{Error, Result};

const ENTRY: &str = "scrutineer_entry";
const MAX_PLUGINS: usize = 4096;

static LOADED: RwLock<Vec<&'static [Foreign<'static>]>> = RwLock::new(Vec::new());

type Entry = unsafe extern "C" fn(*const ScrHost) -> *const ScrLibrary;

/// Opens the library at `path` and returns its plugins. It stays loaded until the process ends.
///
/// # Safety
/// The library's code runs in this process, now and whenever its plugins are used. It must keep
/// the rules of the ABI and be free of undefined behaviour.
pub unsafe fn load(path: impl AsRef<Path>) -> Result<Vec<Plugin<'static>>> {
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
    scope::enter(Phase::Cold, &"the library's declarations", || unsafe { plugins(raw) })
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
/// `raw` must be null, or a library that keeps the rules of the ABI for ever.
unsafe fn plugins(raw: *const ScrLibrary) -> Result<Vec<Plugin<'static>>> {
    // SAFETY: the version comes first in every version.
    let version = unsafe { raw.cast::<u32>().read_unaligned() };
    require!(version != 0, "its `abi_version` is 0: set it to SCR_ABI_VERSION");
    require!(
        version <= SCR_ABI_VERSION,
        "it was built for ABI version {version}, which is newer than this host's \
         {SCR_ABI_VERSION}: upgrade Scrutineer, or rebuild it with an older SDK"
    );
    // SAFETY: the layout is that of a known version, and all of it lives as long as the process.
    let plugins: Vec<_> = unsafe {
        let library = raw.read_unaligned();
        read::require_size::<ScrLibrary>(library.size, "ScrLibrary")?;
        let plugins = read::array(library.plugins, library.plugin_count, MAX_PLUGINS, "plugins")?;
        plugins.iter().map(|&plugin| Foreign::from_raw(plugin)).collect::<Result<_>>()?
    };
    require!(!plugins.is_empty(), "it exports no plugins");
    let mut names = HashSet::new();
    for name in plugins.iter().map(|plugin| plugin.declaration().name.clone()) {
        require!(
            names.insert(name.clone()),
            "duplicate name: two plugins are called `{name}`; rename one"
        );
    }
    let plugins = &*plugins.leak();
    LOADED.write().push(plugins);
    Ok(plugins.iter().map(Foreign::as_plugin).collect())
}

/// What [`load`] gave as `plugin`, if it did. That needs no second vtable around it.
pub(super) fn find(plugin: Plugin<'_>) -> Option<&'static Foreign<'static>> {
    let address: *const Foreign<'_> = match plugin {
        Plugin::Generator(it) => ptr::from_ref(it).cast(),
        Plugin::Stage(it) => ptr::from_ref(it).cast(),
        Plugin::Component(it) => ptr::from_ref(it).cast(),
        _ => return None,
    };
    LOADED.read().iter().copied().flatten().find(|&loaded| ptr::eq(loaded, address.cast()))
}
