//! Measures how many faults give one root finding that is right, and how many lead to their code.

use std::fs;

use scrutineer::{CheckResult, Report};

use crate::c_cases::cases;
use crate::expectations::*;
use crate::shared_runs::*;
use crate::support::root;

#[derive(Default)]
struct Shares {
    faults: usize,
    with_other_roots: Vec<String>,
    elsewhere: Vec<String>,
}

impl Shares {
    /// `is_faulty` tells the source of a function that holds the fault.
    fn add(&mut self, name: &str, report: &Report, check: &str, is_faulty: impl Fn(&str) -> bool) {
        self.faults += 1;
        let roots: Vec<_> = report.causes().collect();
        if !matches!(roots[..], [root] if root.check == check) {
            self.with_other_roots.push(name.to_owned());
        }
        let named = roots.first().map(|root| functions_named_by(root)).unwrap_or_default();
        if !named.iter().any(|function| is_faulty(function)) {
            self.elsewhere.push(name.to_owned());
        }
    }

    #[track_caller]
    fn assert_high(&self) {
        let Self { faults, with_other_roots, elsewhere } = self;
        let percent = |misses: &[String]| 100 * (faults - misses.len()) / faults;
        let summary = format!(
            "of {faults} faults, {}% have the one right root (not {with_other_roots:?}), and {}% \
             name their function (not {elsewhere:?})",
            percent(with_other_roots),
            percent(elsewhere)
        );
        println!("{summary}");
        assert!(percent(with_other_roots) >= 90 && percent(elsewhere) >= 80, "{summary}");
    }
}

/// The source of the function that holds a finding's line, and of any other that it names.
fn functions_named_by(finding: &CheckResult) -> Vec<String> {
    let Some(file) = &finding.at.file else { return Vec::new() };
    let source = fs::read_to_string(root().join(file)).unwrap();
    let name = finding.at.function.as_ref().map(|name| format!(" {name}("));
    let mut named = Vec::new();
    let mut first_line = 1;
    // An item ends with a brace at the start of a line.
    for item in source.split_inclusive("\n}\n") {
        let lines = first_line..first_line + item.lines().count() as u32;
        let mut signatures = item.lines().filter(|line| line.starts_with("static "));
        let has_name = name.as_ref().is_some_and(|name| signatures.any(|line| line.contains(name)));
        if has_name || finding.at.line.is_some_and(|line| lines.contains(&line)) {
            named.push(item.to_owned());
        }
        first_line = lines.end;
    }
    named
}

fn of_the_defect_table() -> Shares {
    let mut shares = Shares::default();
    let rust = RUST.iter().map(|expectation| (expectation, linked(expectation.defect)));
    let in_a_worker =
        IN_A_WORKER.iter().map(|expectation| (expectation, loaded(expectation.defect)));
    for (Expectation { defect, cause, .. }, report) in rust.chain(in_a_worker) {
        let is_faulty = |function: &str| {
            function.contains(&format!("fn {defect}(")) || function.contains("// Blamed")
        };
        shares.add(defect, report, cause, is_faulty);
    }
    // The plugin of `loading.c` has two faults.
    for file in C_FILES.iter().filter(|file| file.name != "loading.c") {
        for Expectation { defect, cause, .. } in file.expectations {
            let is_faulty = |function: &str| function.contains(&format!(" {defect}("));
            shares.add(defect, &faulty_c(file)[*defect], cause, is_faulty);
        }
    }
    shares
}

#[test]
fn most_defects_give_one_root_that_names_their_function() {
    of_the_defect_table().assert_high();
}

#[test]
#[ignore = "takes minutes"]
fn so_do_they_together_with_the_c_cases() {
    let mut shares = of_the_defect_table();
    for case in cases() {
        let Some(check) = &case.failed_check else { continue };
        let name = case.path.file_name().unwrap().to_string_lossy();
        shares.add(&name, &case.check(&[], &[]), check, |function| function.contains("MENDED"));
    }
    shares.assert_high();
}
