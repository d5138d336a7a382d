//! Takes linked plugins through the kit, for a memory checker to watch.
//!
//! The defects matter most. They panic, free what they launch on and keep stale handles, all in
//! safe Rust, so none of that may be undefined behaviour.

use std::time::Duration;

use scrutineer::sdk::Plugin;
use scrutineer::track::builtin;
use scrutineer::{Kit, Soak, Status, from_fn};
use scrutineer_examples::{Erosion, HeightSensor, Maze, Terrain, puck};

use crate::expectations::RUST;
use crate::support::*;

/// A memory checker slows code down a hundredfold.
fn small_kit() -> Kit {
    kit().quick().envs(2).timeout(Duration::from_secs(3600)).skip("params.sweep", "it is long")
}

#[test]
#[ignore = "is for a memory checker, since other tests hold the verdicts"]
fn a_plugin_of_each_kind_conforms() {
    let puck = puck();
    let plugins = [
        Plugin::Generator(&Maze),
        Plugin::Generator(&Terrain),
        Plugin::Stage(&Erosion),
        Plugin::Component(&HeightSensor),
        Plugin::Component(&puck),
        builtin("external").unwrap(),
    ];
    for plugin in plugins {
        small_kit().steps(4).plugin(plugin).unwrap().assert_ok();
    }
}

#[test]
#[ignore = "is for a memory checker, since other tests hold the verdicts"]
fn a_function_that_borrows_is_recorded_and_soaked() {
    let offsets = Box::new([1, 2, 3]);
    let function =
        from_fn(|seed: u64| offsets.iter().map(|offset| seed ^ offset).collect::<Vec<_>>());
    assert_contains(&small_kit().record(&function).unwrap().to_string(), "2 seeds");
    let soak = Soak::new(64).tasks(2);
    kit().timeout(Duration::from_secs(3600)).soak(&function, &soak).unwrap().assert_ok();
}

#[test]
#[ignore = "is for a memory checker, since other tests hold the verdicts"]
fn each_defect_that_cannot_even_be_built_and_run_fails_cleanly() {
    let kit = kit().timeout(Duration::from_secs(3600)).only("construct");
    for expectation in RUST.iter().filter(|expectation| expectation.cause == "construct") {
        let defect = scrutineer_defects::named(expectation.defect).faulty();
        let report = kit.plugin(defect.plugin()).unwrap();
        assert_eq!(result(&report, "construct").status, Status::Fail, "{}", expectation.defect);
    }
}

#[test]
#[ignore = "is for a memory checker, since other tests hold the verdicts"]
fn each_defect_of_streams_and_graphs_fails_cleanly() {
    let kit = kit().timeout(Duration::from_secs(3600));
    for expectation in RUST.iter().filter(|expectation| expectation.cause.starts_with("capture")) {
        let defect = scrutineer_defects::named(expectation.defect).faulty();
        let report = kit.clone().only(expectation.cause).plugin(defect.plugin()).unwrap();
        assert!(!report.is_ok(), "{}", expectation.defect);
    }
}
