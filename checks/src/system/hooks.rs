//! Defines functions of the C library in the program itself, so that every caller comes here first.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::calls::{self, Family};

/// A function that is forwarded to the next library that defines it.
struct Hook {
    name: &'static CStr,
    next: AtomicPtr<c_void>,
}

impl Hook {
    const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("a name ends in NUL")
        };
        Self { name, next: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// The address of the function in the next library, which is looked up at the first call.
    fn next(&self) -> *mut c_void {
        let known = self.next.load(Relaxed);
        if !known.is_null() {
            return known;
        }
        let found = calls::unwatched(|| current_version(self.name));
        let found = if found.is_null() { not_implemented as *mut c_void } else { found };
        self.next.store(found, Relaxed);
        found
    }
}

/// The address that the function `name` would have without the hooks, or null.
fn next_definition(name: &CStr) -> *mut c_void {
    // SAFETY: the name is terminated.
    unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }
}

/// As [`next_definition`]. Before glibc 2.36, that gives the oldest version of a function, and the
/// oldest condition variables have another layout.
fn current_version(name: &CStr) -> *mut c_void {
    if name != c"pthread_cond_timedwait" {
        return next_definition(name);
    }
    // SAFETY: both names are terminated.
    unsafe { libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.3.2".as_ptr()) }
}

/// Stands in for a function that this version of the C library lacks.
extern "C" fn not_implemented() -> isize {
    set_errno(libc::ENOSYS);
    -1
}

fn errno() -> c_int {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe { libc::__errno_location().read() }
}

fn set_errno(value: c_int) {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe { libc::__errno_location().write(value) }
}

/// Declares a [`Hook`] for each name, in a module of that name, and a function that looks all up.
macro_rules! declare_hooks {
    ($($name:ident)+) => {
        $(mod $name {
            use crate::system::hooks::Hook;
            pub(super) static HOOK: Hook = Hook::new(concat!(stringify!($name), "\0"));
        })+

        pub(super) fn look_up() {
            $($name::HOOK.next();)+
        }
    };
}

/// Defines functions that note each call and pass it on.
///
/// Stable Rust cannot define a variadic function, so one body serves every signature: it saves the
/// registers that hold arguments, tells of the call, and jumps to the real function.
macro_rules! forward {
    ($($family:expr => $($name:ident)+;)+) => {
        declare_hooks!($($($name)+)+);
        $($(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        pub(super) unsafe extern "C" fn $name() {
            extern "C" fn announce() -> *mut c_void {
                calls::note($family, stringify!($name));
                $name::HOOK.next()
            }
            std::arch::naked_asm!(
                ".cfi_startproc",
                ".irp r, rdi, rsi, rdx, rcx, r8, r9, rax", "push \\r", ".cfi_adjust_cfa_offset 8", ".endr",
                "sub rsp, 128", ".cfi_adjust_cfa_offset 128",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups [rsp + 16 * \\n], xmm\\n", ".endr",
                "call {announce}",
                "mov r11, rax",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups xmm\\n, [rsp + 16 * \\n]", ".endr",
                "add rsp, 128", ".cfi_adjust_cfa_offset -128",
                ".irp r, rax, r9, r8, rcx, rdx, rsi, rdi", "pop \\r", ".cfi_adjust_cfa_offset -8", ".endr",
                "jmp r11",
                ".cfi_endproc",
                announce = sym announce,
            )
        }
    )+)+};
}

/// One call of a function that takes at most six integers or pointers, and gives one or nothing.
#[derive(Clone, Copy)]
struct Call {
    function: &'static str,
    hook: &'static Hook,
    /// Those past the function's own hold anything.
    args: [usize; 6],
}

impl Call {
    /// Makes the call. Of a result that is an `int`, only the low half counts.
    ///
    /// # Safety
    /// The arguments must suit the function.
    unsafe fn pass_on(self) -> usize {
        // A thread that is cancelled unwinds. A variadic call also suits a function that is not.
        type Real = unsafe extern "C-unwind" fn(usize, ...) -> usize;
        let [a, b, c, d, e, f] = self.args;
        // SAFETY: on this platform all such functions are called alike.
        unsafe { std::mem::transmute::<*mut c_void, Real>(self.hook.next())(a, b, c, d, e, f) }
    }
}

/// Defines functions that hand each [`Call`] to a wrapper, which passes it on.
///
/// Each is only a jump, so that the compiler never sees two types for one name.
macro_rules! wrap {
    ($($wrapper:expr => $($name:ident)+;)+) => {
        declare_hooks!($($($name)+)+);
        $($(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        pub(super) unsafe extern "C" fn $name() {
            unsafe extern "C-unwind" fn enter(
                a: usize, b: usize, c: usize, d: usize, e: usize, f: usize,
            ) -> usize {
                let args = [a, b, c, d, e, f];
                let call = Call { function: stringify!($name), hook: &$name::HOOK, args };
                // SAFETY: the wrapper is that of this function, and the arguments are the caller's.
                unsafe { $wrapper(call) }
            }
            std::arch::naked_asm!("jmp {enter}", enter = sym enter)
        }
    )+)+};
}

// These come after the macros that they use.
mod descriptors;
mod dispatch;
mod heap;
mod loader;
mod locale;
mod mappings;
mod noted;
mod syscalls;
mod threads;
mod time;

pub(super) use dispatch::dispatching;

/// Looks up all functions now. A library holds the loader's lock while it loads, so a lookup on a
/// thread that it waits for would never end.
pub(super) fn look_up_all() {
    descriptors::look_up();
    locale::look_up();
    mappings::look_up();
    noted::look_up();
    threads::look_up();
    time::look_up();
}

/// Fails unless the calls of `family` reach the hooks. A linker option can hide the hooks from
/// libraries, and a tool such as Valgrind replaces those of the heap.
pub(super) fn require_live(family: Family) -> Result<(), String> {
    mappings::find_out_whose_they_are();
    let (name, hook) = match family {
        Family::Heap => (c"malloc", heap::malloc as *mut c_void),
        Family::Random => (c"rand", noted::rand as *mut c_void),
        Family::Blocking | Family::SystemCall => (c"fprintf", noted::fprintf as *mut c_void),
        Family::Mapping => (c"mmap", mappings::mmap as *mut c_void),
        Family::Threading => (c"pthread_create", threads::pthread_create as *mut c_void),
        Family::State(_) => (c"setenv", noted::setenv as *mut c_void),
        Family::Clock => (c"time", time::time as *mut c_void),
    };
    // SAFETY: the name is terminated.
    let seen_by_libraries = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    let is_replaced = family == Family::Heap && !heap::is_malloc_noted();
    if seen_by_libraries == hook && !is_replaced {
        return Ok(());
    }
    Err(format!(
        "the kit's `{}` is hidden or replaced, as by a linker option or Valgrind",
        name.to_string_lossy()
    ))
}
