//! The command, as its users call it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use scrutineer::{DeviceKind, Library, Report, Status, catalogue};

use crate::support::*;

#[test]
fn with_no_target_every_built_in_is_checked() {
    let ran = cli(["check"]);
    assert_eq!(ran.status, 0, "{ran:?}");
    assert!(ran.complaints().is_empty(), "{ran:?}");
    assert!(ran.stdout.lines().count() <= 60, "{}", ran.stdout);
    for wanted in ["│ external ", "│ polar ", "\nok: "] {
        assert_contains(&ran.stdout, wanted);
    }
}

#[test]
fn bad_usage_exits_with_2_and_says_why() {
    let empty_folder = tempfile::tempdir().unwrap();
    let empty = empty_folder.path().to_str().unwrap();
    #[rustfmt::skip]
    let cases: &[(&[&str], &str)] = &[
        (&["check", "vendor/libacme.so"], "cannot use vendor/libacme.so: No such file"),
        (&["check", "polr"], "did you mean `polar`?"),
        (&["check", empty], "the folder has no ."),
        (&["check", "external", "--input", "absent.csv"], "cannot use absent.csv"),
        (&["check", "external", "--input", empty], "the folder has no .csv files"),
        (&["check", "polar", "--input", empty], "no selected plugin reads files"),
        (&["check", "--only", "determinsm"], "did you mean `determinism`?"),
        (&["check", "--skip", "hotpath"], "did you mean `hot_path`?"),
        (&["check", "--require", "output.finit"], "did you mean `output.finite`?"),
        (&["check", "--expect-failure", "hot_path"], "no check with the exact name `hot_path`"),
        (&["check", "--only", "diversity", "--skip", "diversity"], "nothing is selected"),
        (&["check", "--only", "load.abi"], "nothing is selected"),
        (&["check", "--subject", "pola"], "did you mean `polar`?"),
        (&["check", "polar", "--param", "knot=5"], "did you mean `knots`?"),
        (&["check", "polar", "--param", "knots=2"], "give a whole number from 3 to 256"),
        (&["check", "polar", "--param", "knots=4.5"], "give a whole number"),
        (&["check", "polar", "--param", "size=nan"], "give a number from 0.1 to 10"),
        (&["check", "polar", "--param", "size"], "KEY=VALUE"),
        (&["check", "--envs", "1"], "at least 2 envs"),
        (&["check", "--envs", "-3"], "invalid value '-3'"),
        (&["check", "--envs", "99999999999"], "past the limit"),
        (&["check", "--seed", "5,12"], "the seed ranges overlap"),
        (&["check", "--seed", "3", "--seed", "18446744073709551614"], "the seed ranges overlap"),
        (&["check", "--seed", "1,100,200"], "one or two seeds"),
        (&["check", "--timeout", "0"], "positive number of seconds"),
        (&["check", "--timeout", "nan"], "positive number of seconds"),
        (&["check", "--jobs", "0"], "at least 1"),
        (&["check", "--device", "tpu"], "possible values: cpu, cuda"),
        (&["check", "--output", "absent/report.json"], "cannot use absent/report.json"),
        (&["explain", "diversty"], "did you mean `diversity`?"),
        (&["list", "absent.so"], "cannot use absent.so"),
    ];
    for (args, message) in cases {
        let ran = cli(*args);
        assert_eq!(ran.status, 2, "{args:?}");
        assert_eq!(ran.stdout, "", "{args:?}");
        assert_contains(&ran.stderr, message);
    }
}

#[test]
fn list_and_explain_cover_every_check() {
    let listing = cli(["list"]).stdout;
    for check in catalogue() {
        let name = &check.name;
        assert_contains(&listing, &format!("  {name} "));
        for text in [&check.rule, &check.method, &check.cure] {
            assert!(!text.is_empty(), "{name}");
        }
        let explanation = cli(["explain", name]).stdout;
        assert!(explanation.starts_with(&format!("{name}\n  Rule ")));
    }
    assert!(listing.lines().all(|line| line.chars().count() <= 80));
    assert_eq!(cli(["explain", "hot_path"]).stdout.matches("  Rule ").count(), 8);
    assert_contains(&cli(["list", "polar"]).stdout, "size=1.0");
    let json: serde_json::Value =
        serde_json::from_str(&cli(["list", "--format=json"]).stdout).unwrap();
    assert_eq!(json["checks"].as_array().unwrap().len(), catalogue().len());
}

#[test]
fn a_folder_stands_for_its_libraries_and_a_repeat_counts_once() {
    let workshop = Workshop::new();
    let scatter = workshop.scatter();
    workshop.broken(&[]);
    let folder = workshop.path("");
    let options = ["--device=cpu", "--format=json"];
    let ran = Ran::of(command().arg("check").arg(folder).arg(scatter).args(options));
    let report = ran.report();
    let built: Vec<_> = report
        .iter()
        .filter(|result| result.check == "construct")
        .map(|result| result.subject.as_str())
        .collect();
    assert_eq!(ran.status, 0);
    assert_eq!(built, ["broken", "scatter"]);
}

#[test]
fn a_bare_file_name_is_a_file_of_the_working_directory() {
    let workshop = Workshop::new();
    let library = workshop.scatter();
    let file_name = library.file_name().unwrap();
    let ran = Ran::of(command().current_dir(workshop.path("")).arg("check").arg(file_name));
    assert_eq!(ran.status, 0);
}

#[test]
fn output_goes_to_a_file_that_a_failed_run_does_not_leave_green() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("report.json");
    let run = |target: &str| {
        Ran::of(command().args(["check", "--subject", target, "--output"]).arg(&file))
    };
    assert_contains(&run("polar").stdout, "polar on cpu");
    let written = fs::read_to_string(&file).unwrap();
    serde_json::from_str::<Report>(&written).unwrap().assert_ok();
    assert_eq!(run("absent").status, 2);
    assert!(!Report::open(&file).unwrap().is_ok());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_report_does_not_replace_what_the_run_reads() {
    let workshop = Workshop::new();
    let library = workshop.scatter();
    let ran = Ran::of(command().arg("check").arg(&library).arg("--output").arg(&library));
    assert_eq!(ran.status, 2);
    assert!(Library::open(library).is_ok());
}

#[test]
fn with_no_gpu_asking_for_one_is_an_error_and_the_default_says_why() {
    let without_gpu = |args: &[&str]| {
        Ran::of(command().env("CUDA_VISIBLE_DEVICES", "").args(["check", "polar"]).args(args))
    };
    let ran = without_gpu(&["--device", "cuda"]);
    assert_eq!(ran.status, 2);
    assert_eq!(ran.stderr.lines().count(), 1);
    assert_contains(&ran.stderr, "there is no cuda device: ");
    let report = without_gpu(&["--format=json"]).report();
    assert_contains(&report.notes()[0], "no GPU was used: ");
    // With NVRTC the emulator makes the comparison, and without it that is a skip.
    let agreement = report.get("device.agreement", DeviceKind::Emulated).unwrap();
    let status = if agreement.status == Status::Pass { 0 } else { 1 };
    assert_eq!(without_gpu(&["--require", "device.agreement"]).status, status);
    assert_eq!(without_gpu(&["--require", "device.agreement", "--device", "cpu"]).status, 1);
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let coloured = |variables: &[(&str, &str)]| {
        let ran = Ran::of(command().args(["check", "polar"]).envs(variables.iter().copied()));
        ran.stdout.contains('\x1b')
    };
    assert!(!coloured(&[]));
    assert!(coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_printed_repeat_command_fails_in_the_same_way() {
    let workshop = Workshop::new();
    let library = workshop.path("it's a --lib $HOME.so");
    fs::copy(rust_library("scrutineer_defects"), &library).unwrap();
    let options = [
        "--subject=parameter_without_env_offset",
        "--envs=5",
        "--seed=70,7",
        "--param=gain=2",
        "--device=cpu",
    ];
    let table = Ran::of(command().arg("check").arg(&library).args(options)).stdout;
    let (_, from_repeat) = table.split_once("  repeat: scrutineer").unwrap();
    let (printed, _) = from_repeat.split_once("\n\n").unwrap();
    assert_contains(printed, " \\\n");

    let script = format!("\"$0\"{printed} --format json");
    let again = Ran::of(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_scrutineer")]));
    let first = Ran::of(command().arg("check").arg(&library).args(options).arg("--format=json"));
    assert_eq!(again.status, 1);
    assert_eq!(
        result(&again.report(), "params.per_env").message,
        result(&first.report(), "params.per_env").message
    );
}

#[test]
fn each_input_file_gets_an_env_and_a_bad_one_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("b.csv", "x,y\n0,0\n4,0\n4,3\n0,3\n");
    write("a.CSV", "0,0\n1,0\n0,1\n");
    write("c.csv", "0,0\n2,0\n3,1\n2,2\n0,2\n");
    write("notes.txt", "not a loop");
    let check = |more: &[&str]| {
        let words =
            ["check", "external", "polar", "--format=json", "--skip=output.accepted", "--input"];
        Ran::of(command().args(words).arg(folder.path()).args(more))
    };
    let report = check(&[]).report();
    report.assert_ok();
    assert_contains(&result(&report.of("external"), "construct").message, "3 envs");
    assert_contains(&result(&report.of("external"), "output.count").message, "from 3 to 5");
    assert_contains(&check(&["--envs=2"]).stderr, "3 input files need an env each");

    write("b.csv", "x,y\n0,0\n\n4,o\n4,3\n");
    let ran = check(&[]);
    assert_eq!(ran.status, 2);
    assert_contains(&ran.stderr, "b.csv:4: column 2 is `o`");
}

#[test]
#[ignore = "needs the real circuits: set SCRUTINEER_TEST_DATA"]
fn the_real_circuits_pass() {
    let data = std::env::var_os("SCRUTINEER_TEST_DATA").expect("SCRUTINEER_TEST_DATA is set");
    let circuits = PathBuf::from(data).join("circuits");
    let ran =
        Ran::of(command().args(["check", "external", "--format=json", "--input"]).arg(circuits));
    let report = ran.report();
    report.assert_ok();
    assert_contains(&result(&report, "output.finite").message, "75 valid envs");
    assert_contains(&result(&report, "output.count").message, "from 460 to 1401");
    assert_eq!(result(&report, "batch_independence").status, Status::Pass);
}
