//! Races, and the ways in which correct code avoids them.

use scrutineer_emulator::control::{Fault, Order, Settings};

use super::{assert_found, assert_quiet, run};
use crate::rig::Kernel;

/// Each thread writes its word of `space`, does `between`, and reads that of thread `thread ^ partner`.
fn exchange(space: &str, partner: u32, between: &str) -> Kernel {
    let body = format!(
        "mov.u64 %rd0, tile;
        mad.wide.u32 %rd1, %thread, 4, %rd0;
        add.u32 %r0, %thread, 1;
        st.{space}.u32 [%rd1], %r0; // here
        {between}
        xor.b32 %r1, %thread, {partner};
        mad.wide.u32 %rd1, %r1, 4, %rd0;
        ld.{space}.u32 %r0, [%rd1]; // here
        st.global.u32 [%mine], %r0;"
    );
    Kernel::new(&format!(".{space} .align 4 .u32 tile[64];"), &body)
}

#[test]
fn warps_need_a_barrier_between_them() {
    for space in ["shared", "global"] {
        assert_eq!(assert_quiet(&exchange(space, 32, "bar.sync 0;"), [1, 64])[0], 33);
        for too_little in ["", "bar.warp.sync -1;", "membar.gl;"] {
            let finding = assert_found(&exchange(space, 32, too_little), [1, 64], Fault::Race);
            assert_eq!(finding.buffer.as_str(), "tile");
        }
    }
}

#[test]
fn the_lanes_of_a_warp_need_to_sync_too() {
    let halves =
        "setp.lt.u32 %p0, %lane, 16; selp.u32 %r2, 0xFFFF, 0xFFFF0000, %p0; bar.warp.sync %r2;";
    for space in ["shared", "global"] {
        assert_eq!(assert_quiet(&exchange(space, 1, "bar.warp.sync -1;"), [1, 64])[0], 2);
        assert_quiet(&exchange(space, 1, halves), [1, 32]);
        assert_found(&exchange(space, 16, halves), [1, 32], Fault::Race);
        assert_found(&exchange(space, 1, ""), [1, 32], Fault::Race);
        assert_found(
            &exchange(space, 1, "shfl.sync.bfly.b32 %r2, %r0, 1, 31, -1;"),
            [1, 32],
            Fault::Race,
        );
    }
}

#[test]
fn a_barrier_does_not_order_blocks() {
    let kernel = Kernel::new("", "bar.sync 0; st.global.u32 [%data], %block; // here\nbar.sync 0;");
    assert_quiet(&kernel, [1, 40]);
    assert_eq!(assert_found(&kernel, [2, 1], Fault::Race).buffer.as_str(), "data");
}

#[test]
fn a_sum_needs_an_atomic() {
    let atomic = Kernel::new("", "red.global.add.u32 [%data], 1;");
    assert_eq!(assert_quiet(&atomic, [3, 40])[0], 120);
    for qualifier in ["", ".volatile"] {
        let body = format!(
            "ld{qualifier}.global.u32 %r0, [%data]; add.u32 %r0, %r0, 1; st{qualifier}.global.u32 [%data], %r0; // here"
        );
        for shape in [[1, 2], [2, 1]] {
            assert_found(&Kernel::new("", &body), shape, Fault::Race);
        }
    }
    let mixed =
        Kernel::new("", "red.global.add.u32 [%data], 1; ld.global.u32 %r0, [%data]; // here");
    assert_found(&mixed, [2, 1], Fault::Race);
}

#[test]
fn stores_race_only_if_they_overlap_and_differ() {
    let store = |body: &str| {
        Kernel::new(
            "",
            &format!("cvt.u64.u32 %rd0, %index; add.u64 %rd0, %rd0, %data;\n{body} // here"),
        )
    };
    assert_eq!(assert_quiet(&store("st.global.u32 [%data], 7;"), [2, 40])[0], 7);
    assert_eq!(assert_quiet(&store("st.global.u8 [%rd0], %index;"), [2, 2])[0], 0x0302_0100);
    assert_found(&store("st.global.u32 [%data], %index;"), [1, 2], Fault::Race);
    assert_found(
        &store("st.global.u8 [%rd0], 1; ld.global.u32 %r0, [%data];"),
        [1, 2],
        Fault::Race,
    );
}

#[test]
fn a_write_races_with_any_of_many_reads() {
    let kernel = |between| {
        let body = format!(
            "ld.global.u32 %r0, [%data]; // here\n{between}\nsetp.eq.u32 %p0, %thread, 63;\n@%p0 st.global.u32 [%data], 1; // here"
        );
        Kernel::new("", &body)
    };
    assert_quiet(&kernel("bar.sync 0;"), [1, 64]);
    assert_found(&kernel(""), [1, 64], Fault::Race);
    assert_found(&kernel("bar.warp.sync -1;"), [1, 64], Fault::Race);
}

#[test]
fn the_last_block_may_read_what_the_others_fenced() {
    let kernel = |fence| {
        let body = format!(
            "add.u32 %r0, %block, 1;
            st.global.u32 [%mine+4], %r0; // here
            {fence}
            atom.global.inc.u32 %r1, [%data], 1;
            setp.ne.u32 %p0, %r1, 1;
            @%p0 ret;
            {fence}
            ld.global.u32 %r2, [%data+4]; // here
            ld.global.u32 %r3, [%data+8]; // here
            add.u32 %r2, %r2, %r3;
            st.global.u32 [%data+12], %r2;"
        );
        Kernel::new("", &format!("setp.gt.u32 %p0, %block, 1; @%p0 ret;\n{body}"))
    };
    assert_eq!(assert_quiet(&kernel("membar.gl;"), [4, 1]), [0, 1, 2, 3]);
    assert_found(&kernel(""), [4, 1], Fault::Race);
}

#[test]
fn the_order_is_as_chosen_and_repeats() {
    let kernel = Kernel::new(
        "",
        "atom.global.add.u32 %r0, [%data], 1; setp.ne.u32 %p0, %index, 0; @%p0 st.global.u32 [%mine], %r0;",
    );
    let tickets = |order| {
        run(&kernel, [3, 64], 0, Settings { order, ..Settings::PLAIN }).unwrap()[1..].to_vec()
    };
    assert_eq!(tickets(Order::Forwards), Vec::from_iter(1..192));
    assert_eq!(tickets(Order::Backwards), Vec::from_iter((0..191).rev()));
    assert_eq!(tickets(Order::Shuffled(1)), tickets(Order::Shuffled(1)));
    assert_ne!(tickets(Order::Shuffled(1)), tickets(Order::Shuffled(2)));
}
