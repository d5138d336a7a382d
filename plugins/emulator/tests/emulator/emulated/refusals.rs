//! What the emulator does not run is refused by name and line, and never guessed.

use scrutineer_emulator::control::Fault;

use super::{WATCHFUL, assert_found_with, assert_quiet, take_finding};
use crate::cuda::NOT_SUPPORTED;
use crate::rig::{Kernel, load};

#[track_caller]
fn assert_refused(declarations: &str, statement: &str, name: &str) {
    let kernel = Kernel::new(declarations, &format!(".reg .b16 %h;\n{statement} // here"));
    let finding = assert_found_with(WATCHFUL, &kernel, [1, 1], Fault::Unsupported);
    assert!(finding.message.as_str().contains(name), "{finding:?}");
}

#[test]
fn instructions_out_of_scope() {
    let statements = [
        ("tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%rd0, {%r4}];", "tex"),
        (
            "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r0, %r1}, {%r2}, {%r3}, {%r4, %r5};",
            "mma",
        ),
        ("cp.async.ca.shared.global [%r0], [%rd0], 4;", "cp.async"),
        ("mbarrier.init.shared.b64 [%r0], 1;", "mbarrier"),
        ("barrier.cluster.arrive;", "cluster"),
        ("add.f16 %h, %h, %h;", "f16"),
        ("cvt.rn.f16.f32 %h, %r0;", "f16"),
        ("mov.u32 %r0, %clock;", "%clock"),
        ("mov.u64 %rd0, %globaltimer;", "%globaltimer"),
        ("frobnicate.u32 %r0, %r1;", "frobnicate"),
    ];
    for (statement, name) in statements {
        assert_refused("", statement, name);
    }
}

#[test]
fn a_modifier_is_never_ignored() {
    let statements = [
        "add.odd.s32 %r0, %r0, %r0;",
        "add.sat.u64 %rd0, %rd0, %rd0;",
        "mul.lo.hi.s32 %r0, %r0, %r0;",
        "add.rn.rz.f32 %r0, %r0, %r0;",
        "add.ftz.f64 %rd0, %rd0, %rd0;",
        "and.sat.b32 %r0, %r0, %r0;",
        "ld.global.odd.u32 %r0, [%data];",
        "atom.global.add.odd.u32 %r0, [%data], 1;",
        "shfl.sync.up.down.b32 %r0, %r0, 1, 0, 1;",
        "bar.sync.odd 0;",
        "ret.odd;",
    ];
    for statement in statements {
        assert_refused("", statement, statement.split([' ', ';']).next().unwrap());
    }
}

#[test]
fn calls_that_cannot_be_inlined() {
    let malloc = ".extern .func (.param .b64 out) malloc(.param .b64 bytes);";
    assert_refused(
        malloc,
        "{ .param .b64 out; .param .b64 bytes; call.uni (out), malloc, (bytes); }",
        "malloc",
    );
    assert_refused(
        ".func again() { call.uni again, (); ret; } // here",
        "call.uni again, ();",
        "again",
    );
    assert_refused("", "{ shape: .callprototype _ (); call %rd0, (), shape; }", "call");
}

#[test]
fn a_refused_entry_leaves_the_others_of_its_module_alone() {
    let other = ".visible .entry other() { .reg .b32 %r; mov.u32 %r, %clock; ret; }";
    assert_eq!(assert_quiet(&Kernel::new(other, "st.global.u32 [%mine], 1;"), [1, 1]), [1]);
}

#[test]
fn cubins_and_fatbins_are_not_read() {
    for image in [&b"\x7fELF\x02\x01\x01"[..], b"\x50\xED\x55\xBA\x01"] {
        let (status, log) = load(image).unwrap_err();
        assert_eq!(status, NOT_SUPPORTED);
        assert!(log.contains("PTX"), "{log}");
        assert_eq!(take_finding().unwrap().fault, Fault::Unsupported);
    }
}
