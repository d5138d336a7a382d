//! The table and the JSON report.

use proptest::prelude::{prop_assert, prop_assert_eq, proptest};
use scrutineer::sdk::prelude::*;
use scrutineer::{Report, Status};
use serde_json::{Value, json};
use textwrap::core::display_width;

use crate::support::*;

fn failing() -> Report {
    kit().envs(4).generator(&scrutineer_defects::named("remembers_first_stream").faulty()).unwrap()
}

#[test]
fn every_defects_table_fits_80_columns() {
    for defect in scrutineer_defects::all()
        .filter(|defect| defect.needs == scrutineer_defects::Needs::Nothing)
    {
        let table =
            kit().seeds(1 << 60, 5).envs(9).generator(&defect.faulty()).unwrap().to_string();
        assert!(table.lines().all(|line| display_width(line) <= 80), "{table}");
    }
}

#[test]
fn a_failure_is_shown_in_full_below_the_table() {
    let report = failing();
    let table = report.to_string();
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let below = squeeze(table.rsplit_once('┘').unwrap().1);
    for failure in report.failures() {
        for part in [
            Some(&failure.message),
            failure.rule.as_ref(),
            failure.cure.as_ref(),
            failure.repeat.as_ref(),
        ] {
            assert_contains(&below, &squeeze(part.unwrap()));
        }
    }
    assert_contains(&below, r#"Kit::new().only("capture.caller").envs(4)"#);
    assert_contains(table.lines().last().unwrap(), " passed, 2 failed, ");
}

#[test]
#[should_panic(expected = "FAIL capture.caller: remembers_first_stream on cpu")]
fn assert_ok_panics_with_the_failures() {
    failing().assert_ok();
}

#[test]
fn json_has_the_fixed_fields_and_reads_back() {
    let report = failing();
    let json: Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(json["format"], 1);
    for (result, json) in report.iter().zip(json["results"].as_array().unwrap()) {
        let fields = ["subject", "check", "device", "status", "message"]
            .map(|key| json[key].as_str().unwrap());
        assert_eq!(
            fields,
            [&result.subject, &result.check, "cpu", &result.status.to_string(), &result.message]
        );
    }
    assert_eq!(serde_json::from_value::<Report>(json).unwrap(), report);
}

#[test]
fn a_report_of_format_1_opens_and_a_newer_one_is_refused() {
    let results = json!([{"subject": "a", "check": "b", "device": "cuda", "status": "xfail", "message": "", "new": 0}]);
    let report: Report = serde_json::from_value(json!({"format": 1, "results": results})).unwrap();
    assert_eq!(with_status(&report, Status::Xfail), ["b"]);
    let newer = serde_json::from_value::<Report>(json!({"format": 2, "results": results}));
    assert_contains(&newer.unwrap_err().to_string(), "upgrade Scrutineer");
    assert!(!report.of("absent").is_ok());
}

#[test]
fn the_same_input_gives_the_same_report_whatever_the_jobs() {
    let run = |jobs| {
        Ran::of(command().arg("check").arg(rust_library("example_plugins")).args(["polar", jobs]))
            .stdout
    };
    assert_eq!(run("--jobs=1"), run("--jobs=4"));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_plugins_message_stays_text(message in "([ -~]{1,12} |\\PC|\\x1b\\[2J|[\\r\\n\\t\\x07\\x{9b}\\x{202e}] ){1,40}") {
        let report = kit().generator(&sketch(|_| Err(Error::refuse(&message)))).unwrap();
        let table = report.to_string();
        let acts = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
        prop_assert!(!table.contains(acts));
        let back: Report = serde_json::from_str(&report.to_json()).unwrap();
        prop_assert_eq!(&result(&back, "construct").message, &format!("the plugin refused: {message}"));
    }
}
