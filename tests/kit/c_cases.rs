//! The C plugins in `plugins/defects/c/cases`, each of which has one fault or none.
//!
//! A faulty one has a line `// fails: CHECK`, and is correct with `MENDED` defined. The finding must
//! name any line that ends in `// Blamed`. A correct one looks like a fault, and must be green.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use scrutineer::{Report, Status};

use crate::support::{Ran, Workshop, command, library_file, result, root, succeed};

/// Limits the tests to the cases whose names hold this variable's text.
const FILTER: &str = "SCRUTINEER_CASE";

pub(crate) struct Case {
    pub(crate) path: PathBuf,
    /// The check that the fault must fail.
    pub(crate) failed_check: Option<String>,
    blamed_line: Option<u32>,
}

impl Case {
    fn read(path: PathBuf) -> Self {
        let source = fs::read_to_string(&path).unwrap();
        let failed_check = source.lines().find_map(|line| line.strip_prefix("// fails: "));
        let blamed = source.lines().zip(1..).find(|(line, _)| line.ends_with("// Blamed"));
        Self {
            path,
            failed_check: failed_check.map(str::to_owned),
            blamed_line: blamed.map(|(_, number)| number),
        }
    }

    /// Builds the case with these flags, and checks it in an empty environment.
    pub(crate) fn check(&self, flags: &[&str], options: &[&str]) -> Report {
        let workshop = Workshop::new();
        let library = compile(&workshop, &self.path, flags);
        let mut check = command();
        check.env_clear().arg("check").arg(library);
        check.args(["--device", "cpu", "--format", "json", "--no-shrink"]).args(options);
        Ran::of(&mut check).report()
    }
}

pub(crate) fn cases() -> Vec<Case> {
    let filter = std::env::var(FILTER).unwrap_or_default();
    let folder = fs::read_dir(root().join("plugins/defects/c/cases")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    paths.retain(|path| path.file_name().unwrap().to_string_lossy().contains(&filter));
    paths.sort();
    assert!(!paths.is_empty(), "no case has {filter:?} in its name");
    paths.into_iter().map(Case::read).collect()
}

fn compile(workshop: &Workshop, source: &Path, flags: &[&str]) -> PathBuf {
    let library = workshop.path(&library_file("case"));
    let mut cc = Command::new("cc");
    cc.args(["-std=gnu11", "-O1", "-g", "-shared", "-fPIC"]).args(flags);
    cc.arg("-I").arg(workshop.path(""));
    cc.arg(source).arg("-o").arg(&library).args(["-lm", "-lpthread"]);
    succeed(&mut cc);
    library
}

#[test]
fn each_fault_fails_its_check() {
    for case in cases() {
        let Some(check) = &case.failed_check else { continue };
        let report = case.check(&[], &["--only", check]);
        let found = result(&report, check);
        assert_eq!(found.status, Status::Fail, "{}:\n{report}", case.path.display());
        if case.blamed_line.is_some() {
            assert_eq!(found.at.line, case.blamed_line, "{}:\n{report}", case.path.display());
        }
    }
}

#[test]
fn each_mended_twin_passes_the_check_that_its_fault_fails() {
    for case in cases() {
        let Some(check) = &case.failed_check else { continue };
        let report = case.check(&["-DMENDED"], &["--only", check]);
        let status = result(&report, check).status;
        assert_eq!(status, Status::Pass, "{}:\n{report}", case.path.display());
    }
}

#[test]
fn each_correct_case_is_green() {
    for case in cases().iter().filter(|case| case.failed_check.is_none()) {
        let report = case.check(&[], &[]);
        assert!(report.is_ok(), "{}:\n{report}", case.path.display());
    }
}
