//! Folders of libraries, and inputs that are no ordinary files.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use scrutineer::Report;

use crate::support::*;

/// Runs a line of bash in the workshop, in which `$0` is the command.
fn bash(workshop: &Workshop, line: &str) -> Ran {
    let mut bash = Command::new("bash");
    bash.current_dir(workshop.path("")).args(["-c", line, env!("CARGO_BIN_EXE_scrutineer")]);
    Ran::of(bash.env("SOURCES", root().join("plugins/examples/c")))
}

fn check_folder(workshop: &Workshop) -> Report {
    workshop.cli("check plugins --only construct --device cpu --format json").report()
}

fn subjects(report: &Report) -> Vec<&str> {
    report.iter().map(|result| result.subject.as_str()).collect()
}

#[test]
fn a_folder_has_its_versioned_libraries_and_its_subfolders_once_each() {
    let workshop = Workshop::new();
    workshop.write("plugins/libscatter.so.1.2", fs::read(workshop.scatter()).unwrap());
    workshop.write("plugins/more/libgrid.so", fs::read(workshop.grid()).unwrap());
    workshop.write("plugins/libscatter.so.bak", "no library");
    assert_eq!(subjects(&check_folder(&workshop)), ["scatter", "grid"]);

    symlink("libscatter.so.1.2", workshop.path("plugins/libscatter.so")).unwrap();
    symlink("..", workshop.path("plugins/more/up")).unwrap();
    fs::copy(workshop.path("libgrid.so"), workshop.path("plugins/more/libgrid.so.1")).unwrap();
    let report = check_folder(&workshop);
    report.assert_ok();
    assert_eq!(subjects(&report), ["scatter", "grid"]);

    workshop.write("plugins/more/libcut.so.3", "no library");
    let report = check_folder(&workshop);
    assert_eq!(report.failures().next().unwrap().subject, "plugins/more/libcut.so.3");
}

#[test]
fn a_dependency_is_no_failure_but_a_library_that_nothing_uses_is() {
    let workshop = Workshop::new();
    workshop.write("base.c", "int base(void) { return 1; }");
    workshop.write("helper.c", "int base(void); int helper(void) { return base(); }");
    let built = bash(
        &workshop,
        r#"set -e; mkdir plugins
        link='cc -shared -fPIC -I. -Lplugins -Wl,--no-as-needed,-rpath,$ORIGIN'
        $link base.c -o plugins/libbase.so
        $link helper.c -lbase -Wl,-soname,libhelper.so.1 -o plugins/libhelper.so.1
        ln -s libhelper.so.1 plugins/libhelper.so
        $link "$SOURCES/scatter.c" -lhelper -o plugins/libscatter.so
        $link helper.c -lbase -o libunused.so"#,
    );
    assert_eq!(built.status, 0, "{built:?}");
    let report = check_folder(&workshop);
    report.assert_ok();
    assert_eq!(subjects(&report), ["scatter"]);
    assert_contains(
        &report.notes().join(" "),
        "left out: plugins/libbase.so, plugins/libhelper.so",
    );

    fs::rename(workshop.path("libunused.so"), workshop.path("plugins/libunused.so")).unwrap();
    let report = check_folder(&workshop);
    let failed: Vec<_> = report.failures().map(|failure| failure.subject.as_str()).collect();
    assert_eq!(failed, ["plugins/libunused.so"]);

    fs::remove_file(workshop.path("plugins/libscatter.so")).unwrap();
    assert_eq!(workshop.cli("check plugins").status, 1);
    assert_contains(&workshop.cli("check .").stderr, "none of the folder's libraries exports");
}

#[test]
fn digests_circuits_and_suites_may_come_through_a_pipe() {
    let workshop = Workshop::new();
    workshop.write("a.csv", "0,0\n4,0\n4,3\n0,3\n");
    workshop.write("s.toml", "format = 1\n[[subject]]\nname = 'polar'\n");
    workshop.grid();
    assert_eq!(workshop.cli("record polar libgrid.so --envs 2 --steps 9 -o d.json").status, 0);
    for (line, wanted) in [
        ("$0 check libgrid.so --only drift --against <(cat d.json)", "2 seeds as recorded"),
        ("$0 test <(cat s.toml) --only drift --against <(cat d.json)", "2 seeds as recorded"),
        (
            "$0 check external --only 'determinism.*,output.count' --input <(cat a.csv)",
            "from 4 to 4",
        ),
        ("$0 check external --only output.count --input /dev/stdin < a.csv", "from 4 to 4"),
        ("cat a.csv | $0 generate external --input /dev/stdin -o a.npz", "of 1 env valid"),
    ] {
        let ran = bash(&workshop, line);
        assert_eq!(ran.status, 0, "{line}: {ran:?}");
        assert_contains(&ran.stdout, wanted);
    }
}

#[test]
fn a_pipe_in_a_folder_is_not_waited_for() {
    let workshop = Workshop::new();
    workshop.write("in/a.csv", "0,0\n4,0\n4,3\n0,3\n");
    assert_eq!(bash(&workshop, "mkfifo in/b.csv in/b.json in/b.so").status, 0);
    assert_eq!(workshop.cli("check external --only construct --input in -o in/a.json").status, 0);
    assert_eq!(workshop.cli("merge in").status, 0);
    assert_contains(&workshop.cli("check in").stderr, "the folder has no .so files");
}

#[test]
fn a_missing_temporary_folder_is_named() {
    let workshop = Workshop::new();
    let absent = workshop.path("absent");
    let ran = Ran::of(command().args(["check", "polar"]).env("TMPDIR", &absent));
    assert_eq!(ran.status, 2);
    assert_contains(&ran.stderr, &format!("cannot use {}", absent.display()));
    assert_contains(&ran.stderr, "TMPDIR");
}
