//! Libraries that were built with a sanitizer, and the command under Valgrind.

use std::process::Command;

use scrutineer::{FindingKind, Symptom};

use crate::planted::*;
use crate::support::*;

#[test]
#[ignore = "needs the compiler's sanitizers"]
fn with_one_its_report_is_a_finding_at_its_line() {
    let cases = [
        ("bounds", "STRUCT_OVERFLOW", "index 8 out of bounds"),
        ("bounds -g0", "STRUCT_OVERFLOW", "index 8 out of bounds"),
        ("address,undefined", "STRUCT_OVERFLOW", "index 8 out of bounds"),
        (
            "address",
            "STACK_OVERFLOW",
            "stack-buffer-overflow, by a write of size 4 at the variable",
        ),
        ("address", "HEAP_OVERFLOW", "heap-buffer-overflow"),
    ];
    for (sanitizer, fault, words) in cases {
        let report = CORRIDOR.check(&format!("-fsanitize={sanitizer} -D{fault}"), "--no-shrink");
        let finding = only_cause(&report);
        assert_eq!(finding.symptom, Some(Symptom::Sanitizer), "{report}");
        assert_eq!((finding.at.line, finding.at.step), (CORRIDOR.line_of(fault), Some(70)));
        assert_contains(&finding.message, words);
    }
}

#[test]
#[ignore = "needs the compiler's sanitizers"]
fn with_one_correct_builds_are_green_and_say_what_is_displaced() {
    for source in [CORRIDOR, HISTOGRAM] {
        source.check("-fsanitize=undefined", "").assert_ok();
        let report = source.check("-fsanitize=address", "");
        report.assert_ok();
        for check in ["memory.uninitialized", "memory.leaks", "hot_path.heap"] {
            assert_eq!(result(&report, check).kind, Some(FindingKind::Unobserved));
            assert_contains(&result(&report, check).message, "AddressSanitizer");
        }
        assert_contains(&result(&report, "memory.bounds").message, "AddressSanitizer");
    }
}

#[test]
#[ignore = "needs the compiler's sanitizers"]
fn with_one_the_users_options_do_not_hide_a_report() {
    let workshop = CORRIDOR.built("-fsanitize=bounds -DSTRUCT_OVERFLOW");
    let mut check = command();
    check.env("UBSAN_OPTIONS", "halt_on_error=0").arg("check").arg(workshop.path("case.so"));
    assert_contains(&Ran::of(&mut check).stdout, "UndefinedBehaviorSanitizer reports");
}

#[test]
#[ignore = "needs the compiler's sanitizers"]
fn with_one_an_exception_that_is_caught_is_no_fault() {
    CORRIDOR.check(&format!("{AS_CPP} -fsanitize=address -DCATCH"), "--only env").assert_ok();
}

fn under_valgrind(workshop: &Workshop, words: &str) -> Ran {
    let mut valgrind = Command::new("valgrind");
    valgrind.current_dir(workshop.path("")).args(["--quiet", "--error-exitcode=9"]);
    Ran::of(valgrind.arg(command().get_program()).args(words.split(' ')))
}

#[test]
#[ignore = "needs Valgrind"]
fn under_valgrind_a_correct_library_is_green_and_a_faulty_one_is_seen_in_process() {
    let ran = under_valgrind(&HISTOGRAM.built(""), "check case.so");
    assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    assert_contains(&ran.stdout, "pass --in-process");

    let faulty = CORRIDOR.built("-DHEAP_OVERFLOW");
    let ran = under_valgrind(&faulty, "check case.so --in-process --only env.bounds --steps 80");
    assert_eq!(ran.status, 9);
    let line = CORRIDOR.line_of("HEAP_OVERFLOW").unwrap();
    assert_contains(&ran.stderr, &format!("mishap (corridor.c:{line})"));
}
