//! A broken library is named with its cause, and harms neither the run nor the machine.

use std::fs;
use std::path::Path;

use scrutineer::{Error, Library, Report, Status};

use crate::support::*;

/// Counts the processes that have `library` mapped.
fn processes_holding(library: &Path) -> usize {
    let Ok(processes) = fs::read_dir("/proc") else { return 0 };
    let library = library.to_str().unwrap();
    processes
        .flatten()
        .filter_map(|process| fs::read_to_string(process.path().join("maps")).ok())
        .filter(|maps| maps.contains(library))
        .count()
}

/// Waits until exactly `count` processes have `library` mapped.
#[track_caller]
fn wait_for_holders(library: &Path, count: usize) {
    eventually(|| (processes_holding(library) == count).then_some(()));
}

/// Checks `broken` and then a good library, which must still pass. Returns the report of both.
#[track_caller]
fn run_beside_a_good_library(workshop: &Workshop, broken: &Path, timeout: &str) -> Report {
    let good = workshop.scatter();
    let options = ["--device=cpu", "--format=json", "--timeout", timeout];
    let ran = Ran::of(command().arg("check").arg(broken).arg(&good).args(options));
    let report = ran.report();
    assert_eq!(ran.status, 1, "{report}");
    assert!(report.of("scatter").is_ok(), "{report}");
    wait_for_holders(broken, 0);
    report
}

/// Asserts that the library built with `defines` fails `check` with each of `messages`.
#[track_caller]
fn assert_fails(defines: &[&str], check: &str, messages: &[&str]) {
    let _ = failing_report(defines, check, messages);
}

/// Returns the report of the library built with `defines`, which must fail `check` with each of
/// `messages`.
#[track_caller]
fn failing_report(defines: &[&str], check: &str, messages: &[&str]) -> Report {
    let workshop = Workshop::new();
    let hangs = defines.iter().any(|define| define.contains("hang"));
    let timeout = if hangs { "2" } else { "60" };
    let report = run_beside_a_good_library(&workshop, &workshop.broken(defines), timeout);
    assert_eq!(with_status(&report, Status::Fail), [check], "{report}");
    for message in messages {
        assert_contains(&result(&report, check).message, message);
    }
    report
}

#[test]
fn the_fixture_passes_unless_it_is_broken() {
    let workshop = Workshop::new();
    let library = Library::open(workshop.broken(&[])).unwrap();
    kit().library(&library).unwrap().assert_ok();
}

#[test]
fn a_file_that_is_no_library() {
    let workshop = Workshop::new();
    let whole = fs::read(workshop.broken(&[])).unwrap();
    let prose = "These are notes, and no shared library, though the name says so. ".repeat(4);
    for (bytes, cause) in [
        (prose.as_bytes(), "cannot be opened as a shared library"),
        (&[], "cannot be opened"),
        (&whole[..200], "cannot be opened"),
        (&whole[..3000], "cut short"),
    ] {
        let path = workshop.path("libnotes.so");
        fs::write(&path, bytes).unwrap();
        let report = run_beside_a_good_library(&workshop, &path, "60");
        assert_contains(&result(&report, "load.abi").message, cause);
    }
}

#[test]
fn a_library_that_is_no_plugin_library_of_this_version() {
    assert_fails(&["ENTRY_NAME=other"], "load.abi", &["no entry point `scrutineer_entry`"]);
    assert_fails(&["VERSION=SCR_ABI_VERSION+1"], "load.abi", &["ABI version 2, which is newer"]);
    assert_fails(&["DECLINES"], "load.abi", &["returned null: no licence file"]);
    let unresolved = ["WHEN=KERNEL", "ACCIDENT=function_of_another_library()"];
    assert_fails(&unresolved, "load.abi", &["unresolved symbol", "function_of_another_library"]);
}

#[test]
fn malformed_declarations() {
    for (define, cause) in [
        ("PLUGIN_COUNT=0", "exports no plugins"),
        ("PLUGIN_COUNT=2", "duplicate name: two plugins are called `broken`"),
        ("PLUGIN_COUNT=3", "the ScrPlugin is null"),
        ("PLUGIN_COUNT=SIZE_MAX", "plugins are past the limit of 4096"),
        ("PLUGIN_SIZE=0", "gives its `size` as 0"),
        ("PLUGIN_SIZE=SIZE_MAX", "set it to sizeof(ScrPlugin)"),
        ("PARAM_COUNT=SIZE_MAX/2", "parameters are past the limit of 1024"),
        ("DEFAULT=10", "parameter `level` cannot be 10"),
        ("NAME=NULL", "a plugin has no name"),
        (r#"NAME="a\033[2Jb""#, "has a control character"),
        ("NAME=(char*)8", "SIGSEGV) in the library's declarations"),
    ] {
        assert_fails(&[define], "load.abi", &[cause]);
    }
}

#[test]
fn absurd_and_overflowing_sizes() {
    for (define, cause) in [
        ("SHAPE=1000000,1000000", "the device's limit is 4096 MiB"),
        ("SHAPE=SIZE_MAX/4", "the device's limit is 4096 MiB"),
        ("SHAPE=1ull<<32,1ull<<32", "overflows"),
        ("SHAPE=4,0", "has no elements"),
        ("SHAPE=1,1,1,1,1,1,1,1,1", "9 axes are past the limit of 8"),
        ("THREADS=SIZE_MAX", "are past the limit of 2^32 - 1"),
        ("THREADS=0", "no legal launch"),
    ] {
        assert_fails(&[define], "construct", &[cause, "broken.c:"]);
    }
}

const SEGFAULT: &str = "ACCIDENT=segfault()";

/// The define of each accident, and how a report describes it.
const ACCIDENTS: [(&str, &str); 4] = [
    (SEGFAULT, "crashed with a segmentation fault (SIGSEGV)"),
    ("ACCIDENT=abort()", "crashed with an abort (SIGABRT)"),
    ("ACCIDENT=exit(0)", "ended the process with exit(0)"),
    ("ACCIDENT=hang()", "timed out after 2 s"),
];

#[test]
fn accidents_while_loading() {
    for (accident, cause) in ACCIDENTS {
        assert_fails(
            &["WHEN=CONSTRUCTOR", accident],
            "load.abi",
            &[cause, "the library's constructors"],
        );
    }
    assert_fails(&["WHEN=ENTRY", SEGFAULT], "load.abi", &["in `scrutineer_entry`"]);
}

#[test]
fn a_crash_in_some_checks_leaves_the_others_to_run_and_a_hang_does_not() {
    for (accident, cause) in ACCIDENTS {
        let report = failing_report(
            &["WHEN=BUILD_OF_ONE_ENV", accident],
            "output.view",
            &[cause, "in `build`"],
        );
        let first = result(&report, "output.view");
        assert_eq!(first.cure, None, "the check's own cure would mislead");
        let has_hung = first.kind == Some(scrutineer::FindingKind::TimedOut);
        let of_later_check = if has_hung { Status::Skip } else { Status::Pass };
        assert_eq!(result(&report.of("broken"), "capture.self_graph").status, of_later_check);
    }
}

#[test]
fn an_accident_names_the_code_that_had_it() {
    for (place, code) in [
        ("KERNEL", "in the launch of `echo` at "),
        ("GENERATE", "in `generate`"),
        ("DROP", "in `drop`"),
    ] {
        let when = format!("WHEN={place}");
        let report = failing_report(&[&when, SEGFAULT], "construct", &[code]);
        assert_contains(&result(&report.of("broken"), "determinism").message, "not run");
    }
    assert_fails(&["WHEN=KERNEL", "ACCIDENT=overflow_the_stack(0)"], "construct", &["SIGSEGV"]);
    let last_words = r#"ACCIDENT=fputs("no such table\n", stderr), abort()"#;
    assert_fails(&["WHEN=BUILD", last_words], "construct", &["no such table"]);
}

#[test]
fn a_child_of_the_plugin_neither_delays_the_verdict_nor_survives() {
    assert_fails(&["WHEN=BUILD", "ACCIDENT=spawn_a_child(), abort()"], "construct", &["SIGABRT"]);
}

#[test]
fn a_flood_of_output_does_not_reach_the_report() {
    for place in ["WHEN=CONSTRUCTOR", "WHEN=KERNEL"] {
        let workshop = Workshop::new();
        let flooding = workshop.broken(&[place, "ACCIDENT=flood()"]);
        let options = ["--format=json", "--skip=hot_path.blocking"];
        let ran = Ran::of(command().arg("check").arg(flooding).args(options));
        assert_eq!(ran.status, 0, "{ran:?}");
        assert!(ran.complaints().is_empty(), "{ran:?}");
        ran.report().assert_ok();
    }
}

#[test]
fn a_name_that_another_target_has_is_refused() {
    let workshop = Workshop::new();
    let impostor = workshop.broken(&[r#"NAME="polar""#]);
    let ran = Ran::of(command().arg("check").arg(&impostor).args(["polar", "--format=json"]));
    assert_eq!(ran.status, 1);
    assert_contains(&result(&ran.report(), "load.abi").message, "`polar` is taken by a built-in");
    assert!(ran.report().of("polar").is_ok());
}

#[test]
fn no_selection_hides_a_library_that_does_not_load() {
    let workshop = Workshop::new();
    let broken = workshop.broken(&["DECLINES"]);
    for option in
        ["--only=determinism", "--skip=load.abi", "--expect-failure=load.abi", "--param=level=2"]
    {
        let ran = Ran::of(command().arg("check").arg(&broken).arg(option));
        assert_eq!(ran.status, 1, "{option}");
    }
    assert_eq!(Ran::of(command().arg("list").arg(&broken)).status, 1);
    assert!(matches!(Library::open(&broken), Err(Error::Load { .. })));
    assert!(matches!(Library::open(workshop.path("libabsent.so")), Err(Error::Path { .. })));
}

#[test]
#[cfg(target_os = "linux")]
fn interrupting_or_killing_the_command_leaves_no_worker_and_no_file() {
    let workshop = Workshop::new();
    let hanging = workshop.broken(&["WHEN=CONSTRUCTOR", "ACCIDENT=spawn_a_child(), hang()"]);
    let count_files = || workshop.path("").read_dir().unwrap().count();
    let files_before = count_files();
    for signal_name in ["INT", "KILL"] {
        let mut check = command();
        check.arg("check").arg(&hanging).arg("--output").arg(workshop.path("report.json"));
        let mut running =
            interruptible(&mut check).stdout(std::process::Stdio::null()).spawn().unwrap();
        wait_for_holders(&hanging, 2);
        signal(signal_name, &running.id().to_string());
        running.wait().unwrap();
        wait_for_holders(&hanging, 0);
        assert_eq!(count_files(), files_before);
    }
}
