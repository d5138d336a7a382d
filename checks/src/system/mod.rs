//! All that the checks need of the operating system and the C library.

use std::cell::Cell;
use std::thread::LocalKey;

use scopeguard::defer;

mod address_filter;
pub(crate) mod calls;
pub(crate) mod clock;
pub(crate) mod crash;
mod floats;
pub(crate) mod handles;
pub(crate) mod heap;
#[cfg(all(
    any(feature = "hooks", not(feature = "no-hooks")),
    target_os = "linux",
    target_env = "gnu",
    target_arch = "x86_64",
    not(target_feature = "crt-static")
))]
mod hooks;
pub(crate) mod ledger;
pub(crate) mod libraries;
pub(crate) mod loading;
pub(crate) mod origin;
pub(crate) mod other_threads;
pub(crate) mod pages;
pub(crate) mod sanitizer;
pub(crate) mod sparse_memory;
pub(crate) mod stack;
pub(crate) mod state;
pub(crate) mod symbols;
pub(crate) mod threads;

#[cfg(not(all(
    any(feature = "hooks", not(feature = "no-hooks")),
    target_os = "linux",
    target_env = "gnu",
    target_arch = "x86_64",
    not(target_feature = "crt-static")
)))]
mod hooks {
    pub(super) fn require_live(_: super::calls::Family) -> Result<(), String> {
        let reason = if cfg!(all(feature = "no-hooks", not(feature = "hooks"))) {
            "calls into the C library are not seen with the feature `no-hooks`, which is for a \
             program that defines `malloc` itself: drop it, or add the feature `hooks`, which \
             overrides it"
        } else {
            "calls into the C library are seen only on x86-64 Linux with a shared glibc"
        };
        Err(reason.to_owned())
    }

    pub(super) fn look_up_all() {}

    pub(super) fn dispatching<T>(body: impl FnOnce() -> T) -> (T, bool) {
        (body(), false)
    }
}

/// Whether the checks can see the calls that plugin code makes into the C library.
pub fn are_hooks_live() -> bool {
    [calls::Family::Heap, calls::Family::Clock].iter().all(|family| family.require_live().is_ok())
}

/// Sets a thread-local `variable` to `value` while `body` runs.
fn with_value<V: Copy, T>(
    variable: &'static LocalKey<Cell<V>>,
    value: V,
    body: impl FnOnce() -> T,
) -> T {
    let outer = variable.replace(value);
    defer! { variable.set(outer) }
    body()
}
