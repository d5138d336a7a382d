//! Kernels that never end, and kernels that wait for each other but must.

use std::sync::atomic::{AtomicBool, Ordering};

use scrutineer_emulator::control::{Fault, Settings};

use super::{WATCHFUL, assert_found, assert_quiet, run};
use crate::cuda::controls;
use crate::rig::Kernel;

fn count_to(end: u32) -> Kernel {
    let body = format!(
        "mov.u32 %r0, 0;\nLOOP: add.u32 %r0, %r0, 2; setp.ne.u32 %p0, %r0, {end}; @%p0 bra LOOP; // here"
    );
    Kernel::new("", &body)
}

#[test]
fn a_loop_ends_within_the_budget_of_each_block() {
    assert_quiet(&count_to(200_000), [5, 1]);
    assert_found(&count_to(1), [2, 40], Fault::Endless);
    assert_eq!(run(&count_to(200_000), [1, 1], 0, Settings { budget: 1000, ..WATCHFUL }), Err(702));
}

#[test]
fn a_long_kernel_notes_its_progress() {
    static WAS_NOTED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note() {
        WAS_NOTED.store(true, Ordering::Relaxed);
    }
    let kernel = count_to(1);
    (controls().on_progress)(note);
    assert_eq!(run(&kernel, [1, 1], 0, Settings { budget: 1 << 23, ..Settings::PLAIN }), Err(702));
    assert!(WAS_NOTED.load(Ordering::Relaxed));
}

fn spin_lock(release: &str) -> Kernel {
    let body = format!(
        "LOCK: atom.global.cas.b32 %r0, [%data], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra LOCK; // here
        membar.gl;
        ld.global.u32 %r1, [%data+4];
        add.u32 %r1, %r1, 1;
        st.global.u32 [%data+4], %r1;
        membar.gl;
        {release}"
    );
    Kernel::new("", &body)
}

#[test]
fn a_spin_lock_is_passed_on() {
    assert_eq!(
        assert_quiet(&spin_lock("atom.global.exch.b32 %r0, [%data], 0;"), [2, 70])[..2],
        [0, 140]
    );
    assert_found(&spin_lock(""), [1, 2], Fault::Endless);
}

/// The thread with index `waiter` waits for a flag, and copies what `setter` wrote before setting it.
fn hand_over(setter: u32, waiter: u32, [set, get]: [&str; 2]) -> Kernel {
    let body = format!(
        "setp.eq.u32 %p0, %index, {setter};
        @%p0 bra SET;
        setp.ne.u32 %p0, %index, {waiter};
        @%p0 ret;
        WAIT: {get}; setp.eq.u32 %p0, %r0, 0; @%p0 bra WAIT;
        membar.gl;
        ld.global.u32 %r0, [%data+4];
        st.global.u32 [%data+8], %r0;
        ret;
        SET: st.global.u32 [%data+4], 42;
        membar.gl;
        {set};"
    );
    Kernel::new("", &body)
}

const FLAGS: [[&str; 2]; 2] = [
    ["atom.global.exch.b32 %r0, [%data], 1", "atom.global.add.u32 %r0, [%data], 0"],
    ["st.release.gpu.global.u32 [%data], 1", "ld.acquire.gpu.global.u32 %r0, [%data]"],
];

#[test]
fn a_thread_may_wait_for_a_flag_from_its_own_block() {
    for flag in FLAGS {
        for (setter, waiter) in [(0, 1), (1, 0), (0, 40), (40, 0)] {
            assert_eq!(assert_quiet(&hand_over(setter, waiter, flag), [1, 64])[2], 42);
        }
    }
}

#[test]
fn a_thread_may_wait_for_a_flag_from_another_block() {
    for flag in FLAGS {
        for (setter, waiter) in [(0, 4), (4, 0)] {
            assert_eq!(assert_quiet(&hand_over(setter, waiter, flag), [2, 4])[2], 42);
        }
    }
}

#[test]
fn a_trap_names_its_thread() {
    let kernel = Kernel::new("", "setp.eq.u32 %p0, %index, 45;\n@%p0 trap; // here");
    assert_quiet(&kernel, [1, 45]);
    assert_eq!(assert_found(&kernel, [2, 40], Fault::Trap).thread, 45);
}

#[test]
fn a_failed_assertion_gives_its_text() {
    let kernel = Kernel::new(
        ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
        .global .b8 text[6] = {110, 32, 62, 32, 48, 0};",
        "cvta.global.u64 %rd0, text;
        {
            .param .b64 a; .param .b64 b; .param .b32 c; .param .b64 d; .param .b64 e;
            st.param.b64 [a], %rd0; st.param.b64 [b], %rd0; st.param.b32 [c], 7;
            st.param.b64 [d], %rd0; st.param.b64 [e], 1;
            call.uni __assertfail, (a, b, c, d, e); // here
        }",
    );
    assert!(assert_found(&kernel, [1, 1], Fault::Trap).message.as_str().contains("n > 0"));
}
