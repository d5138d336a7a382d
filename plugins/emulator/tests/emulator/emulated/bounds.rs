//! Stray and misaligned accesses.

use scrutineer_emulator::control::{Fault, Name};

use super::{assert_found, assert_quiet, take_finding};
use crate::cuda::*;
use crate::rig::{Buffer, Kernel, address_of, get, new_stream, ok};

#[test]
fn an_overrun_names_the_buffer_and_the_thread() {
    for access in [
        "st.global.u32 [%mine+AT], 1",
        "ld.global.u32 %r0, [%mine+AT]",
        "red.global.add.u32 [%mine+AT], 1",
        "st.u32 [%mine+AT], 1",
    ] {
        let kernel =
            |offset| Kernel::new("", &format!("{}; // here", access.replace("AT", offset)));
        assert_quiet(&kernel("0"), [2, 40]);
        for (offset, thread) in [("4", 79), ("-4", 0)] {
            let finding = assert_found(&kernel(offset), [2, 40], Fault::Stray);
            assert_eq!((finding.buffer.as_str(), finding.thread), ("data", thread));
        }
    }
}

#[test]
fn each_variable_has_bounds_of_its_own() {
    for space in ["shared", "global", "const"] {
        let kernel = Kernel::new(
            &format!(".{space} .align 4 .u32 first[8]; .{space} .align 4 .u32 second[8];"),
            &format!(
                "ld.{space}.u32 %r0, [second];
                mov.u64 %rd0, first;
                mad.wide.u32 %rd0, %thread, 4, %rd0;
                ld.{space}.u32 %r0, [%rd0]; // here"
            ),
        );
        assert_quiet(&kernel, [1, 8]);
        assert_eq!(assert_found(&kernel, [1, 9], Fault::Stray).buffer.as_str(), "first");
    }
}

#[test]
fn local_and_dynamic_shared_memory_have_bounds() {
    let local = ".local .align 4 .b8 depot[16];
        mov.u64 %rd0, depot;
        mad.wide.u32 %rd0, %thread, 4, %rd0;
        st.local.u32 [%rd0], 1; // here";
    assert_quiet(&Kernel::new("", local), [1, 4]);
    assert_found(&Kernel::new("", local), [1, 5], Fault::Stray);

    let dynamic = Kernel::new(".extern .shared .align 4 .b8 tile[];", "st.shared.u32 [tile+8], 1;");
    let stream = new_stream();
    for (bytes, status) in [(12, 0), (11, 700), (0, 700)] {
        ok(dynamic.launch_shaped([1; 3], [1; 3], bytes, (0, 0), stream));
        assert_eq!(cuStreamSynchronize(stream), status);
    }
}

#[test]
fn a_constant_cannot_be_written() {
    let kernel = |access| {
        Kernel::new(
            ".const .u32 fixed;",
            &format!("cvta.const.u64 %rd0, fixed;\n{access}; // here"),
        )
    };
    assert_quiet(&kernel("ld.u32 %r0, [%rd0]"), [1, 1]);
    assert_found(&kernel("st.u32 [%rd0], 1"), [1, 1], Fault::Stray);
}

#[test]
fn an_access_is_aligned_to_its_whole_size() {
    let accesses = [
        ("ld.global.u16 %r0, [%data+AT]", 2),
        ("st.global.u32 [%data+AT], 0", 4),
        ("atom.global.add.u64 %rd0, [%data+AT], 0", 8),
        ("ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%data+AT]", 16),
        ("ld.shared.v2.u32 {%r0, %r1}, [tile+AT]", 8),
    ];
    for (access, size) in accesses {
        let kernel = |offset: u32| {
            Kernel::new(
                ".shared .align 16 .b8 tile[32];",
                &format!("{}; // here", access.replace("AT", &offset.to_string())),
            )
        };
        assert_quiet(&kernel(size), [1, 8]);
        assert_found(&kernel(size / 2), [1, 8], Fault::Misaligned);
    }
}

#[test]
fn freed_memory_and_the_hosts_are_out_of_reach() {
    let (kernel, stream) = (Kernel::new("", "st.global.u32 [%data], 1;"), new_stream());
    let mut on_host = 0_u32;
    let freed = get(|address| cuMemAlloc_v2(address, 4));
    let freed_in_order = get(|address| cuMemAllocAsync(address, 4, stream));
    ok(kernel.launch([1, 1], freed, 0, stream));
    ok(cuMemFree_v2(freed));
    ok(cuMemFreeAsync(freed_in_order, stream));
    let _newer = Buffer::zeros(1);
    for address in [freed_in_order, freed, 0, address_of(&raw mut on_host), u64::MAX - 3] {
        ok(kernel.launch([1, 1], address, 0, stream));
        assert_eq!(cuStreamSynchronize(stream), 700, "{address:x}");
        assert_eq!(take_finding().unwrap().fault, Fault::Stray);
    }
    assert_eq!(peek(address_of(&on_host)), 0);
}

#[test]
fn a_description_confines_kernels_but_not_copies() {
    let (kernel, buffer) = (Kernel::new("", "st.global.u32 [%mine], 1;"), Buffer::zeros(4));
    (controls().describe)(buffer.address, 8, &Name::new("half"));
    for (threads, status) in [(2, 0), (3, 700)] {
        ok(kernel.launch([1, threads], buffer.address, 0, buffer.stream));
        assert_eq!(cuStreamSynchronize(buffer.stream), status);
    }
    assert_eq!(buffer.read::<u32>(), [1, 1, 0, 0]);
}

#[test]
fn a_finding_has_the_line_of_the_source_if_the_ptx_gives_one() {
    let kernel = Kernel::new(
        ".file 1 \"other.h\"\n.file 2 \"kernel.cu\"",
        ".loc 2 17 5\nst.global.u32 [%data+4], 1;",
    );
    assert_eq!(kernel.try_run([1, 1], &[0_u32], 0), Err(700));
    let finding = take_finding().unwrap();
    assert_eq!((finding.file.as_str(), finding.line), ("kernel.cu", 17));
}
