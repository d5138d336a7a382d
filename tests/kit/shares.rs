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
    fn add(&mut self, name: &str, report: &Report, check: &str) {
        self.faults += 1;
        let roots: Vec<_> = report.causes().collect();
        if !matches!(roots[..], [root] if root.check == check) {
            self.with_other_roots.push(name.to_owned());
        }
        let named = roots.first().map(|root| functions_named_by(root)).unwrap_or_default();
        if !named.iter().any(|function| has_a_fault(function)) {
            self.elsewhere.push(name.to_owned());
        }
    }

    fn percent_without(&self, misses: &[String]) -> usize {
        100 * (self.faults - misses.len()) / self.faults
    }

    /// The share with the one right root, and the share that names its function.
    fn percents(&self) -> (usize, usize) {
        let Self { faults, with_other_roots, elsewhere } = self;
        let right_root = self.percent_without(with_other_roots);
        let right_function = self.percent_without(elsewhere);
        println!(
            "of {faults} faults, {right_root}% have the one right root: not {with_other_roots:?}"
        );
        println!("{right_function}% name their function: not {elsewhere:?}");
        (right_root, right_function)
    }
}

/// The source of each function that holds a line which a finding names.
fn functions_named_by(finding: &CheckResult) -> Vec<String> {
    let line = finding.at.main_line();
    let definition = finding.at.definition.as_ref().map(|site| (&*site.file, site.line));
    line.into_iter().chain(definition).filter_map(|(file, line)| function_at(file, line)).collect()
}

fn function_at(file: &str, line: u32) -> Option<String> {
    let source = fs::read_to_string(root().join(file)).unwrap();
    let lines: Vec<_> = source.lines().collect();
    let is_signature = |text: &&str| {
        let is_of_c = text.starts_with("static ") && text.contains('(') && !file.ends_with(".rs");
        is_of_c || text.trim_start().trim_start_matches("pub(crate) ").starts_with("fn ")
    };
    let first = lines[..line as usize].iter().rposition(is_signature)?;
    let indent = lines[first].len() - lines[first].trim_start().len();
    let end = format!("{}}}", " ".repeat(indent));
    let is_one_line = lines[first].ends_with('}');
    let len = if is_one_line { 0 } else { lines[first..].iter().position(|text| *text == end)? };
    Some(lines[first..=first + len].join("\n"))
}

/// Whether a function has the branch between a fault and its cure, or a line that is marked as one.
fn has_a_fault(function: &str) -> bool {
    ["faulty", "FAULTY", "MENDED", "Mistake::", "// Blamed", "// Fault"]
        .iter()
        .any(|mark| function.contains(mark))
}

fn of_the_defect_table() -> Shares {
    let mut shares = Shares::default();
    let rust = RUST.iter().map(|expectation| (expectation, linked(expectation.defect)));
    let in_a_worker =
        IN_A_WORKER.iter().map(|expectation| (expectation, loaded(expectation.defect)));
    for (Expectation { defect, cause, .. }, report) in rust.chain(in_a_worker) {
        shares.add(defect, report, cause);
    }
    // The plugin of `loading.c` has two faults.
    for file in C_FILES.iter().filter(|file| file.name != "loading.c") {
        for Expectation { defect, cause, .. } in file.expectations {
            shares.add(defect, &faulty_c(file)[*defect], cause);
        }
    }
    shares
}

#[test]
fn most_defects_give_one_root_that_names_their_function() {
    let (right_root, right_function) = of_the_defect_table().percents();
    assert!(right_root >= 90);
    assert!(right_function >= 80);
}

/// Many cases have their fault in a helper of the function that is named, so that share is only shown.
#[test]
#[ignore = "takes minutes"]
fn most_give_one_root_together_with_the_c_cases() {
    let mut shares = of_the_defect_table();
    for case in cases() {
        let Some(check) = &case.failed_check else { continue };
        let name = case.path.file_name().unwrap().to_string_lossy();
        shares.add(&name, &case.check(&[], &[]), check);
    }
    let (right_root, _) = shares.percents();
    assert!(right_root >= 90);
}
