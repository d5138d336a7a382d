//! No output costs the user a file.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;

use scrutineer::{Digests, Error, Report};
use scrutineer_examples::{Maze, Terrain};

use crate::support::*;

const CHECK: &str = "check polar --only construct --device cpu";
const EXTENSIONS: [&str; 6] = ["txt", "json", "xml", "html", "md", "tex"];

fn read(workshop: &Workshop, name: &str) -> String {
    fs::read_to_string(workshop.path(name)).unwrap()
}

/// Asserts that the command is refused for this cause, and leaves the file as it was.
#[track_caller]
fn assert_spares(workshop: &Workshop, words: &str, file: &str, cause: &str) {
    let before = fs::read(workshop.path(file)).unwrap();
    let ran = workshop.cli(words);
    assert_eq!((ran.status, ran.stdout.as_str()), (2, ""), "{words}");
    assert_contains(&ran.stderr, cause);
    assert!(fs::read(workshop.path(file)).unwrap() == before, "{words}");
}

#[test]
fn a_file_of_another_kind_is_not_replaced() {
    let workshop = Workshop::new();
    workshop.scatter();
    workshop.write("plugin.rs", "fn main() {}\n");
    workshop.write("data.json", r#"{"format": 1, "results": [1, 2]}"#);
    workshop.write("pom.xml", "<?xml version=\"1.0\"?>\n<project/>\n");
    workshop.write("logo.svg", "<svg xmlns=\"http://www.w3.org/2000/svg\"/>");
    workshop.write("README.md", include_str!("../../README.md"));
    workshop.write("notes.txt", workshop.cli(CHECK).stdout + "That was on Monday.\n");
    let mut arrays = ndarray_npy::NpzWriter::new(File::create(workshop.path("own.npz")).unwrap());
    arrays.add_array("weights", &ndarray::array![1.0, 2.0]).unwrap();
    arrays.finish().unwrap();
    assert_eq!(workshop.cli("record polar --envs 2 -o digests.json").status, 0);
    assert_eq!(workshop.cli(&format!("{CHECK} -o report.json")).status, 0);

    let no_reports =
        ["libscatter.so", "data.json", "pom.xml", "README.md", "notes.txt", "digests.json"];
    for file in no_reports {
        for command in [CHECK, "merge report.json", "scan plugin.rs", "soak polar --seeds 8"] {
            assert_spares(
                &workshop,
                &format!("{command} -o {file}"),
                file,
                "which is not a report",
            );
        }
        let report = Report::open(workshop.path("report.json")).unwrap();
        assert!(matches!(report.save(workshop.path(file)), Err(Error::ReplacesOtherKind { .. })));
    }
    for file in ["plugin.rs", "report.json"] {
        assert_spares(&workshop, &format!("record polar -o {file}"), file, "not a file of digests");
    }
    assert_spares(&workshop, "generate polar -o logo.svg", "logo.svg", "not a contact sheet");
    assert_spares(&workshop, "generate polar -o own.npz", "own.npz", "not a saved batch");

    assert_eq!(workshop.cli(&format!("{CHECK} --shard 1/2 -o 1.json")).status, 0);
    assert_spares(&workshop, "merge -o 1.json report.json", "1.json", "of a whole run");
}

#[test]
fn an_input_is_not_replaced_under_any_name() {
    let workshop = Workshop::new();
    assert_eq!(workshop.cli(&format!("{CHECK} -o report.json")).status, 0);
    // Only that it is an input protects a file that is empty, or that is a report.
    workshop.write("circuits/empty.csv", "");
    workshop.write("parts/1.json", read(&workshop, "report.json"));
    for (command, input) in
        [("check external --input circuits", "circuits/empty.csv"), ("merge parts", "parts/1.json")]
    {
        symlink(input, workshop.path("soft.txt")).unwrap();
        fs::hard_link(workshop.path(input), workshop.path("hard.txt")).unwrap();
        for link in ["soft.txt", "hard.txt"] {
            assert_spares(&workshop, &format!("{command} -o {link}"), link, "which the run reads");
            fs::remove_file(workshop.path(link)).unwrap();
        }
    }
}

#[test]
fn an_earlier_output_or_an_empty_file_is_replaced_and_keeps_its_mode() {
    let workshop = Workshop::new();
    let mut runs = vec![("generate polar --envs 1", "npz"), ("generate polar --envs 1", "svg")];
    runs.push(("record polar --envs 2", "digests"));
    for command in [CHECK, "check polar --quick --steps 8 --skip memory", "check polar --shard 2/2"]
    {
        runs.extend(EXTENSIONS.map(|extension| (command, extension)));
    }
    for (command, extension) in runs {
        let file = workshop.write(&format!("out.{extension}"), "");
        fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        for _ in 0..2 {
            let ran = workshop.cli(&format!("{command} -o out.{extension}"));
            assert_eq!(ran.status, 0, "{command}: {ran:?}");
        }
        let saved = file.metadata().unwrap();
        assert_ne!(saved.len(), 0);
        assert_eq!(saved.permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_link_stays_a_link_and_a_log_is_added_to() {
    let workshop = Workshop::new();
    symlink("later.json", workshop.path("link.json")).unwrap();
    assert_eq!(workshop.cli(&format!("{CHECK} -o link.json -o /dev/null")).status, 0);
    Report::open(workshop.path("later.json")).unwrap().assert_ok();

    let to_stdout = format!("{CHECK} --format json -o /dev/stdout");
    workshop.cli(&to_stdout).report().assert_ok();
    let log = File::options().append(true).open(workshop.write("log", "before\n")).unwrap();
    succeed(command().args(to_stdout.split(' ')).stdout(log));
    assert!(read(&workshop, "log").starts_with("before\n{"));
}

#[test]
fn a_run_that_cannot_start_supersedes_the_last_report() {
    let workshop = Workshop::new();
    let outputs = EXTENSIONS.map(|extension| format!("--output=r.{extension}")).join(" ");
    for mistake in ["check absent.so", "check polar --envs many", "test absent", "merge absent"] {
        assert_eq!(workshop.cli(&format!("{CHECK} {outputs}")).status, 0);
        assert_eq!(workshop.cli(&format!("{mistake} {outputs} -o new.json")).status, 2);
        assert!(!Report::open(workshop.path("r.json")).unwrap().is_ok(), "{mistake}");
        for extension in EXTENSIONS {
            assert_contains(&read(&workshop, &format!("r.{extension}")), "could");
        }
        assert!(!workshop.path("new.json").exists());
    }
    assert_eq!(workshop.cli(&format!("{CHECK} -o r.json")).status, 0);
    assert_spares(&workshop, "merge r.json --typo -o r.json", "r.json", "--typo");
    assert_spares(&workshop, "check --typo -o scrutineer.h", "scrutineer.h", "--typo");
    assert_eq!(workshop.cli("check -o r.json --help").status, 0);
    Report::open(workshop.path("r.json")).unwrap().assert_ok();
}

#[test]
fn saving_digests_keeps_those_of_other_plugins() {
    let workshop = Workshop::new();
    let path = workshop.path("d.json");
    kit().envs(2).record(&Maze).unwrap().save(&path).unwrap();
    kit().envs(3).record(&Terrain).unwrap().save(&path).unwrap();
    assert_eq!(workshop.cli("record polar --envs 4 -o d.json").status, 0);
    kit().envs(5).record(&Maze).unwrap().save(&path).unwrap();
    assert_eq!(
        Digests::open(&path).unwrap().to_string(),
        "5 seeds of `maze`, 4 seeds of `polar`, 3 seeds of `terrain`"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_batch_that_is_interrupted_leaves_no_draft() {
    for (name, number) in [("INT", libc::SIGINT), ("TERM", libc::SIGTERM)] {
        let workshop = Workshop::new();
        fs::create_dir(workshop.path("out")).unwrap();
        let mut generate = command();
        generate.current_dir(workshop.path(""));
        generate.args("generate bezier --envs 50000 -o out/a.npz".split(' '));
        let mut child = interruptible(&mut generate).spawn().unwrap();
        let descriptors = format!("/proc/{}/fd", child.id());
        eventually(|| {
            let open = fs::read_dir(&descriptors).unwrap().flatten();
            let mut files = open.flat_map(|descriptor| descriptor.path().read_link());
            files.find(|file| file.parent().is_some_and(|folder| folder.ends_with("out")))
        });
        signal(name, &child.id().to_string());
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!(fs::read_dir(workshop.path("out")).unwrap().count(), 0);
    }
}
