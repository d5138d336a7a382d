//! All that the checks need of the operating system and the C library.

pub(crate) mod calls;
pub(crate) mod clock;
#[cfg(all(
    feature = "hooks",
    target_os = "linux",
    target_env = "gnu",
    target_arch = "x86_64",
    not(target_feature = "crt-static")
))]
mod hooks;
pub(crate) mod ledger;
pub(crate) mod pages;
pub(crate) mod stack;
pub(crate) mod state;
pub(crate) mod threads;

#[cfg(not(all(
    feature = "hooks",
    target_os = "linux",
    target_env = "gnu",
    target_arch = "x86_64",
    not(target_feature = "crt-static")
)))]
mod hooks {
    pub(super) fn require_live(_: super::calls::Family) -> Result<(), String> {
        Err("calls into the C library are seen only on x86-64 Linux with a shared glibc, and with the feature `hooks`".into())
    }
}

/// Runs `body` with a thread's variable at `value`.
fn with<V: Copy, T>(
    variable: &'static std::thread::LocalKey<std::cell::Cell<V>>,
    value: V,
    body: impl FnOnce() -> T,
) -> T {
    let outer = variable.replace(value);
    let _restore = scrutineer_host::scope::Finally(|| variable.set(outer));
    body()
}
