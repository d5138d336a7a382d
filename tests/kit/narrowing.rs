//! The summary says when a run was narrowed, and a long run says how to narrow it.

use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use scrutineer::{DeviceKind, Format, Kit, Library, Report, from_fn};
use serde_json::{Value, json};

use crate::support::*;

/// What the summary line says that the run was narrowed by.
fn causes(report: &Report) -> Option<String> {
    let table = report.to_string();
    let (_, causes) = table.lines().last()?.split_once("; narrowed by ")?;
    Some(causes.to_owned())
}

fn causes_with(kit: Kit) -> Option<String> {
    causes(&kit.generator(&from_fn(|seed| seed)).unwrap())
}

#[test]
fn the_summary_names_each_option_that_narrows() {
    assert_eq!(causes_with(Kit::new().quick()).unwrap(), "--quick");
    assert_eq!(causes_with(Kit::new().skip("seeds", "")).unwrap(), "--skip");
    let on_cpu = Kit::new().only("construct").device(DeviceKind::Cpu);
    assert_eq!(causes_with(on_cpu).unwrap(), "--only, --device");
}

#[test]
fn defaults_and_other_options_do_not_narrow() {
    assert_eq!(causes_with(Kit::new().seed(5).envs(9).no_shrink()), None);
    let soak = cli(["soak", "polar", "--seeds=16", "--device=cpu", "--format=json"]);
    assert_eq!(causes(&soak.report()), None);
}

#[test]
fn steps_narrow_only_where_they_can_cut_a_run_short() {
    let workshop = Workshop::new();
    let component = Library::open(workshop.battery()).unwrap();
    let environment = Library::open(workshop.grid()).unwrap();
    let causes_of = |library: &Library, steps| {
        causes(&Kit::new().only("construct").steps(steps).library(library).unwrap()).unwrap()
    };
    assert_eq!(causes_of(&component, 8), "--steps, --only");
    assert_eq!(causes_of(&component, 4096), "--only");
    assert_eq!(causes_of(&environment, 40), "--steps, --only");
}

#[test]
fn a_merge_keeps_all_but_the_shard_in_every_format() {
    let workshop = Workshop::new();
    for index in 1..=2 {
        let words = format!("check polar hull --quick --only construct --shard {index}/2");
        let ran = workshop.cli(&format!("{words} -o {index}.json"));
        assert_contains(&ran.stdout, &format!("narrowed by --quick, --only, --shard {index}/2"));
    }
    let merged = workshop.cli("merge 1.json 2.json --format json").report();
    assert_eq!(causes(&merged).unwrap(), "--quick, --only");
    for format in [Format::Html, Format::Junit, Format::Markdown, Format::Latex] {
        assert_contains(&merged.render(format), "narrowed by");
    }
    let json: Value = serde_json::from_str(&merged.to_json()).unwrap();
    assert_eq!(json["narrowed"], json!({"quick": true, "only": ["construct"]}));
}

#[test]
fn a_suites_own_options_narrow_too() {
    let workshop = Workshop::new();
    let suite = "format = 1\noptions = { quick = true }\n[[subject]]\nname = 'polar'\n";
    workshop.write("quick.toml", suite);
    let report = workshop.cli("test quick.toml --only construct --format json").report();
    assert_eq!(causes(&report).unwrap(), "--quick, --only");
}

#[test]
fn a_long_linked_run_names_quick_on_standard_error() {
    const IS_CHILD: &str = "SCRUTINEER_TEST_IS_SLOW";
    if env::var_os(IS_CHILD).is_some() {
        let slow = from_fn(|seed| {
            thread::sleep(Duration::from_millis(200));
            seed
        });
        return kit().only("construct").generator(&slow).unwrap().assert_ok();
    }
    // The harness of this child keeps what a test that passes has printed.
    let mut this_test = Command::new(env::current_exe().unwrap());
    let ran = Ran::of(this_test.arg("a_long_linked_run_names_quick").env(IS_CHILD, "1"));
    assert_eq!(ran.status, 0);
    assert_contains(&ran.stderr, "--quick");
}
