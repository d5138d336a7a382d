//! Times suites and merges, each beside a tenth of the work. Run it with `cargo bench --bench
//! reports`.

#[allow(dead_code, unreachable_pub, reason = "the tests use the rest")]
#[path = "../tests/kit/support.rs"]
mod support;

use divan::Bencher;
use scrutineer::{Compare, Format, Report};
use serde_json::{Value, json};
use support::*;

const SHARDS: usize = 10;
const RESULTS_OF_A_SUBJECT: usize = 50;

fn main() {
    divan::main();
}

#[divan::bench(args = [100, 1000], sample_count = 5)]
fn suite_files(bencher: Bencher, files: usize) {
    let workshop = Workshop::new();
    for file in 0..files {
        let test = format!(
            "id = 'flat'\nseeds = [{file}]\nassert = [{{ channel = 'center', at = [0, 2], expected = 0 }}]"
        );
        workshop.write(
            &format!("suites/{file}.toml"),
            format!(
                "format = 1\n[[subject]]\nname = 'polar'\nchecks = false\n[[subject.test]]\n{test}"
            ),
        );
    }
    bencher.bench(|| assert_eq!(workshop.cli("test suites --device cpu").status, 0));
}

fn shards(results: usize) -> Workshop {
    let (workshop, units) = (Workshop::new(), results / RESULTS_OF_A_SUBJECT);
    let row =
        serde_json::to_value(Compare::new("energy", 1.0, 1.001).rel(0.01).report().iter().next())
            .unwrap();
    let of_subject = |unit: usize| {
        let mut row = row.clone();
        row["subject"] = format!("subject {unit}").into();
        vec![row; RESULTS_OF_A_SUBJECT]
    };
    for index in 0..SHARDS {
        let rows: Vec<Value> = (index..units).step_by(SHARDS).flat_map(of_subject).collect();
        let shard = json!({"shard": format!("{}/{SHARDS}", index + 1), "plan": "0", "units": units, "results": vec![RESULTS_OF_A_SUBJECT; units / SHARDS]});
        workshop.write(
            &format!("shards/{index}.json"),
            json!({"format": 1, "results": rows, "shard": shard}).to_string(),
        );
    }
    workshop
}

#[divan::bench(args = [10_000, 100_000], sample_count = 5)]
fn merge_command(bencher: Bencher, results: usize) {
    let workshop = shards(results);
    bencher.bench(|| assert_eq!(workshop.cli("merge shards --format json").status, 0));
}

#[divan::bench(args = [Format::Table, Format::Json, Format::Junit, Format::Html, Format::Markdown, Format::Latex], consts = [10_000, 100_000], sample_count = 3)]
fn render<const RESULTS: usize>(bencher: Bencher, format: Format) {
    let workshop = shards(RESULTS);
    let report = Report::merge([workshop.path("shards")]).unwrap();
    bencher.bench(|| report.render(format));
}
