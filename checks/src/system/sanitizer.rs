//! Finds out whether AddressSanitizer is in this process.

use std::sync::LazyLock;

/// Why the kit's own probes of the heap are off beside it.
pub(crate) const HAS_THE_HEAP: &str = "AddressSanitizer has taken over the heap";

/// Whether the runtime of AddressSanitizer is loaded. It can only be loaded before all else.
pub fn has_address_sanitizer() -> bool {
    static IS_LOADED: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: the name is terminated.
        !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__asan_init".as_ptr()) }.is_null()
    });
    *IS_LOADED
}
