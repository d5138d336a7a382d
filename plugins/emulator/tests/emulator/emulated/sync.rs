//! Misused barriers and collectives.

use scrutineer_emulator::control::Fault;

use super::{assert_found, assert_quiet};
use crate::rig::Kernel;

/// Threads below `split` do `low`, and the rest do `high`.
fn branches(split: u32, low: &str, high: &str) -> Kernel {
    let body = format!(
        "setp.lt.u32 %p0, %thread, {split};
        @%p0 bra LOW;
        {high} // here
        bra DONE;
        LOW: {low} // here
        DONE: st.global.u32 [%mine], 1;"
    );
    Kernel::new("", &body)
}

#[test]
fn all_threads_wait_at_the_same_barrier() {
    assert_quiet(&branches(64, "bar.sync 0;", "bar.sync 0;"), [2, 64]);
    for split in [5, 32] {
        assert_found(&branches(split, "bar.sync 0;", "bar.sync 0;"), [2, 64], Fault::Sync);
        assert_found(&branches(split, "barrier.sync 0;", "barrier.sync 1;"), [2, 64], Fault::Sync);
        // A barrier that is not aligned may be reached in different places.
        assert_quiet(&branches(split, "barrier.sync 0;", "barrier.sync 0;"), [2, 64]);
    }
}

#[test]
fn threads_that_have_left_hold_nothing_up() {
    for split in [5, 32] {
        for wait in ["bar.sync 0;", "bar.warp.sync -1;", "vote.sync.ballot.b32 %r0, %p0, -1;"] {
            assert_eq!(
                assert_quiet(&branches(split, wait, "ret;"), [1, 64]).iter().sum::<u32>(),
                split
            );
        }
    }
}

#[test]
fn a_lane_is_in_its_own_mask() {
    for collective in [
        "shfl.sync.idx.b32 %r0, %lane, 0, 31,",
        "vote.sync.any.pred %p1, %p0,",
        "match.any.sync.b32 %r0, %lane,",
        "bar.warp.sync",
    ] {
        let collective = format!("{collective} 0xFFFF;");
        assert_quiet(&branches(16, &collective, ""), [1, 32]);
        assert_found(&branches(17, &collective, ""), [1, 32], Fault::Sync);
    }
}

#[test]
fn the_lanes_of_a_mask_all_come_to_its_collective() {
    let shuffle = |mask| format!("shfl.sync.idx.b32 %r0, %lane, 0, 31, {mask}; bar.sync 0;");
    let without_barrier = "shfl.sync.idx.b32 %r0, %lane, 0, 31, -1;";
    assert_quiet(&branches(32, &shuffle("-1"), ""), [1, 32]);
    assert_found(&branches(16, &shuffle("-1"), "bar.sync 0;"), [1, 32], Fault::Sync);
    assert_found(
        &branches(16, without_barrier, "vote.sync.any.pred %p1, %p0, -1;"),
        [1, 32],
        Fault::Sync,
    );
}
