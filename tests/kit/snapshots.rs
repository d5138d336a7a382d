//! Pins the status of every check for every plugin of the repository, in `tests/snapshots`.
//! `SCRUTINEER_BLESS=1 cargo test snapshots` rewrites the files.
//!
//! A line has a subject, a status, and the checks that ended so. Subjects and checks are sorted, so
//! the order in which they run does not matter.

use std::collections::{BTreeMap, BTreeSet};

use scrutineer::{CheckResult, Report, Target};
use scrutineer_defects::Needs;

use crate::expectations::C_FILES;
use crate::generated::stored_or_blessed;
use crate::shared_runs::*;
use crate::support::*;

/// Whether a result is the same on every machine and in every run.
fn is_repeatable(result: &CheckResult) -> bool {
    // This check runs where NVRTC is installed, and is skipped elsewhere.
    result.check != "kernel.compiles"
}

/// The names of checks, under a heading such as `maze pass`.
#[derive(Default)]
struct Snapshot(BTreeMap<String, BTreeSet<String>>);

impl Snapshot {
    fn of<'r>(reports: impl IntoIterator<Item = &'r Report>) -> Self {
        let mut snapshot = Self::default();
        for result in reports.into_iter().flatten().filter(|result| is_repeatable(result)) {
            // The subject of `load.abi` is the path of a library, whose folder varies.
            let subject = result.subject.rsplit('/').next().unwrap();
            let heading = format!("{subject} {}", result.status);
            snapshot.0.entry(heading).or_default().insert(result.check.clone());
        }
        snapshot
    }

    fn parse(text: &str) -> Self {
        let mut snapshot = Self::default();
        for line in text.lines() {
            let (heading, checks) = line.split_once(": ").expect("each line has a heading");
            snapshot.0.insert(heading.to_owned(), checks.split(' ').map(str::to_owned).collect());
        }
        snapshot
    }

    fn render(&self) -> String {
        self.0.iter().map(|(heading, checks)| line(heading, checks) + "\n").collect()
    }

    /// The lines that differ in `new`, each cut down to the checks that have left it or joined it.
    fn differences(&self, new: &Self) -> Vec<String> {
        let no_checks = BTreeSet::new();
        let headings: BTreeSet<_> = self.0.keys().chain(new.0.keys()).collect();
        let mut lines = Vec::new();
        for heading in headings {
            let old_checks = self.0.get(heading).unwrap_or(&no_checks);
            let new_checks = new.0.get(heading).unwrap_or(&no_checks);
            for (sign, checks) in [('-', old_checks - new_checks), ('+', new_checks - old_checks)] {
                if !checks.is_empty() {
                    lines.push(format!("{sign} {}", line(heading, &checks)));
                }
            }
        }
        lines
    }

    #[track_caller]
    fn assert_stored_as(&self, name: &str) {
        let path = format!("tests/snapshots/{name}.txt");
        let stored = Self::parse(&stored_or_blessed(&path, &self.render()));
        let differences = stored.differences(self);
        assert!(
            differences.is_empty(),
            "these verdicts differ from {path}. If that is meant, run this test with \
             SCRUTINEER_BLESS=1\n{}",
            differences.join("\n")
        );
    }
}

fn line(heading: &str, checks: &BTreeSet<String>) -> String {
    let names: Vec<&str> = checks.iter().map(String::as_str).collect();
    format!("{heading}: {}", names.join(" "))
}

#[test]
fn a_difference_shows_only_the_checks_that_changed() {
    let old = Snapshot::parse("maze pass: construct diversity\nmaze skip: topology\n");
    let new = Snapshot::parse("maze fail: diversity\nmaze pass: construct\nmaze skip: topology\n");
    assert_eq!(old.differences(&new), ["+ maze fail: diversity", "- maze pass: diversity"]);
}

#[test]
fn linked_defects() {
    let linkable = scrutineer_defects::all().filter(|defect| defect.needs != Needs::Worker);
    let reports = linkable.map(|defect| linked(defect.name));
    Snapshot::of(reports).assert_stored_as("defects");
}

#[test]
fn defects_that_need_a_worker() {
    let reports = defects_that_need(Needs::Worker).into_iter().map(loaded);
    Snapshot::of(reports).assert_stored_as("defects-in-a-worker");
}

#[test]
fn rust_twins() {
    let reports = scrutineer_defects::all().map(|defect| mended(defect.name));
    Snapshot::of(reports).assert_stored_as("twins");
}

#[test]
fn c_defects() {
    let reports = C_FILES.iter().flat_map(|file| faulty_c(file).values());
    Snapshot::of(reports).assert_stored_as("c-defects");
}

#[test]
fn c_twins() {
    let reports = C_FILES.iter().flat_map(|file| mended_c(file).values());
    Snapshot::of(reports).assert_stored_as("c-twins");
}

#[test]
fn built_ins() {
    let every_built_in = Target::resolve(&[] as &[&str]).unwrap();
    let report = patient_kit().targets(&every_built_in).unwrap();
    Snapshot::of([&report]).assert_stored_as("built-ins");
}

#[test]
fn examples() {
    let workshop = Workshop::new();
    let libraries =
        [rust_library("example_plugins"), workshop.scatter(), workshop.battery(), workshop.grid()];
    let report = patient_kit().targets(&libraries.map(Target::Library)).unwrap();
    Snapshot::of([&report]).assert_stored_as("examples");
}
