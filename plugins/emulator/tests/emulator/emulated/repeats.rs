//! Loads and stores that run again, and so start from the buffer that they went to last.

use scrutineer_emulator::control::{Fault, Name, Settings};

use super::{WATCHFUL, assert_found, assert_quiet, run, take_finding};
use crate::cuda::*;
use crate::rig::{Buffer, Kernel, ok};

/// Each access goes to `%rd0`, and has so many bytes.
const ACCESSES: [(&str, i64); 6] = [
    ("ld.global.u32 %r0, [%rd0]", 4),
    ("st.global.u32 [%rd0], %r0", 4),
    ("ld.global.u64 %rd1, [%rd0]", 8),
    ("st.global.u64 [%rd0], %rd1", 8),
    ("ld.u32 %r0, [%rd0]", 4),
    ("st.u64 [%rd0], %rd1", 8),
];

/// Runs `body` three times, with `%r9` counting from 0.
fn thrice(body: &str) -> String {
    format!(
        "mov.u32 %r9, 0;
        AGAIN:
        {body}
        add.u32 %r9, %r9, 1;
        setp.lt.u32 %p3, %r9, 3;
        @%p3 bra AGAIN;"
    )
}

/// Thread 21 alone makes `access`: twice at the buffer's start, and then `offset` bytes from there.
fn ending_at(access: &str, offset: i64) -> Kernel {
    let body = format!(
        "setp.eq.u32 %p0, %r9, 2;
        selp.b64 %rd0, {offset}, 0, %p0;
        add.u64 %rd0, %rd0, %data;
        setp.eq.u32 %p1, %thread, 21;
        @%p1 {access}; // here"
    );
    Kernel::new("", &thrice(&body))
}

#[test]
fn a_later_access_stays_within_both_ends_and_aligned() {
    // An odd number of words leaves half of a wide value at the end.
    let shape = [1, 33];
    let bytes = 4 * 33;
    for (access, size) in ACCESSES {
        let last = (bytes / size - 1) * size;
        assert_quiet(&ending_at(access, last), shape);
        for offset in [last + size, -size, 1 << 32, i64::MIN] {
            assert_eq!(assert_found(&ending_at(access, offset), shape, Fault::Stray).thread, 21);
        }
        for offset in [1, size / 2] {
            assert_found(&ending_at(access, offset), shape, Fault::Misaligned);
        }
    }
}

#[test]
fn a_later_access_is_aligned_where_its_buffer_is_not() {
    let buffer = Buffer::zeros(16);
    (controls().describe)(buffer.address + 2, 32, &Name::new("odd"));
    (controls().configure)(&Settings::PLAIN);
    let kernel = ending_at("st.global.u32 [%rd0], 1", 2);
    ok(kernel.launch([1, 32], buffer.address + 4, 0, buffer.stream));
    assert_eq!(cuStreamSynchronize(buffer.stream), 716);
    assert_eq!(take_finding().unwrap().fault, Fault::Misaligned);
}

#[test]
fn only_the_active_lanes_load_and_store() {
    let body = "shr.u32 %r0, %value, %lane;
        and.b32 %r0, %r0, 1;
        setp.ne.u32 %p0, %r0, 0;
        selp.b64 %rd0, %mine, 0, %p0;
        mov.u32 %r1, 100;
        @%p0 ld.global.u32 %r1, [%rd0];
        add.u32 %r1, %r1, 1;
        @%p0 st.global.u32 [%rd0], %r1;";
    let kernel = Kernel::new("", &(thrice(body) + "@!%p0 st.global.u32 [%mine], %r1;"));
    for mask in [1, 0x5A, 0x100, 1 << 31, 0xB5A5_5A76, u32::MAX] {
        let word = |thread: u32| if mask >> (thread % 32) & 1 == 1 { 3 } else { 101 };
        let expected: Vec<u32> = (0..50).map(word).collect();
        for settings in [Settings::PLAIN, WATCHFUL] {
            assert_eq!(run(&kernel, [1, 50], mask, settings), Ok(expected.clone()), "{mask:x}");
        }
    }
}

#[test]
fn a_whole_warp_may_load_one_value() {
    // In the last round, `lanes` go `offset` bytes further than the others.
    let kernel = |lanes: &str, offset: u32| {
        let body = format!(
            "setp.eq.u32 %p0, %r9, 2;
            setp.{lanes}, %p0;
            selp.b64 %rd0, {offset}, 0, %p0;
            add.u64 %rd0, %rd0, %rd1;
            ld.global.u32 %r0, [%rd0]; // here"
        );
        let text = format!("mov.u64 %rd1, pair; {} st.global.u32 [%mine], %r0;", thrice(&body));
        Kernel::new(".global .align 4 .u32 pair[2] = {5, 6};", &text)
    };
    let all = "lt.and.u32 %p0, %lane, 32";
    assert_eq!(assert_quiet(&kernel(all, 4), [1, 32]), [6; 32]);
    assert_found(&kernel(all, 8), [1, 32], Fault::Stray);
    assert_found(&kernel(all, 2), [1, 32], Fault::Misaligned);

    let one = "eq.and.u32 %p0, %lane, 9";
    assert_eq!(assert_quiet(&kernel(one, 4), [1, 32])[8..11], [5, 6, 5]);
    assert_eq!(assert_found(&kernel(one, 8), [1, 32], Fault::Stray).thread, 9);
}

/// Loads `words[%r9 + first]` and the next word, after `before`, and outputs both as digits.
fn loading_two_words(first: u32, before: &str) -> Kernel {
    let body = format!(
        "mad.wide.u32 %rd0, %r9, 4, %rd1;
        mov.u32 %r0, 9;
        {before}
        ld.global.u32 %r0, [%rd0+{}];
        SECOND:
        ld.global.u32 %r1, [%rd0+{}]; // here",
        4 * first,
        4 * first + 4
    );
    let text = format!(
        "mov.u64 %rd1, words;
        setp.eq.u32 %p0, %lane, 1;
        {}
        mad.lo.u32 %r0, %r0, 10, %r1;
        st.global.u32 [%mine], %r0;",
        thrice(&body)
    );
    Kernel::new(".global .align 4 .u32 words[4] = {1, 2, 3, 4};", &text)
}

#[test]
fn the_second_of_two_neighbouring_loads_has_its_own_bounds_and_line() {
    assert_eq!(assert_quiet(&loading_two_words(0, ""), [1, 35]), [34; 35]);
    assert_found(&loading_two_words(1, ""), [1, 35], Fault::Stray);
}

#[test]
fn a_lane_may_make_only_the_second_of_two_neighbouring_loads() {
    assert_eq!(assert_quiet(&loading_two_words(0, "@%p0 bra SECOND;"), [1, 3]), [34, 94, 34]);
    assert_eq!(assert_quiet(&loading_two_words(0, "@!%p0"), [1, 3]), [34, 94, 34]);
}

#[test]
fn one_access_may_go_to_other_memory_in_each_lane_and_round() {
    for space in ["global", "shared", "local"] {
        // Each thread adds to its word of `data` in some rounds, and to that of `other` in the rest.
        let body = "add.u32 %r0, %r9, %thread;
            rem.u32 %r0, %r0, 3;
            setp.eq.u32 %p0, %r0, 2;
            selp.b64 %rd0, %rd2, %mine, %p0;
            ld.u32 %r1, [%rd0];
            add.u32 %r1, %r1, 1;
            st.u32 [%rd0], %r1;";
        let declaration = format!(".{space} .align 4 .u32 other[80];");
        let (outside, inside) =
            if space == "local" { ("", &*declaration) } else { (&*declaration, "") };
        let text = format!(
            "{inside}
            cvta.{space}.u64 %rd2, other;
            mad.wide.u32 %rd2, %index, 4, %rd2;
            st.u32 [%rd2], 10;
            {}
            ld.u32 %r1, [%rd2];
            red.global.add.u32 [%mine], %r1;",
            thrice(body)
        );
        assert_eq!(assert_quiet(&Kernel::new(outside, &text), [2, 40]), [13; 80]);
    }
}

#[test]
fn a_load_may_overwrite_its_own_address() {
    // Lane 1 leaves the buffer in the second round, after lane 0 has loaded from it.
    let text = format!(
        "mov.u64 %rd1, links;
        mad.wide.u32 %rd0, %thread, 8, %rd1;
        mov.u64 %rd2, last;
        add.u64 %rd3, %rd1, 16;
        st.global.u64 [%rd1], %rd3;
        st.global.u64 [%rd1+8], %rd2;
        st.global.u64 [%rd1+16], %rd1;
        st.global.u64 [%rd2], %rd2;
        bar.sync 0;
        {}
        setp.eq.u64 %p0, %rd0, %rd3;
        selp.u32 %r0, 1, 2, %p0;
        st.global.u32 [%mine], %r0;",
        thrice("ld.global.u64 %rd0, [%rd0];")
    );
    let kernel = Kernel::new(".global .align 8 .u64 links[3]; .global .align 8 .u64 last;", &text);
    assert_eq!(assert_quiet(&kernel, [1, 2]), [1, 2]);
}

#[test]
fn a_later_access_can_race() {
    let body = "setp.eq.u32 %p0, %r9, 2;
        selp.b64 %rd0, %data, %mine, %p0;
        st.global.u32 [%rd0], %thread; // here";
    assert_found(&Kernel::new("", &thrice(body)), [1, 2], Fault::Race);
}
