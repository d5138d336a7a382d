//! Which failures follow from which.

use crate::registry::{Check, Consequence, Symptom};
use crate::rules::Units;

/// The checks that use one instance more than once.
const REUSES: &[&str] =
    &["capture", "nan.contained", "params.per_env", "regenerate", "statelessness"];
/// The checks that give an env other neighbours.
const NEIGHBOURS: &[&str] = &["batch_independence", "nan.contained", "regenerate.masked"];
const SEEDS: &[&str] = &["diversity", "seeds"];
const GRAPHS: &[&str] = &["capture", "bounded.lowering"];

pub(super) fn add_to(check: Check<Units>) -> Check<Units> {
    let name = check.name();
    let consequences = [of_repeating, of_outputs, of_memory, of_state, of_hot_path, of_kernels];
    let consequences = consequences.map(|of| of(name));
    consequences.into_iter().flatten().fold(check, Check::explains)
}

fn any(checks: &'static [&'static str]) -> Consequence {
    Consequence::any_of(checks)
}

fn same_differences(checks: &'static [&'static str]) -> Consequence {
    Consequence::differences_in(checks).in_same_data()
}

fn of_repeating(check: &str) -> Vec<Consequence> {
    match check {
        "determinism" | "determinism.sources" => vec![
            Consequence::differences(),
            any(&["determinism.process", "device.agreement"]),
            any(SEEDS),
        ],
        "determinism.process" => vec![any(&["drift"])],
        "diversity" => vec![any(&["seeds"]), same_differences(NEIGHBOURS)],
        "seeds.edges" => vec![any(&["seeds.overlap"])],
        "batch_independence" => {
            vec![
                any(&["batch_independence.sizes", "seeds.overlap"]).in_same_data(),
                same_differences(NEIGHBOURS),
            ]
        }
        _ => Vec::new(),
    }
}

fn of_outputs(check: &str) -> Vec<Consequence> {
    let of_unwritten = |effects: Consequence| effects.of(Symptom::Unwritten).in_same_data();
    match check {
        "output.shape" | "output.finite" | "output.padding" | "output.count" => vec![
            of_unwritten(Consequence::differences()),
            of_unwritten(any(&["output", "kernel.launch_limits", "batch_independence.sizes"])),
            any(&["seeds.edges", "output.accepted"]).in_same_data(),
        ],
        "result.stable" => vec![
            any(&["output.finite", "memory.uninitialized"]).in_same_data(),
            any(&["hot_path.topology"]),
            Consequence::differences_in(REUSES),
        ],
        "capacity.clamp" => vec![any(&["params.sweep"])],
        "env.episodes" => vec![
            any(&["env.truncation", "env.final_observation"]),
            same_differences(&["reset.exact"]),
        ],
        _ => Vec::new(),
    }
}

fn of_memory(check: &str) -> Vec<Consequence> {
    let stray_access = any(&["memory.bounds"]).in_same_data();
    match check {
        "output.view" => {
            vec![stray_access, any(&["batch_independence", "kernel.order"]).in_same_kernel()]
        }
        "source.view" => vec![stray_access],
        "stage.isolation" => {
            vec![
                stray_access,
                same_differences(REUSES),
                same_differences(&["memory.uninitialized"]),
            ]
        }
        "params.per_env" => vec![stray_access, any(&["capture.live_values"])],
        // The heap is watched behind the other checks, so that its misuse changes no result there.
        "memory.bounds" => {
            vec![
                Consequence::differences().through_a_buffer().in_same_kernel(),
                any(&["seeds.overlap"]).through_a_buffer(),
                Consequence::crashes(),
            ]
        }
        "memory.uninitialized" => {
            vec![same_differences(REUSES), same_differences(&["determinism"])]
        }
        _ => Vec::new(),
    }
}

fn of_state(check: &str) -> Vec<Consequence> {
    match check {
        // What instances share, envs and calls share too.
        "instances.isolated" => vec![
            Consequence::differences_in(REUSES),
            Consequence::differences_in(NEIGHBOURS),
            Consequence::differences_in(&[
                "env.snapshot",
                "kernel.order",
                "reset.exact",
                "result.stable",
            ]),
        ],
        "statelessness" => vec![same_differences(REUSES)],
        "reset.exact" => vec![
            any(&["regenerate"]),
            same_differences(REUSES),
            same_differences(&["batch_independence", "memory.uninitialized"]),
        ],
        "regenerate.self_reset" => vec![any(&["capture.self_reset"])],
        "bounded.absorbing" => vec![any(&["bounded.lowering"])],
        _ => Vec::new(),
    }
}

fn of_hot_path(check: &str) -> Vec<Consequence> {
    let other_work = any(&["hot_path.topology"]);
    match check {
        "hot_path.host_sync" => {
            vec![
                any(GRAPHS),
                other_work,
                any(&["hot_path.heap", "hot_path.blocking"]).at_same_line(),
            ]
        }
        "hot_path.allocation" => vec![any(GRAPHS), other_work],
        "hot_path.stream" => vec![any(GRAPHS)],
        "hot_path.capture" => vec![any(GRAPHS), other_work, any(&["result.stable"])],
        "hot_path.topology" => vec![any(GRAPHS), Consequence::differences_in(REUSES)],
        "hot_path.buffers" => vec![
            any(GRAPHS),
            other_work,
            Consequence::differences_in(REUSES),
            Consequence::differences_in(&["instances.isolated", "reset.exact"]),
        ],
        "capture.caller" | "capture.self_graph" => {
            vec![any(&["capture.live_values"]), any(&["capture.self_graph", "capture.self_reset"])]
        }
        _ => Vec::new(),
    }
}

fn of_kernels(check: &str) -> Vec<Consequence> {
    let other_results = any(&["kernel.order", "device.agreement"]);
    match check {
        "kernel.sync" => vec![Consequence::differences(), other_results, any(&["kernel.races"])],
        "kernel.races" => vec![Consequence::differences(), other_results],
        "kernel.order" => vec![other_results, Consequence::differences_in(NEIGHBOURS)],
        "kernel.launch_limits" => vec![any(&["batch_independence.sizes"])],
        _ => Vec::new(),
    }
}
