//! Pins what the kit says of each defect and of its mended twin.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Mutex;

use proptest::prelude::*;
use scrutineer::checks::catalogue;
use scrutineer::host::files_in;
use scrutineer::{Kit, Library, Report, Status};
use scrutineer_defects::Needs;

use crate::expectations::*;
use crate::support::*;

/// It is the one defect that leaves the kit nothing to judge.
const ALL_REJECTED: &str = "rejects_every_env";

fn check(name: &str) -> Report {
    check_with(&kit(), name)
}

/// Tests take turns with a defect that keeps things in a `static`. One that reads the clock is not
/// let see the minute change.
pub(crate) fn check_with(kit: &Kit, name: &str) -> Report {
    static TURN: Mutex<()> = Mutex::new(());
    let is_shared =
        ["settings_in_a_static", "shared_table_grows", "scratch_in_a_static"].contains(&name);
    let _turn = is_shared.then(|| TURN.lock());
    within_a_minute(|| kit.plugin(scrutineer_defects::named(name).faulty().plugin()).unwrap())
}

fn within_a_minute<T>(run: impl Fn() -> T) -> T {
    let minute = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() / 60;
    let (start, result) = (minute(), run());
    if minute() == start { result } else { run() }
}

fn loaded(kit: Kit, name: &str) -> Report {
    let library = Library::open(rust_library("scrutineer_defects")).unwrap();
    within_a_minute(|| kit.clone().subject(name).library(&library).unwrap().of(name))
}

#[track_caller]
fn assert_as_expected(report: &Report, &(name, cause, message, others): &Expectation) {
    let wanted: BTreeSet<_> = others.concat().into_iter().chain([cause]).collect();
    assert_eq!(BTreeSet::from_iter(with_status(report, Status::Fail)), wanted, "{name}:\n{report}");
    assert_contains(&result(report, cause).message, message);
}

#[test]
fn each_defect_fails_exactly_its_checks() {
    let listed: Vec<_> = RUST.iter().map(|expectation| expectation.0).collect();
    let existing: Vec<_> = scrutineer_defects::all()
        .filter(|it| it.needs == Needs::Nothing)
        .map(|it| it.name)
        .filter(|&it| it != ALL_REJECTED)
        .collect();
    assert_eq!(listed, existing);
    for expectation in RUST {
        assert_as_expected(&check(expectation.0), expectation);
    }
}

#[test]
fn defects_that_only_a_worker_sees_or_survives() {
    for expectation in IN_A_WORKER {
        assert_as_expected(&loaded(kit(), expectation.0), expectation);
    }
    let report = loaded(kit(), "second_instance_aborts");
    assert_eq!(result(&report, "construct").status, Status::Pass);
    for check in ["determinism", "batch_independence", "instances.isolated", "memory.leaks"] {
        assert_contains(
            &result(&report, check).message,
            "(SIGABRT) in `build`. Its standard error ends:\nthe engine",
        );
    }

    let workshop = Workshop::new();
    let check = |name, defines| {
        kit()
            .library(
                &Library::open(workshop.compile("plugins/defects/c/loading.c", name, defines))
                    .unwrap(),
            )
            .unwrap()
    };
    let report = check("faulty", &[]);
    assert_eq!(with_status(&report, Status::Fail), ["process.state", "memory.leaks"]);
    for wanted in [
        "loading it turned flush-to-zero on",
        "changed the locale and changed the working directory",
        "`setlocale` at plugins/defects/c/loading.c:",
    ] {
        assert_contains(
            &result(&report, "process.state")
                .message
                .replace(&format!("{}/", root().display()), ""),
            wanted,
        );
    }
    assert_contains(&result(&report, "memory.leaks").message, "scatter.c:");
    check("mended", &["MENDED"]).assert_ok();
}

#[test]
fn each_c_defect_fails_exactly_its_checks_and_passes_when_mended() {
    let workshop = Workshop::new();
    for (file, expectations) in
        [("kernels", C), ("component", C_COMPONENTS), ("environment", C_ENVIRONMENTS)]
    {
        let check = |name, defines: &[&str]| {
            let library = workshop.compile(format!("plugins/defects/c/{file}.c"), name, defines);
            kit().library(&Library::open(library).unwrap()).unwrap()
        };
        let report = check("faulty", &[]);
        for expectation in expectations {
            assert_as_expected(&report.of(expectation.0), expectation);
        }
        let source =
            fs::read_to_string(root().join(format!("plugins/defects/c/{file}.c"))).unwrap();
        let mut function = "";
        for (index, line) in source.lines().enumerate() {
            function = line
                .strip_prefix("static void ")
                .and_then(|it| it.split('(').next())
                .unwrap_or(function);
            if line.ends_with("/* Blamed */") {
                let cause = expectations.iter().find(|it| it.0 == function).unwrap().1;
                assert_contains(
                    &result(&report.of(function), cause).message,
                    &format!("{file}.c:{}", index + 1),
                );
            }
        }
        check("mended", &["MENDED"]).assert_ok();
    }
}

#[test]
fn every_check_is_failed_by_some_defect() {
    // By the broken libraries, the tests with NVRTC, those on a GPU, and a faulty host.
    let elsewhere =
        ["load.abi", "kernel.compiles", "device.agreement", "host.require_caller_capturable"];
    let failed = |it: &Expectation| it.3.concat().into_iter().chain([it.1]);
    let failed: BTreeSet<_> = RUST
        .iter()
        .chain(IN_A_WORKER)
        .chain(C)
        .chain(C_COMPONENTS)
        .flat_map(failed)
        .chain(elsewhere)
        .collect();
    let catalogue = catalogue();
    assert_eq!(failed, catalogue.iter().map(|about| about.name.as_str()).collect());
}

#[test]
fn a_finding_names_the_line_to_blame() {
    let mut blamed = Vec::new();
    let files = |folder| files_in(&root().join("plugins/defects").join(folder), "rs").unwrap();
    for path in ["src", "src/components"].into_iter().flat_map(files) {
        let mut function = "";
        let source = fs::read_to_string(&path).unwrap();
        let lines: Vec<_> = source.lines().collect();
        for (index, line) in lines.iter().enumerate() {
            function =
                defined_defect(line).unwrap_or(if line.starts_with('}') { "" } else { function });
            if line.ends_with("// Blamed") {
                // A line of a helper belongs to the defect that follows it.
                let next = || lines[index..].iter().find_map(|line| defined_defect(line)).unwrap();
                let defect = if function.is_empty() { next() } else { function };
                blamed.push((
                    defect.to_owned(),
                    format!("{}:{}", path.file_name().unwrap().display(), index + 1),
                ));
            }
        }
    }
    assert!(blamed.len() >= 20);
    for (name, line) in blamed {
        let cause = RUST.iter().find(|expectation| expectation.0 == name).unwrap().1;
        assert_contains(&result(&check_with(&kit().only(cause), &name), cause).message, &line);
    }
}

fn defined_defect(line: &str) -> Option<&str> {
    let name = line.strip_prefix("fn ")?.split('(').next()?;
    scrutineer_defects::all().any(|defect| defect.name == name).then_some(name)
}

#[test]
fn comparisons_point_to_determinism_when_the_baseline_does_not_repeat() {
    let report = check("global_generator");
    for check in
        ["diversity", "batch_independence", "statelessness", "regenerate.masked", "capture.caller"]
    {
        assert_eq!(result(&report, check).status, Status::Error);
        assert_contains(&result(&report, check).message, "see `determinism`");
    }
}

#[test]
fn instances_with_other_channels_are_not_compared() {
    let report = check_with(&kit().only("batch_independence"), "shape_follows_batch_size");
    assert_eq!(result(&report, "batch_independence").status, Status::Error);
    assert_contains(&result(&report, "batch_independence").message, "see `output.shape`");
}

#[test]
fn a_plugin_that_rejects_every_env_is_not_green() {
    let report = check(ALL_REJECTED);
    assert_eq!(with_status(&report, Status::Error), ["output.finite"]);
    assert_eq!(result(&report, "determinism").status, Status::Skip);
    assert!(!report.is_ok());
}

#[test]
fn verdicts_are_the_same_linked_and_loaded() {
    let library = Library::open(rust_library("scrutineer_defects")).unwrap();
    assert!(
        library
            .plugins()
            .iter()
            .map(|it| &*it.name)
            .eq(scrutineer_defects::all().map(|it| it.name))
    );
    for &(name, cause, ..) in RUST {
        // These say what a linked plugin hides from them.
        let kit = ["process.state", "memory.bounds", "determinism.*", cause]
            .into_iter()
            .fold(kit(), Kit::only);
        let (linked, loaded) = (check_with(&kit, name), loaded(kit, name));
        let statuses = |report: &Report| Vec::from_iter(report.iter().map(|it| it.status));
        assert_eq!(statuses(&linked), statuses(&loaded), "{name}");
        // What a plugin that does not repeat itself gives is in its message.
        if !["determinism", "determinism.process"].contains(&cause) {
            assert_eq!(result(&linked, cause).message, result(&loaded, cause).message);
        }
    }
}

#[test]
fn each_failure_is_shrunk_and_its_repeat_command_says_the_same() {
    let (library, mut shrunk) = (rust_library("scrutineer_defects"), 0);
    for &(name, cause, ..) in RUST.iter().chain(IN_A_WORKER) {
        let first = loaded(Kit::new().device(scrutineer::DeviceKind::Cpu).only(cause), name);
        let first = result(&first, cause);
        let words = shlex::split(first.repeat.as_ref().unwrap()).unwrap();
        assert_eq!(words[..3], ["scrutineer", "check", &library.display().to_string()]);
        let again =
            Ran::of(command().args(&words[1..]).args(["--format=json", "--device=cpu"])).report();
        let again = result(&again, cause);
        assert_eq!((first.status, again.status), (Status::Fail, Status::Fail), "{name}");
        if !["determinism", "determinism.process"].contains(&cause) {
            assert_eq!((&first.message, &first.repeat), (&again.message, &again.repeat));
        }
        shrunk += usize::from(words.join(" ").contains("--envs 2"));
    }
    assert!(shrunk * 10 > RUST.len() * 8, "{shrunk}");
}

#[test]
fn a_stream_kept_in_a_static_is_named_with_its_line() {
    use scrutineer::sdk::prelude::*;
    static KEPT: std::sync::OnceLock<scrutineer::sdk::Stream> = std::sync::OnceLock::new();
    let report = kit().generator(&sketch(|b| {
        let (seeds, values) = (b.seeds()?, b.output(Channel::new("values"))?);
        Ok(Instance::new(move |ctx| KEPT.get_or_init(|| ctx.stream()).copy(values, seeds)))
    }));
    let message = &result(report.as_ref().unwrap(), "capture.caller").message;
    assert_contains(message, &format!("`copy` at {}:", file!()));
    assert_contains(message, "kept from an instance that has been dropped");
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn defects_are_caught_at_any_seed_and_size(seed: u64, envs in 24..40_usize) {
        let kit = kit().seed(seed).envs(envs);
        for &(name, cause, ..) in RUST {
            // With so many envs these two have no room to vary: every batch is as long, or as
            // short.
            if ["launch_size_from_data", "shape_follows_batch_size"].contains(&name) {
                continue;
            }
            // A grid that fits by chance is no defect, and small seeds are the trouble of the
            // other.
            let kit = if name == "degenerates_on_small_seeds" { kit.clone().seed(seed % 5000) } else { kit.clone() };
            if name != "grid_too_small" || envs % 7 != 0 {
                let report = check_with(&kit.only(cause), name);
                prop_assert_eq!(result(&report, cause).status, Status::Fail, "{}", name);
            }
        }
    }
}
