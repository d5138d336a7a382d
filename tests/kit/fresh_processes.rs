//! Fresh processes, a crate's examples, and tests that need devices or change the process.

use std::time::Duration;

use scrutineer::testing::*;
use scrutineer::{DeviceKind, Report, Status};
use serde::Deserialize;

use crate::support::*;

/// A timeout that no process here reaches, even on a busy machine.
const AMPLE: Duration = Duration::from_secs(300);

fn shell(script: &str) -> FreshProcess {
    FreshProcess::new("sh", AMPLE).args(["-c", script])
}

#[test]
fn a_process_inherits_nothing_by_accident_and_sees_no_gpu() {
    assert!(std::env::var_os("CARGO_PKG_NAME").is_some());
    let script = r#"echo "[\"${CARGO_PKG_NAME-unset}\", \"${CUDA_VISIBLE_DEVICES-unset}\", \"$SCRUTINEER_DEVICE\"]""#;
    let said = |process: FreshProcess| process.run().unwrap().last_json::<[String; 3]>().unwrap();
    assert_eq!(said(shell(script)), ["unset", "", "cpu"]);
    let ours = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or("unset".into());
    assert_eq!(said(shell(script).device(DeviceKind::Cuda)), ["unset", &ours, "cuda"]);
}

#[test]
fn a_failure_shows_the_end_of_standard_error() {
    let ran = shell("seq 300000 >&2; seq 300000; echo 1; exit 3").run().unwrap();
    let message = ran.last_json::<u8>().unwrap_err().to_string();
    assert_contains(&message, "exit(3). Its standard error ends:\n299981\n");
    let crashed = shell("kill -SEGV $$").run().unwrap();
    assert_contains(&crashed.check().unwrap_err().to_string(), "SIGSEGV");
    assert!(matches!(FreshProcess::new("/nowhere", AMPLE).run(), Err(ProcessError::Start { .. })));
}

#[test]
fn json_of_another_shape_names_the_field() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Summary {
        errors: Vec<f64>,
    }
    let read = |line: &str| {
        let process = shell(r#"echo noise; echo "$0"; echo"#).args([line]);
        process.run().unwrap().last_json::<Summary>()
    };
    assert_eq!(read(r#"{"errors": [0.5]}"#).unwrap(), Summary { errors: vec![0.5] });
    assert_contains(
        &read(r#"{"errors": [1, "2"]}"#).unwrap_err().to_string(),
        "errors[1]: invalid type",
    );
    assert_contains(&read(r#"{"errors": []} and more"#).unwrap_err().to_string(), "trailing");
}

#[test]
fn a_timeout_is_an_error_and_nothing_is_left_running() {
    let hangs = FreshProcess::new("sh", Duration::from_secs(2))
        .args(["-c", "sleep 600 & echo $! >&2; wait"]);
    let Err(ProcessError::Timeout { stderr, .. }) = hangs.run() else { panic!("it ended") };
    let orphan: u32 = shell("sleep 600 & echo $!").run().unwrap().last_json().unwrap();
    for process in [stderr.trim(), &orphan.to_string()] {
        eventually(|| (!is_running(process)).then_some(()));
    }
}

#[test]
#[allow(unsafe_code, reason = "it changes the environment of a process of its own")]
fn a_test_that_changes_the_process_fails_and_is_undone() {
    let body = || {
        let before = std::env::current_dir().unwrap();
        // SAFETY: this process runs no other test.
        let change = || unsafe {
            std::env::set_var("ADDED", "1");
            std::env::remove_var("GIVEN");
            std::env::set_current_dir("/").unwrap();
            libc::umask(0o777);
        };
        let message = panic_of(|| guard_process_state(change));
        panic_of(|| {
            guard_process_state(|| {
                change();
                panic!("midway")
            })
        });
        assert_eq!(guard_process_state(|| 7), 7);
        assert_eq!(std::env::var("ADDED").ok(), None);
        assert_eq!(std::env::var("GIVEN").ok(), Some("1".into()));
        assert_eq!(std::env::current_dir().unwrap(), before);
        let ((), changes) = restore_process_state(change);
        (message, changes.join(" and "))
    };
    let (message, changes) = FreshProcess::this_test(AMPLE).env("GIVEN", "1").call(body).unwrap();
    assert_contains(&message, &changes);
    for changed in ["ADDED", "GIVEN", "working directory"] {
        assert_contains(&message, changed);
    }
    assert_contains(&panic_of(|| FreshProcess::this_test(AMPLE).call(|| ())), "only one such call");
}

#[test]
fn a_lack_of_devices_is_a_reported_skip() {
    let workshop = Workshop::new();
    let lacks = || {
        [
            lacks_devices(DeviceKind::Cpu, 1),
            lacks_devices(DeviceKind::Cuda, 0),
            lacks_devices(DeviceKind::Cuda, 1),
        ]
    };
    let process =
        FreshProcess::this_test(AMPLE).env("SCRUTINEER_REPORTS", workshop.path("reports"));
    assert_eq!(process.call(lacks).unwrap(), [false, false, true]);
    let report = Report::merge([workshop.path("reports")]).unwrap();
    assert_eq!(with_status(&report, Status::Skip), ["devices"]);
    assert_contains(&report.to_json(), "it needs 1 cuda device: ");
}

#[test]
fn a_lack_of_devices_can_be_made_a_failure() {
    let process = FreshProcess::this_test(AMPLE).env("SCRUTINEER_REQUIRE_DEVICES", "1");
    let error = process.call(|| lacks_devices(DeviceKind::Cpu, 2)).unwrap_err();
    assert_contains(&error.to_string(), "it needs 2 cpu devices");
}

#[test]
#[ignore = "builds the host again, which takes minutes"]
fn at_length_our_own_examples_run() {
    let target = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("libraries");
    let examples = Examples::discover(root().join("plugins/track"))
        .unwrap()
        .cargo_arg("--target-dir")
        .cargo_arg(target);
    let names: Vec<_> = examples.names().collect();
    assert_eq!(names, ["training_loop"]);
    examples.run(AMPLE).unwrap().assert_ok();
}

#[test]
fn examples_are_built_run_elsewhere_and_judged() {
    let workshop = Workshop::new();
    let manifest = "[package]\nname = 'demo'\nedition = '2024'\n[features]\nextra = []\n\
        [[example]]\nname = 'writes'\nrequired-features = ['extra']";
    workshop.write("Cargo.toml", manifest);
    workshop.write("src/lib.rs", "");
    let bodies = [
        ("_private", "panic!()"),
        ("broken", "nothing()"),
        ("fails", r#"panic!("wrong answer")"#),
        ("hangs", r#"eprintln!("no dataset"); loop { std::thread::park() }"#),
        ("lacks", r#"panic!("no dataset")"#),
        (
            "writes",
            r#"std::fs::write("plot.svg", "").unwrap(); eprintln!("no dataset"); println!("done")"#,
        ),
    ];
    for (name, body) in bodies {
        workshop.write(&format!("examples/{name}.rs"), format!("fn main() {{ {body} }}"));
    }
    let examples = Examples::discover(workshop.path(""))
        .unwrap()
        .unavailable("no dataset")
        .output(workshop.path("out"));
    let hung =
        examples.clone().only(|name| name == "hangs").run(Duration::from_millis(500)).unwrap();
    assert_contains(&hung.failures().next().unwrap().message, "timed out after 0.5 s");
    let report = examples.only(|name| name != "hangs").run(AMPLE).unwrap();
    let wanted = [
        (Status::Fail, "cannot find function"),
        (Status::Fail, "wrong answer"),
        (Status::Skip, "no dataset"),
        (Status::Pass, "done"),
    ];
    assert_eq!(report.iter().count(), wanted.len());
    for (result, (status, words)) in report.iter().zip(wanted) {
        assert_eq!(result.status, status, "{result:?}");
        assert_contains(&result.message, words);
    }
    assert!(workshop.path("out/writes/plot.svg").exists());
    assert!(!workshop.path("plot.svg").exists());
    let error = Examples::discover(root().join("plugins/sdk")).unwrap_err();
    assert_contains(&error.to_string(), "has no examples");
}
