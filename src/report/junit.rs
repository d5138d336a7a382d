//! The report as JUnit XML: a suite for each subject, and a case for each result.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Property, TestCase, TestCaseStatus, TestSuite};
use scrutineer_checks::Status;

use super::text::one_line;
use super::{CheckResult, Report, printable};

pub(super) fn render(report: &Report) -> String {
    let mut xml = quick_junit::Report::new("scrutineer");
    let overview = report.overview.iter().flat_map(|it| {
        it.rows.iter().map(|(key, value)| (format!("{}: {key}", it.title), value.clone()))
    });
    let mut remarks = report.remarks().map(|note| ("note".to_owned(), note)).chain(overview);
    for group in report.groups() {
        let mut suite = TestSuite::new(one_line(&group.title()));
        // The format has no place for what is said of the whole run, so the first suite takes it.
        suite.add_properties(remarks.by_ref().map(property));
        suite.add_test_cases(group.results.into_iter().map(case));
        xml.add_test_suite(suite);
    }
    xml.to_string().expect("a string takes any text")
}

fn property((name, value): (String, String)) -> Property {
    Property::new(one_line(&name), one_line(&value))
}

fn case(result: &CheckResult) -> TestCase {
    let mut status = match result.status {
        Status::Pass => TestCaseStatus::success(),
        Status::Skip | Status::Xfail => TestCaseStatus::skipped(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let advice: String =
        result.advice().map(|(label, text)| format!("\n{label}: {text}")).collect();
    let text = printable(&format!("{}{advice}", result.message));
    status
        .set_message(one_line(&result.message))
        .set_type(result.status.to_string())
        .set_description(&*text);
    let mut case =
        TestCase::new(one_line(&format!("{} on {}", result.check, result.device)), status);
    case.set_classname(one_line(&result.title()))
        .set_time(Duration::try_from_secs_f64(result.seconds).unwrap_or_default());
    if result.status == Status::Pass {
        case.set_system_out(text);
    }
    let numbers = result
        .comparison
        .iter()
        .flat_map(|it| [("got", it.got), ("want", it.want), ("margin", it.margin)]);
    let numbers = numbers.map(|(name, it)| (name.to_owned(), format!("{it:?}")));
    case.add_properties(numbers.chain(result.evidence.clone()).map(property));
    case
}
