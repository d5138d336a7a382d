//! What a kernel reads without having set it.

use scrutineer_emulator::control::{Fault, Name, Settings, Unset};

use super::{assert_found_with, run};
use crate::cuda::*;
use crate::rig::{Buffer, Kernel, ok};

const MARKER: u32 = 0xA5A5_A5A5;

fn poisoning(poisoned: Unset, stops_at_marker: bool) -> Settings {
    Settings { poisoned, marker: [0xA5; 8], stops_at_marker, ..Settings::PLAIN }
}

/// Outputs what `read` puts in `%r0`, after `set` and before `spoil`.
fn kernel(set: &str, read: &str, spoil: &str) -> Kernel {
    let body = format!(
        ".shared .u32 tile;
        .local .u32 depot;
        {set}
        {read} // here
        st.global.u32 [%mine], %r0;
        {spoil}"
    );
    Kernel::new("", &body)
}

const PLACES: [(Unset, &str, &str); 3] = [
    (Unset::Shared, "st.shared.u32 [tile], 3;", "ld.shared.u32 %r0, [tile];"),
    (Unset::Local, "st.local.u32 [depot], 3;", "ld.local.u32 %r0, [depot];"),
    (Unset::Registers, "mov.u32 %r1, 3;", "mov.u32 %r0, %r1;"),
];

#[test]
fn each_block_finds_the_marker_only_where_it_was_asked_for() {
    for (place, set, read) in PLACES {
        // What one block sets at its end must not reach the next.
        let (careless, careful) = (kernel("", read, set), kernel(set, read, ""));
        for poisoned in
            [Unset::Nothing, Unset::KernelMemory, Unset::Shared, Unset::Local, Unset::Registers]
        {
            let unset = if [place, Unset::KernelMemory].contains(&poisoned) { MARKER } else { 0 };
            let settings = poisoning(poisoned, false);
            assert_eq!(
                run(&careless, [3, 1], 0, settings),
                Ok(vec![unset; 3]),
                "{read} with {poisoned:?}"
            );
            assert_eq!(run(&careful, [3, 1], 0, settings), Ok(vec![3; 3]));
        }
    }
}

#[test]
fn a_register_is_unset_on_each_way_round_its_first_write() {
    // Only block 0 sets the register, and the next blocks get its storage.
    let skips = [
        ("@%p0 bra READ;", ""),
        ("@%p0 bra AWAY;", "ret; AWAY: bra READ;"),
        ("table: .branchtargets SET, READ, READ; brx.idx %block, table;", ""),
    ];
    for (skip, after) in skips {
        let set = format!("setp.ne.u32 %p0, %block, 0; {skip} SET: mov.u32 %r1, 3; READ:");
        let kernel = kernel(&set, "mov.u32 %r0, %r1;", after);
        let words = run(&kernel, [3, 1], 0, poisoning(Unset::Registers, false));
        assert_eq!(words, Ok(vec![3, MARKER, MARKER]), "{skip}");
    }
}

#[test]
fn the_first_read_of_the_marker_can_be_a_finding() {
    for (place, set, read) in &PLACES[..2] {
        let settings = poisoning(*place, true);
        assert_found_with(settings, &kernel("", read, ""), [1, 1], Fault::Unset);
        assert_eq!(run(&kernel(set, read, ""), [1, 1], 0, settings), Ok(vec![3]));
    }
}

#[test]
fn a_shuffle_from_an_absent_lane_gives_zero_or_the_marker() {
    let shuffle = kernel("add.u32 %r1, %lane, 5;", "shfl.sync.down.b32 %r0, %r1, 1, 31, 3;", "");
    assert_eq!(run(&shuffle, [1, 2], 0, Settings::PLAIN), Ok(vec![6, 0]));
    assert_eq!(run(&shuffle, [1, 2], 0, poisoning(Unset::AbsentLanes, false)), Ok(vec![6, MARKER]));
    run(&shuffle, [1, 2], 0, poisoning(Unset::AbsentLanes, true)).unwrap_err();
}

#[test]
fn a_read_of_the_marker_from_a_named_buffer_can_be_a_finding() {
    let (reader, buffer) =
        (kernel("", "ld.global.u32 %r0, [%mine];", ""), Buffer::of(&[1, MARKER]));
    (controls().describe)(buffer.address, 8, &Name::new("scratch"));
    for (poisoned, threads, status) in [("scratch", 1, 0), ("other", 2, 0), ("scratch", 2, 719)] {
        (controls().configure)(&poisoning(Unset::Buffer(Name::new(poisoned)), true));
        ok(reader.launch([1, threads], buffer.address, 0, buffer.stream));
        assert_eq!(cuStreamSynchronize(buffer.stream), status);
    }
    assert_eq!(super::take_finding().unwrap().buffer.as_str(), "scratch");
}
