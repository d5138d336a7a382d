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
    of_the_defect_table().assert_high();
}

#[test]
#[ignore = "takes minutes"]
fn so_do_they_together_with_the_c_cases() {
    let mut shares = of_the_defect_table();
    for case in cases() {
        let Some(check) = &case.failed_check else { continue };
        let name = case.path.file_name().unwrap().to_string_lossy();
        shares.add(&name, &case.check(&[], &[]), check);
    }
    shares.assert_high();
}
