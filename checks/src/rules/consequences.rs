//! Which failures follow from which.

use crate::registry::Symptom::{Difference, Unwritten};
use crate::registry::{Check, Consequence};
use crate::rules::Units;

/// The checks that expect one run to give what another gave.
const COMPARISONS: &[&str] = &[
    "batch_independence",
    "bounded",
    "capture",
    "determinism",
    "device.agreement",
    "drift",
    "env.snapshot",
    "input.padding",
    "instances.isolated",
    "invalid.sentinel",
    "kernel.order",
    "memory.bounds",
    "memory.uninitialized",
    "nan.contained",
    "params.per_env",
    "regenerate",
    "reset.exact",
    "result.stable",
    "source.view",
    "stage.isolation",
    "statelessness",
];
/// Those that use an instance more than once.
const REUSES: &[&str] = &[
    "capture",
    "instances.isolated",
    "nan.contained",
    "params.per_env",
    "regenerate",
    "reset.exact",
    "result.stable",
    "stage.isolation",
    "statelessness",
];
const SEEDS: &[&str] = &["diversity", "seeds"];
const CAPTURES: &[&str] = &["capture", "bounded.lowering"];
const PLACES: &[&str] = &["batch_independence", "regenerate.masked"];

pub(super) fn add_to(check: Check<Units>) -> Check<Units> {
    of(check.name()).into_iter().fold(check, Check::explains)
}

/// What can follow from a failure of `check`. Where two could each follow from the other, only one
/// is listed, or the two differ in their symptoms.
fn of(check: &str) -> Vec<Consequence> {
    let any = Consequence::any_of;
    let differences = |checks| any(checks).showing(Difference);
    match check {
        "determinism.sources" => vec![differences(COMPARISONS), any(&["determinism"]), any(SEEDS)],
        "determinism" => vec![differences(COMPARISONS), any(&["determinism.process"]), any(SEEDS)],
        "determinism.process" => vec![any(&["drift"])],

        "output.shape" | "output.finite" | "output.padding" | "output.count" => {
            let mut consequences = Consequence::of_unwritten_output();
            consequences.push(any(&["seeds.edges", "output.accepted"]).in_same_data());
            consequences
        }
        "result.stable" => vec![
            any(&["output.finite", "memory.uninitialized"]).in_same_data(),
            any(&["hot_path.topology"]),
            differences(REUSES),
        ],
        "output.view" | "source.view" | "stage.isolation" | "params.per_env" => {
            vec![any(&["memory.bounds"]).in_same_data(), stray_writes(check)]
        }
        "memory.bounds" => vec![differences(COMPARISONS), any(&["kernel.races"]), Consequence::crashes()],
        "memory.uninitialized" => vec![differences(COMPARISONS).in_same_data()],

        "diversity" => vec![any(&["seeds"]), differences(PLACES).in_same_data()],
        "seeds.edges" => vec![any(&["seeds.overlap"])],
        "batch_independence" => vec![
            any(&["batch_independence.sizes"]).in_same_data(),
            differences(&["regenerate.masked", "nan.contained", "reset.exact"]).in_same_data(),
        ],
        "statelessness" => {
            vec![differences(REUSES).in_same_data(), differences(&["memory.uninitialized"]).in_same_data()]
        }
        "reset.exact" => vec![
            any(&["regenerate"]),
            differences(REUSES).in_same_data(),
            differences(&["batch_independence", "memory.uninitialized"]).in_same_data(),
        ],
        "regenerate.self_reset" => vec![any(&["capture.self_reset"])],
        "capacity.clamp" => vec![any(&["params.sweep"])],

        "hot_path.host_sync" => vec![any(CAPTURES), any(&["hot_path.heap", "hot_path.blocking", "hot_path.topology"])],
        "hot_path.allocation" => vec![any(CAPTURES), any(&["hot_path.topology"])],
        "hot_path.stream" => vec![any(CAPTURES)],
        "hot_path.capture" => vec![any(CAPTURES), any(&["hot_path.topology", "result.stable"])],
        "hot_path.topology" => vec![any(CAPTURES), differences(&["statelessness", "regenerate"])],
        "hot_path.buffers" => vec![differences(REUSES), any(&["hot_path.topology", "capture"])],
        "capture.caller" => vec![any(&["capture"])],
        "capture.self_graph" => vec![any(&["capture.live_values"])],
        "bounded.absorbing" => vec![any(&["bounded.lowering"])],

        "kernel.races" | "kernel.sync" => vec![differences(COMPARISONS), any(&["kernel", "device.agreement"])],
        "kernel.order" => vec![any(&["device.agreement"]), differences(PLACES)],
        "kernel.launch_limits" => vec![any(&["batch_independence.sizes"])],

        "env.episodes" => vec![any(&["env.truncation", "env.final_observation"])],
        _ => Vec::new(),
    }
}

fn stray_writes(check: &str) -> Consequence {
    match check {
        "output.view" => Consequence::any_of(&["batch_independence", "kernel.order"]),
        "params.per_env" => Consequence::any_of(&["capture.live_values"]),
        _ => Consequence::any_of(&["statelessness", "regenerate.masked", "memory.uninitialized"]).in_same_data(),
    }
}

impl Consequence {
    /// What follows from an element of an output that is never written.
    pub(crate) fn of_unwritten_output() -> Vec<Self> {
        vec![
            Self::any_of(COMPARISONS).of(Unwritten).in_same_data(),
            Self::any_of(&["output", "kernel.launch_limits"]).of(Unwritten).in_same_data(),
        ]
    }
}
