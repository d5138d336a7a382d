//! Lowers all that a library exports.

use std::ptr;
use std::sync::OnceLock;

use super::domain::lower_domain;
use super::plugin::leak_plugin;
use crate::error::Result;
use crate::ffi::{Arena, guard};
use crate::plugin::{Domain, Plugin};
use crate::raw::{SCR_ABI_VERSION, ScrHost, ScrLibrary};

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
    match exported.get() {
        Some(exported) => &exported.library,
        None => ptr::null(),
    }
}

/// A library's plugins and domains, lowered.
#[doc(hidden)]
pub struct Exported {
    library: ScrLibrary,
    _arena: Arena,
}

// SAFETY: the pointers lead to plain data that the value owns, and to leaked `Sync` plugins.
unsafe impl Send for Exported {}
// SAFETY: nothing that the pointers lead to ever changes.
unsafe impl Sync for Exported {}

impl Exported {
    fn new(plugins: &[Plugin<'static>], domains: &[Domain]) -> Result<Self> {
        let mut arena = Arena::default();
        let library = ScrLibrary {
            abi_version: SCR_ABI_VERSION,
            size: size_of::<ScrLibrary>(),
            plugins: arena.lower_each(plugins, |&plugin, _| leak_plugin(plugin))?,
            plugin_count: plugins.len(),
            domains: arena.lower_each(domains, lower_domain)?,
            domain_count: domains.len(),
        };
        Ok(Self { library, _arena: arena })
    }
}
