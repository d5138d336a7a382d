//! The table and the JSON report.

use proptest::prelude::{prop_assert, prop_assert_eq, proptest};
use scrutineer::sdk::prelude::*;
use scrutineer::{Report, Status};
use scrutineer_defects::Needs;
use serde_json::{Value, json};
use textwrap::core::display_width;

use crate::support::*;

fn failing() -> Report {
    let plugin = scrutineer_defects::named("remembers_first_stream").faulty();
    kit().envs(4).generator(&plugin).unwrap()
}

#[test]
fn every_defects_table_fits_80_columns() {
    for defect in scrutineer_defects::all().filter(|defect| defect.needs == Needs::Nothing) {
        let report = kit().seeds(1 << 60, 5).envs(9).generator(&defect.faulty()).unwrap();
        let table = report.to_string();
        // The summary stays one line, for scripts to read.
        let (above_summary, _) = table.rsplit_once('\n').unwrap();
        assert!(above_summary.lines().all(|line| display_width(line) <= 80), "{table}");
    }
}

fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn a_failure_is_shown_in_full_below_the_table() {
    let report = failing();
    let table = report.to_string();
    let (_, below) = table.rsplit_once('┘').unwrap();
    let below = without_whitespace(below);
    for failure in report.causes() {
        assert_contains(&below, &without_whitespace(&failure.message));
        for part in [&failure.rule, &failure.cure, &failure.repeat] {
            assert_contains(&below, &without_whitespace(part.as_ref().unwrap()));
        }
    }
    assert_contains(&below, r#"Kit::new().only("hot_path.stream").envs(4)"#);
    assert_contains(&below, "effect:failcapture.caller:");
    assert_contains(table.lines().last().unwrap(), " passed, 2 failed, ");
}

#[test]
#[should_panic(expected = "FAIL hot_path.stream: remembers_first_stream on cpu")]
fn assert_ok_panics_with_the_failures() {
    failing().assert_ok();
}

#[test]
fn json_has_the_fixed_fields_and_reads_back() {
    let report = failing();
    let json: Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(json["format"], 1);
    for (result, row) in report.iter().zip(json["results"].as_array().unwrap()) {
        assert_eq!(row["subject"], result.subject);
        assert_eq!(row["check"], result.check);
        assert_eq!(row["device"], "cpu");
        assert_eq!(row["status"], result.status.to_string());
        assert_eq!(row["message"], result.message);
    }
    assert_eq!(serde_json::from_value::<Report>(json).unwrap(), report);
}

#[test]
fn a_report_of_format_1_opens_and_a_newer_one_is_refused() {
    let results = json!([{
        "subject": "a",
        "check": "b",
        "device": "cuda",
        "status": "xfail",
        "message": "",
        "new": 0,
    }]);
    let report: Report = serde_json::from_value(json!({"format": 1, "results": results})).unwrap();
    assert_eq!(with_status(&report, Status::Xfail), ["b"]);
    let newer = serde_json::from_value::<Report>(json!({"format": 2, "results": results}));
    assert_contains(&newer.unwrap_err().to_string(), "upgrade Scrutineer");
    assert!(!report.of("absent").is_ok());
}

#[test]
fn the_same_input_gives_the_same_report_whatever_the_jobs() {
    let library = rust_library("example_plugins");
    let run = |jobs| Ran::of(command().arg("check").arg(&library).args(["polar", jobs])).stdout;
    assert_eq!(run("--jobs=1"), run("--jobs=4"));
}

/// Whether a terminal would act on the character instead of showing it.
fn acts_on_a_terminal(character: char) -> bool {
    const RIGHT_TO_LEFT_OVERRIDE: char = '\u{202e}';
    (character.is_control() && character != '\n') || character == RIGHT_TO_LEFT_OVERRIDE
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_plugins_message_stays_text(
        message in "([ -~]{1,12} |\\PC|\\x1b\\[2J|[\\r\\n\\t\\x07\\x{9b}\\x{202e}] ){1,40}",
    ) {
        let report = kit().generator(&sketch(|_| Err(Error::refuse(&message)))).unwrap();
        prop_assert!(!report.to_string().contains(acts_on_a_terminal));

        let read_back: Report = serde_json::from_str(&report.to_json()).unwrap();
        let wanted = format!("the plugin refused: {message}");
        prop_assert_eq!(&result(&read_back, "construct").message, &wanted);
    }
}
