//! Keeps an exception of C++ from leaving a plugin.

/// Runs `call`, which calls a plugin's code. An exception that the plugin does not catch then finds
/// no handler at all. So C++ says what was thrown, and aborts while the thrower is still on the stack.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub(super) fn contained<T, F: FnOnce() -> T>(call: F) -> T {
    /// The call, and then its result.
    struct Slot<T, F>(Option<F>, Option<T>);

    extern "C-unwind" fn run<T, F: FnOnce() -> T>(slot: *mut ()) {
        // SAFETY: it is the slot below, which nothing else uses meanwhile.
        let Slot(call, result) = unsafe { &mut *slot.cast::<Slot<T, F>>() };
        *result = call.take().map(|call| call());
    }

    let mut slot = Slot(Some(call), None);
    // SAFETY: `run` takes this type of slot.
    unsafe { call_behind_barrier((&raw mut slot).cast(), run::<T, F>) };
    slot.1.expect("the call has returned")
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
pub(super) fn contained<T>(call: impl FnOnce() -> T) -> T {
    call()
}

/// Calls `function` with `data`. The unwinder asks the code after `ret` what to do with each
/// exception that gets here. It answers 3, which is to give up, if the exception's class ends in
/// "C++" and one more byte. For all else, such as a panic, it answers 8, which is to go on.
///
/// # Safety
/// `function` must be safe to call with `data`.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[unsafe(naked)]
unsafe extern "C-unwind" fn call_behind_barrier(
    data: *mut (),
    function: extern "C-unwind" fn(*mut ()),
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".cfi_personality 0x1b, .Lscrutineer_barrier",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call rsi",
        "pop rax",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        ".Lscrutineer_barrier:",
        "shr edx, 8",
        "cmp edx, 0x432B2B",
        "mov eax, 8",
        "mov ecx, 3",
        "cmove eax, ecx",
        "ret",
    )
}
