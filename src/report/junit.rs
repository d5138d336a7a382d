//! The report as JUnit XML: a suite for each subject, and a case for each result.
//!
//! It keeps to the schema of Jenkins's xUnit plugin, which refuses anything else.

use std::collections::HashMap;
use std::ptr;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Property, TestCase, TestCaseStatus, TestSuite};
use scrutineer_checks::{Comparison, Status};

use super::{CheckResult, Report};
use crate::text::one_line;
use crate::text::printable;

pub(super) fn render(report: &Report) -> String {
    let mut xml = quick_junit::Report::new("scrutineer");
    let advice = advice_on_failures(report);
    let case = |result| case(result, advice.get(&ptr::from_ref(result)).map_or(&[], Vec::as_slice));
    for (index, group) in report.groups().into_iter().enumerate() {
        let mut suite = TestSuite::new(one_line(&group.title()));
        // The format has no place for what is said of the whole run, so the first suite takes it.
        if index == 0 {
            suite.add_properties(report_properties(report));
        }
        suite.add_test_cases(group.results.into_iter().map(case));
        xml.add_test_suite(suite);
    }
    let text = xml.to_string().expect("a string takes any text");
    // The schema has this count on each suite, but not on the root, where it first appears.
    text.replacen(&format!(" skipped=\"{}\"", xml.skipped), "", 1)
}

fn property(name: &str, value: &str) -> Property {
    Property::new(one_line(name), one_line(value))
}

fn report_properties(report: &Report) -> Vec<Property> {
    let mut properties: Vec<_> = report.remarks().map(|note| property("note", &note)).collect();
    properties.extend(report.narrowed_by().map(|causes| property("narrowed by", &causes)));
    for section in &report.overview {
        for (key, value) in &section.rows {
            properties.push(property(&format!("{}: {key}", section.title), value));
        }
    }
    properties
}

/// A label, and the text that follows it.
type Advice = (&'static str, String);

/// A root lists what follows from it, and each of those only points back.
fn advice_on_failures(report: &Report) -> HashMap<*const CheckResult, Vec<Advice>> {
    let mut advice = HashMap::new();
    for finding in report.findings() {
        advice.insert(ptr::from_ref(finding.root), finding.advice());
        for &effect in &finding.effects {
            advice.insert(ptr::from_ref(effect), vec![("caused by", finding.root.check.clone())]);
        }
    }
    advice
}

fn case(result: &CheckResult, advice: &[Advice]) -> TestCase {
    let own_advice = result.advice();
    let description = description(result, if result.status.is_ok() { &own_advice } else { advice });
    let mut status = match result.status {
        Status::Pass => TestCaseStatus::success(),
        Status::Skip | Status::Xfail => TestCaseStatus::skipped(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(one_line(&result.message));
    status.set_type(result.status.to_string());
    status.set_description(description.as_str());

    let name = one_line(&format!("{} on {}", result.check, result.device));
    let mut case = TestCase::new(name, status);
    case.set_classname(one_line(&result.title()));
    case.set_time(Duration::try_from_secs_f64(result.seconds).unwrap_or_default());
    // A success has no place for a description.
    if result.status == Status::Pass {
        case.set_system_out(description);
    }
    case
}

fn description(result: &CheckResult, advice: &[Advice]) -> String {
    let mut text = result.message.clone();
    for (label, advice) in advice {
        text += &format!("\n{label}: {advice}");
    }
    // The schema gives a case no properties.
    if let Some(Comparison { got, want, margin, .. }) = result.comparison {
        text += &format!("\ngot: {got:?}\nwant: {want:?}\nmargin: {margin:?}");
    }
    for (key, value) in &result.evidence {
        text += &format!("\n{key}: {value}");
    }
    printable(&text)
}
