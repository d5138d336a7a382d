//! Times suites, merges and rendering, each at two sizes a factor of ten apart. Run it with
//! `cargo bench --bench reports`.

#[allow(dead_code, unreachable_pub, reason = "the tests use the rest")]
#[path = "../tests/kit/support.rs"]
mod support;

use divan::Bencher;
use scrutineer::{Compare, Format, Report};
use serde_json::{Value, json};
use support::*;

const SHARDS: usize = 10;
const RESULTS_PER_SUBJECT: usize = 50;
const FORMATS: [Format; 6] =
    [Format::Table, Format::Json, Format::Junit, Format::Html, Format::Markdown, Format::Latex];

fn main() {
    divan::main();
}

/// Returns the text of a suite that has one test, of one seed.
fn suite_for_seed(seed: usize) -> String {
    format!(
        "format = 1
[[subject]]
name = 'polar'
checks = false
[[subject.test]]
id = 'flat'
seeds = [{seed}]
assert = [{{ channel = 'center', at = [0, 2], expected = 0 }}]"
    )
}

#[divan::bench(args = [100, 1000], sample_count = 5)]
fn suite_files(bencher: Bencher, files: usize) {
    let workshop = Workshop::new();
    for index in 0..files {
        workshop.write(&format!("suites/{index}.toml"), suite_for_seed(index));
    }
    bencher.bench(|| assert_eq!(workshop.cli("test suites --device cpu").status, 0));
}

/// Returns the JSON report of the shard at `index`, in a run of `subjects` subjects.
fn shard_report(index: usize, subjects: usize) -> Value {
    let comparison = Compare::new("energy", 1.0, 1.001).rel(0.01).report();
    let mut result = serde_json::to_value(comparison.iter().next()).unwrap();
    let mut results = Vec::new();
    for subject in (index..subjects).step_by(SHARDS) {
        result["subject"] = format!("subject {subject}").into();
        results.extend(vec![result.clone(); RESULTS_PER_SUBJECT]);
    }
    json!({
        "format": 1,
        "results": results,
        "shard": {
            "shard": format!("{}/{SHARDS}", index + 1),
            "plan": "0",
            "units": subjects,
            "results": vec![RESULTS_PER_SUBJECT; subjects / SHARDS],
        },
    })
}

/// Writes shards with `results` results in all to the folder `shards` of a new workshop.
fn write_shards(results: usize) -> Workshop {
    let workshop = Workshop::new();
    let subjects = results / RESULTS_PER_SUBJECT;
    for index in 0..SHARDS {
        workshop.write(&format!("shards/{index}.json"), shard_report(index, subjects).to_string());
    }
    workshop
}

#[divan::bench(args = [10_000, 100_000], sample_count = 5)]
fn merge_command(bencher: Bencher, results: usize) {
    let workshop = write_shards(results);
    bencher.bench(|| assert_eq!(workshop.cli("merge shards --format json").status, 0));
}

#[divan::bench(args = FORMATS, consts = [10_000, 100_000], sample_count = 3)]
fn render<const RESULTS: usize>(bencher: Bencher, format: Format) {
    let workshop = write_shards(RESULTS);
    let report = Report::merge([workshop.path("shards")]).unwrap();
    bencher.bench(|| report.render(format));
}
