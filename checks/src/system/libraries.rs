//! Lists the shared libraries that this process has loaded.

use std::collections::BTreeSet;
use std::path::PathBuf;

use parking_lot::Mutex;

static SEEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// The path of each library that is loaded. With the hooks, those that have been closed are among
/// them.
pub fn loaded_libraries() -> Vec<PathBuf> {
    remember_loaded();
    SEEN.lock().iter().cloned().collect()
}

/// Notes the libraries that are loaded now.
pub(super) fn remember_loaded() {
    // The loader's lock is not taken under this one, since its holder may be on the way here.
    let loaded = loaded_now();
    SEEN.lock().extend(loaded);
}

#[cfg(target_os = "linux")]
fn loaded_now() -> Vec<PathBuf> {
    use std::ffi::{CStr, OsStr, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;

    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the list that it was given.
        let (name, paths) = unsafe { ((*info).dlpi_name, &mut *paths.cast::<Vec<PathBuf>>()) };
        if name.is_null() {
            return 0;
        }
        // SAFETY: the loader's names are terminated.
        let name = unsafe { CStr::from_ptr(name) }.to_bytes();
        // The program and the kernel's own library have no path.
        if name.contains(&b'/') {
            paths.push(OsStr::from_bytes(name).into());
        }
        0
    }

    let mut paths: Vec<PathBuf> = Vec::new();
    // SAFETY: `add` takes this type of list, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}

#[cfg(not(target_os = "linux"))]
fn loaded_now() -> Vec<PathBuf> {
    Vec::new()
}
