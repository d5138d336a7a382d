//! A crash or a hang is reported once, with its place.

use scrutineer::{FindingKind, Report};

use crate::planted::*;
use crate::support::*;

fn count(report: &Report, kind: FindingKind) -> usize {
    report.iter().filter(|result| result.kind == Some(kind)).count()
}

#[test]
fn a_crash_of_an_environment_has_its_line_seed_and_step() {
    for fault in ["NULL_WRITE", "NULL_CALL", "EXIT"] {
        let report = CORRIDOR.check(&format!("-D{fault}"), "--no-shrink");
        let crash = only_cause(&report);
        assert_eq!(count(&report, FindingKind::Crashed), 1);
        assert_eq!(crash.at.line, CORRIDOR.line_of(fault), "{report}");
        assert_eq!((crash.at.env, crash.at.seed, crash.at.step), (Some(0), Some(11), Some(70)));
        assert_eq!(crash.at.function.as_deref(), Some("mishap"));
        assert_contains(&crash.message, "`step` at corridor.c:");
        assert!(crash.source.as_ref().unwrap().ends_with(fault));
        assert!(count(&report, FindingKind::NotRun) > 30, "{report}");
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn an_uncaught_exception_has_its_type_and_line() {
    let report = CORRIDOR.check(&format!("{AS_CPP} -DTHROW"), "--only env.bounds");
    assert_eq!(only_cause(&report).at.line, CORRIDOR.line_of("THROW"), "{report}");
    assert_contains(&only_cause(&report).message, "throwing an instance of 'int'");
}

#[test]
fn a_stack_that_is_used_up_names_the_function() {
    let report = CORRIDOR.check("-DRECURSION", "--no-shrink");
    assert_eq!(only_cause(&report).at.function.as_deref(), Some("depth"));
}

#[test]
fn without_debug_information_a_crash_has_its_function_and_no_line() {
    let report = CORRIDOR.check("-DNULL_WRITE -g0 -O0", "--only env.bounds");
    let crash = only_cause(&report);
    assert_eq!((crash.at.function.as_deref(), crash.at.line), (Some("mishap"), None));
    assert_contains(&crash.message, "`-g`");
}

#[test]
fn a_hang_is_waited_out_once() {
    let report = CORRIDOR.check("-DHANG", "--timeout 2");
    let hang = only_cause(&report);
    assert_eq!(report.failures().count(), 1, "{report}");
    assert_eq!(hang.kind, Some(FindingKind::TimedOut));
    assert_eq!(hang.at.line, CORRIDOR.line_of("HANG"));
    assert_eq!((hang.at.seed, hang.at.step), (Some(11), Some(70)));
}

#[test]
fn a_kernel_that_runs_many_envs_at_once_is_told_its_env() {
    for fault in ["NULL_WRITE", "HANG"] {
        let report = HISTOGRAM.check(&format!("-D{fault}"), "--no-shrink --timeout 4");
        let at = &only_cause(&report).at;
        assert_eq!((at.env, at.seed), (Some(3), Some(14)), "{report}");
        assert_eq!(at.line, HISTOGRAM.line_of(fault));
    }
}

#[test]
fn in_one_process_a_library_gives_its_failure_and_its_crash_is_the_commands() {
    let report = HISTOGRAM.check("-DNO_FILL", "--in-process --only statelessness");
    assert_eq!(only_cause(&report).at.line, HISTOGRAM.line_of("NO_FILL"));
    assert_contains(&report.to_string(), "narrowed by --only, --device, --in-process");

    let workshop = CORRIDOR.built("-DNULL_WRITE");
    let mut check = command();
    check.current_dir(workshop.path("")).args(["check", "case.so", "--in-process"]);
    let status = check.output().unwrap().status;
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(libc::SIGSEGV));
}
