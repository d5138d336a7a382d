//! Defines functions of the C library in the program itself, so that every caller comes here first.

use std::ffi::{CStr, c_int, c_void};
use std::hint::black_box;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use scrutineer_host::scope;

use super::calls::{self, Family};
use super::{clock, ledger};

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

    fn next(&self) -> *mut c_void {
        if self.next.load(Relaxed).is_null() {
            // SAFETY: the name is terminated.
            let next =
                calls::unwatched(|| unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) });
            self.next.store(next, Relaxed);
        }
        self.next.load(Relaxed)
    }
}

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

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut c_void;
    fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

#[inline(always)]
fn allocated(function: &'static str, block: *mut c_void, size: usize) -> *mut c_void {
    if scope::current().is_some() {
        calls::note(Family::Heap, function);
        ledger::enter(block.addr(), size);
    }
    block
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    // SAFETY: it passes its caller's arguments on, as do those below.
    allocated("malloc", unsafe { __libc_malloc(size) }, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: as in `malloc`.
    allocated("calloc", unsafe { __libc_calloc(count, size) }, count.wrapping_mul(size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    ledger::strike(block.addr());
    // SAFETY: as in `malloc`.
    allocated("realloc", unsafe { __libc_realloc(block, size) }, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: as in `malloc`.
    allocated("aligned_alloc", unsafe { __libc_memalign(alignment, size) }, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
        return libc::EINVAL;
    }
    // SAFETY: as in `malloc`.
    let block = allocated("posix_memalign", unsafe { __libc_memalign(alignment, size) }, size);
    if block.is_null() {
        return libc::ENOMEM;
    }
    // SAFETY: the caller gives a place for the address.
    unsafe { out.write(block) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    ledger::strike(block.addr());
    // SAFETY: as in `malloc`.
    unsafe { __libc_free(block) }
}

/// Only the calendar moves. A deadline on a monotonic clock that had leapt would never come.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(id: libc::clockid_t, now: *mut libc::timespec) -> c_int {
    static HOOK: Hook = Hook::new("clock_gettime\0");
    type Real = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int;
    // SAFETY: that is the function's type, and it has filled `now` if it succeeds.
    unsafe {
        let status = std::mem::transmute::<*mut c_void, Real>(HOOK.next())(id, now);
        if status == 0 && matches!(id, libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE) {
            (*now).tv_sec += clock::leap();
        }
        status
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gettimeofday(now: *mut libc::timeval, zone: *mut c_void) -> c_int {
    static HOOK: Hook = Hook::new("gettimeofday\0");
    type Real = unsafe extern "C" fn(*mut libc::timeval, *mut c_void) -> c_int;
    // SAFETY: as in `clock_gettime`, and `now` may be null.
    unsafe {
        let status = std::mem::transmute::<*mut c_void, Real>(HOOK.next())(now, zone);
        now.as_mut().into_iter().for_each(|now| now.tv_sec += clock::leap());
        status
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn time(out: *mut libc::time_t) -> libc::time_t {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the caller gives null, or a place for the time.
    unsafe {
        clock_gettime(libc::CLOCK_REALTIME_COARSE, &mut now);
        out.as_mut().into_iter().for_each(|out| *out = now.tv_sec);
    }
    now.tv_sec
}

/// A linker option can hide the hooks from libraries, and a tool such as Valgrind replaces the
/// heap's.
pub(super) fn require_live(family: Family) -> Result<(), String> {
    let (name, ours) = match family {
        Family::Heap => (c"malloc", malloc as *mut c_void),
        Family::Random => (c"rand", rand as *mut c_void),
        Family::Blocking => (c"fprintf", fprintf as *mut c_void),
        Family::State => (c"setenv", setenv as *mut c_void),
        Family::Clock => (c"time", time as *mut c_void),
    };
    // SAFETY: the name is terminated.
    let seen_by_libraries = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    let canary = || {
        let allocate: unsafe extern "C" fn(usize) -> *mut c_void = black_box(malloc);
        // SAFETY: it frees what it has just allocated.
        scope::as_plugin(|| unsafe { free(allocate(1)) });
    };
    let is_called = family != Family::Heap || !calls::watch(family, |_| true, canary).1.is_empty();
    if seen_by_libraries == ours && is_called {
        return Ok(());
    }
    Err(format!(
        "the kit's `{}` is hidden or replaced, as by a linker option or Valgrind",
        name.to_string_lossy()
    ))
}
