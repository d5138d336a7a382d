//! Notes a library before it is closed, since it is still a part of the plugin's build.

use std::ffi::{c_int, c_void};
use std::mem;

use scrutineer_host::scope;

use super::Hook;
use crate::system::libraries;

type Close = unsafe extern "C" fn(*mut c_void) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    static HOOK: Hook = Hook::new("dlclose\0");
    scope::suspend(libraries::remember_loaded);
    // SAFETY: the next `dlclose` has this type, and gets the caller's own argument.
    unsafe { mem::transmute::<*mut c_void, Close>(HOOK.next())(handle) }
}
