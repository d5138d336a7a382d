//! Shards, and merging them.

use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use scrutineer::{Compare, Format, Report};
use serde_json::{Value, json};

use crate::suites::suite;
use crate::support::*;

/// A JSON report with every duration set to 0, so that two runs can be compared.
fn without_times(json: &str) -> Value {
    let mut report: Value = serde_json::from_str(json).unwrap();
    for result in report["results"].as_array_mut().unwrap() {
        result["seconds"] = 0.into();
    }
    report
}

#[test]
fn the_merged_report_equals_the_unsharded_one() {
    let workshop = Workshop::new();
    workshop.scatter();
    workshop.write("libbroken.so", "no library");
    for (name, expected) in [("a", 1), ("b", 0), ("d", 1)] {
        let assertion = format!("channel = 'valid', expected = {expected}");
        workshop.write(&format!("suites/{name}.toml"), suite("polar", "", &[&assertion]));
    }
    workshop.write("suites/c.toml", "format = ");
    for run in [
        "check polar libscatter.so libbroken.so hull --quick --only seeds,construct,load.abi",
        "test suites",
    ] {
        let whole = workshop.cli(&format!("{run} --format json"));
        for count in [1, 3, 7] {
            let mut files = Vec::new();
            for index in (1..=count).rev() {
                let file = format!("{index}.json");
                let words = format!("{run} --shard {index}/{count} --jobs {index} -o {file}");
                assert!(workshop.cli(&words).status < 2);
                files.push(file);
            }
            let merged = workshop.cli(&format!("merge {} --format json", files.join(" ")));
            assert_eq!(without_times(&merged.stdout), without_times(&whole.stdout));
            assert_eq!(merged.status, whole.status);
        }
    }
}

#[test]
fn a_missing_repeated_truncated_or_mismatched_shard_is_named() {
    let workshop = Workshop::new();
    for more in [
        "--shard 1/2 -o 1.json",
        "--shard 2/2 -o 2.json",
        "--shard 2/2 --envs 3 -o other.json",
        "--shard 2/3 -o third.json",
        "-o whole.json",
    ] {
        let words = format!("check polar hull bezier --only construct --device cpu {more}");
        assert_eq!(workshop.cli(&words).status, 0);
    }
    let text = fs::read_to_string(workshop.path("1.json")).unwrap();
    workshop.write("cut.json", &text[..text.len() / 2]);
    let mut fewer: Value = serde_json::from_str(&text).unwrap();
    fewer["results"].as_array_mut().unwrap().pop();
    workshop.write("fewer.json", fewer.to_string());
    for (files, wanted) in [
        ("1.json", "shard 2/2 is missing from the run of 1.json"),
        ("1.json whole.json", "shard 2/2 is missing"),
        ("1.json 2.json 2.json", "shard 2/2 is repeated: in 2.json and in 2.json"),
        ("whole.json whole.json", "whole.json repeats whole.json"),
        ("cut.json 2.json", "cut.json is no whole report"),
        ("fewer.json 2.json", "shard 1/2 in fewer.json is truncated"),
        (
            "1.json other.json",
            "shard 1/2 is missing from the run of other.json. The other shards are mismatched",
        ),
        ("1.json 2.json third.json", "shards 1/3, 3/3 are missing from the run of third.json"),
    ] {
        let ran = workshop.cli(&format!("merge {files} --format json"));
        assert_eq!(ran.status, 1, "{files}");
        let report = ran.report();
        let messages: String = report.failures().map(|failure| failure.message.as_str()).collect();
        assert_contains(&messages, wanted);
        workshop.write("again.json", &ran.stdout);
        assert_eq!(workshop.cli("merge again.json").status, 1);
    }
    assert_eq!(workshop.cli("merge 1.json 2.json whole.json -o all.html -o all.xml").status, 0);
    assert!(fs::read_to_string(workshop.path("all.xml")).unwrap().contains("<testsuites"));
    for words in [
        "merge 1.json absent.json",
        "merge 1.json 2.json -o 1.json",
        "merge . -o all.json",
        "check polar --shard 0/2",
        "check polar --shard 3/2",
    ] {
        assert_eq!(workshop.cli(words).status, 2, "{words}");
    }
    assert_contains(
        &workshop.cli("check polar --only construct --shard 2/2").stdout,
        "this is only shard 2/2",
    );
}

/// The JSON of a failing report, marked as the only shard of its run.
static SHARDED_REPORT: LazyLock<String> = LazyLock::new(|| {
    let mut report: Value = serde_json::from_str(&crate::formats::failing().to_json()).unwrap();
    let results = report["results"].as_array().unwrap().len();
    report["shard"] = json!({"shard": "1/1", "plan": "0", "units": 1, "results": [results]});
    report.to_string()
});

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_numbers_and_text_survive_json(
        got: f64,
        want in prop::num::f64::ANY,
        name: String,
        value: String,
    ) {
        let workshop = Workshop::new();
        let report = Compare::new(&name, got, want).evidence(&name, value).report();
        report.save(workshop.path("r.json")).unwrap();
        prop_assert_eq!(Report::open(workshop.path("r.json")).unwrap(), report);
    }

    #[test]
    fn a_damaged_report_is_never_green_and_always_renders(
        pick in any::<prop::sample::Index>(),
        replacement in "(-?[0-9]{1,19}|1e308|0|\"|)",
    ) {
        let mut text = SHARDED_REPORT.clone();
        let digit_offsets: Vec<usize> = text
            .match_indices(|character: char| character.is_ascii_digit())
            .map(|(offset, _)| offset)
            .collect();
        let offset = *pick.get(&digit_offsets);
        text.replace_range(offset..=offset, &replacement);
        let workshop = Workshop::new();
        let report = Report::merge([workshop.write("r.json", text)]).unwrap();
        for format in [Format::Html, Format::Junit, Format::Markdown, Format::Latex] {
            prop_assert!(!report.render(format).is_empty());
            prop_assert!(!report.is_ok());
        }
    }
}
