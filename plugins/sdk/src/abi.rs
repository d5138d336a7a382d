//! The C ABI, through which every plugin is called, linked or loaded.
//!
//! Plugin authors need only [`export!`](crate::export). The rest is for hosts; `scrutineer.h` is
//! generated from it.

#[cfg(feature = "serde")]
pub use crate::adapt::DocumentKernel;
pub use crate::adapt::{EnvFunctions, EpisodeRules, RawEnv};
pub use crate::error::{FailedThread, Failure, SourceLine};
pub use crate::ffi::panic_message;
pub use crate::lower::{Exported, Lowered, entry};
pub use crate::plugin::Borrowed;
pub use crate::raw::*;

/// Exports plugins from a `cdylib`, by defining the library's entry point.
///
/// Give it plugin values, or one expression after `..` that yields [`Plugin`](crate::Plugin)s. A
/// program can hold only one entry point, so use it in a crate that nothing else links.
///
/// A library can also bring [`Domain`](crate::Domain)s, as in
/// `export!(Throw, Bonus; domains: dice())`. The default and neutral plugins of their slots need
/// not be among the exported plugins.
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
            $({
                let leaked = &*::std::boxed::Box::leak(::std::boxed::Box::new($plugin));
                $crate::IntoPlugin::into_plugin(leaked)
            }),+
        ] $(; domains: $($domain),+)?);
    };
}
