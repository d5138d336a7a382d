//! Defines functions of the C library in the program itself, so that every caller comes here first.

mod heap;
mod loader;

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::calls::{self, Family};
use super::clock;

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
        let found = calls::unwatched(|| next_definition(self.name));
        self.next.store(found, Relaxed);
        found
    }
}

/// The address that the function `name` would have without the hooks, or null.
fn next_definition(name: &CStr) -> *mut c_void {
    // SAFETY: the name is terminated.
    unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }
}

/// Defines functions that note each call and pass it on.
///
/// Stable Rust cannot define a variadic function, so one body serves every signature: it saves the
/// registers that hold arguments, tells of the call, and jumps to the real function.
macro_rules! forward {
    ($($family:ident: $($name:ident)+;)+) => {$($(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            extern "C" fn announce() -> *mut c_void {
                static HOOK: Hook = Hook::new(concat!(stringify!($name), "\0"));
                calls::note(Family::$family, stringify!($name));
                HOOK.next()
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

// The C library's own calls do not come here, so its stdio needs hooks beside those of `write`.
forward! {
    Random: rand srand random srandom initstate setstate drand48 lrand48 mrand48 srand48 seed48;
    Blocking: sleep usleep nanosleep clock_nanosleep poll select system popen dlopen
        open open64 __open_2 __open64_2 openat openat64 creat fopen fopen64 freopen opendir
        read __read_chk pread pread64 readv write pwrite pwrite64 writev fsync connect send recv
        printf __printf_chk fprintf __fprintf_chk vprintf vfprintf __vfprintf_chk dprintf perror
        puts fputs putc fputc putchar fwrite fflush fread fgets fgetc getc getline;
    State: setenv unsetenv putenv clearenv setlocale chdir fchdir signal __sysv_signal sigaction;
}

/// Only the calendar moves. A deadline on a monotonic clock that had leapt would never come.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(id: libc::clockid_t, now: *mut libc::timespec) -> c_int {
    static HOOK: Hook = Hook::new("clock_gettime\0");
    type Real = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int;
    // SAFETY: the C library defines the function with this type.
    let real = unsafe { std::mem::transmute::<*mut c_void, Real>(HOOK.next()) };
    // SAFETY: the arguments are the caller's.
    let status = unsafe { real(id, now) };
    let is_calendar = matches!(id, libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE);
    if status == 0 && is_calendar {
        // SAFETY: the call succeeded, so it has filled `now`.
        unsafe { (*now).tv_sec += clock::leap() };
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gettimeofday(now: *mut libc::timeval, zone: *mut c_void) -> c_int {
    static HOOK: Hook = Hook::new("gettimeofday\0");
    type Real = unsafe extern "C" fn(*mut libc::timeval, *mut c_void) -> c_int;
    // SAFETY: the C library defines the function with this type.
    let real = unsafe { std::mem::transmute::<*mut c_void, Real>(HOOK.next()) };
    // SAFETY: the arguments are the caller's.
    let status = unsafe { real(now, zone) };
    // SAFETY: the caller gives null, or a place for the time.
    if let Some(now) = unsafe { now.as_mut() } {
        now.tv_sec += clock::leap();
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn time(out: *mut libc::time_t) -> libc::time_t {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `now`.
    unsafe { clock_gettime(libc::CLOCK_REALTIME_COARSE, &mut now) };
    if !out.is_null() {
        // SAFETY: the caller gives a place for the time.
        unsafe { out.write(now.tv_sec) };
    }
    now.tv_sec
}

/// Fails unless the calls of `family` reach the hooks. A linker option can hide the hooks from
/// libraries, and a tool such as Valgrind replaces those of the heap.
pub(super) fn require_live(family: Family) -> Result<(), String> {
    let (name, hook) = match family {
        Family::Heap => (c"malloc", heap::malloc as *mut c_void),
        Family::Random => (c"rand", rand as *mut c_void),
        Family::Blocking => (c"fprintf", fprintf as *mut c_void),
        Family::State => (c"setenv", setenv as *mut c_void),
        Family::Clock => (c"time", time as *mut c_void),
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
