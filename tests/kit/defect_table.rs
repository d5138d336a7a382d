//! Pins what the kit says of each defect and of its mended twin.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::*;
use scrutineer::checks::catalogue;
use scrutineer::host::files_in;
use scrutineer::{Library, Report, Status};
use scrutineer_defects::Needs;

use crate::support::*;

const STALE: [&str; 2] = ["statelessness", "regenerate.masked"];
const MASKED: [&str; 1] = ["regenerate.masked"];
const CAPTURE: [&str; 2] = ["capture.caller", "capture.self_graph"];

/// A defect, the check that names its cause, what that says, and the other checks that it fails.
type Expectation = (&'static str, &'static str, &'static str, &'static [&'static [&'static str]]);

#[rustfmt::skip]
const RUST: &[Expectation] = &[
    ("build_unwraps_nothing", "construct", "`build` panicked at", &[]),
    ("index_past_the_row", "construct", "panicked in env 1 (seed 12) at", &[]),
    ("launch_one_short", "construct", "argument 2 (`value`) of `draw`", &[]),
    ("block_too_large", "construct", "[64, 32, 1] threads is illegal on CUDA", &[]),
    ("smooths_in_place", "construct", "`values` is both argument 1 (`rough`) and argument 2", &[]),
    ("writes_its_seed", "construct", "wrote to a read-only buffer", &[]),
    ("frees_what_it_launches_on", "construct", "has been freed", &[]),
    ("drop_panics", "construct", "`drop` panicked at", &[]),
    ("kernel_data_panics_on_drop", "construct", "a kernel's `drop` panicked at", &[]),
    ("kernel_reads_past_its_row", "construct", "`slope` at", &[]),
    ("overflows_after_regenerating", "construct", "in env 0 (seed 13756306484658789513)", &[]),
    ("appends_without_clearing", "construct", "filled the outputs with markers", &[]),
    ("validity_is_a_bit_mask", "output.shape", "`valid` is 3, not 0 or 1", &[]),
    ("validity_set_only_on_success", "output.shape", "`valid` is never written", &[&STALE]),
    ("shape_follows_batch_size", "output.shape", "with one more env, `values` (f32, shape [12])", &[]),
    ("normalises_a_zero_vector", "output.finite", "env 0 (seed 11), `headings[4]` is (NaN, NaN)", &[]),
    ("nan_after_regenerating", "output.finite", "(seed 13756306484658789513), `value` is NaN", &[]),
    ("last_tile_unwritten", "output.finite", "`tiles[33, 1]` is never written. It is the work of the launch of `lay`", &[]),
    ("one_lane_unwritten", "output.finite", "`position` is never written", &[]),
    ("grid_too_small", "output.finite", "env 7 (seed 18), `values[7]` is never written", &[&["batch_independence"]]),
    ("padding_left_stale", "output.padding", "the padding at `items[7]` is never written", &[&STALE]),
    ("padding_is_zero", "output.padding", "past the count, but is 0, not -1", &[]),
    ("count_not_clamped", "output.count", "`count` is 13, but `items` takes 2 to 12", &[]),
    ("count_below_its_least", "output.count", "`count` is 1, but `items` takes 2 to 12", &[]),
    ("count_unwritten_on_rejection", "output.count", "`count` is never written", &[]),
    ("table_in_hash_map_order", "determinism", "two instances with the same seeds differ", &[]),
    ("global_generator", "determinism", "(8 of 8 envs differ)", &[]),
    ("ignores_seeds", "diversity", "no env's output changed", &[]),
    ("keyed_on_env_index", "diversity", "no env's output changed", &[&["batch_independence"]]),
    ("all_read_the_first_seed", "diversity", "env 0 (seed 11) and env 1 (seed 12) are identical", &[&["batch_independence", "regenerate.masked"]]),
    ("halves_the_seed", "diversity", "env 1 (seed 12) and env 2 (seed 13) are identical", &[]),
    ("last_env_unseeded", "diversity", "env 7 kept its output", &[&["batch_independence"]]),
    ("degenerates_on_small_seeds", "diversity", "pairs of seeds near 11 give equal outputs", &[]),
    ("env_index_in_the_stream", "batch_independence", "run alone", &[]),
    ("batch_size_in_the_stream", "batch_independence", "run alone", &[]),
    ("scaled_by_batch_maximum", "batch_independence", "then the launch of `divide`", &[&["regenerate.masked"]]),
    ("reads_into_the_next_row", "batch_independence", "`values[11]`", &[&["regenerate.masked"]]),
    ("adds_into_its_output", "statelessness", "a second call with the same seeds", &[&STALE]),
    ("adds_into_its_scratch", "statelessness", "a second call with the same seeds", &[&STALE, &CAPTURE]),
    ("counts_its_calls", "hot_path.topology", "1.5 as argument 1 (`factor`), not 1.0", &[&STALE, &CAPTURE]),
    ("seeds_passed_as_scalars", "capture.caller", "a replay still gives the old batch", &[&STALE, &CAPTURE]),
    ("parameter_without_env_offset", "params.per_env", "with `gain` set per env", &[]),
    ("parameter_copied_at_build", "params.per_env", "with `gain` set per env", &[]),
    ("parameter_cached_on_first_call", "params.per_env", "with `gain` changed after a call", &[]),
    ("flag_of_the_next_env", "params.per_env", "with `mirrored` set per env", &[]),
    ("reads_back_to_log", "hot_path.host_sync", "the readback of `values`", &[&CAPTURE]),
    ("waits_between_launches", "hot_path.host_sync", "the wait for the device", &[&CAPTURE]),
    ("uploads_every_call", "hot_path.host_sync", "the upload to `offsets`", &[&CAPTURE]),
    ("allocates_every_call", "hot_path.allocation", "the allocation of `temporary`", &[&["hot_path.topology"], &CAPTURE]),
    ("allocates_on_first_call", "hot_path.allocation", "in the first call", &[&CAPTURE]),
    ("remembers_first_stream", "capture.caller", "escaped the graph", &[&["hot_path.stream"]]),
    ("launches_on_own_stream", "hot_path.stream", "went to another stream, in every call", &[&CAPTURE]),
    ("replays_own_graph", "hot_path.capture", "the launch of a graph", &[&CAPTURE]),
    ("swaps_buffers_each_call", "hot_path.topology", "`back` as argument 2 (`value`), not `front`", &[]),
    ("launch_size_from_data", "hot_path.topology", "the call after a reseed differs", &[&["hot_path.host_sync"], &CAPTURE]),
    ("sets_up_on_first_call", "hot_path.topology", "takes the place of the fill of `offsets`", &[]),
    ("scratch_in_a_static", "hot_path.buffers", "uses another instance's `scratch`", &[]),
    ("loops_without_declaring_it", "construct", "declare it `bounded`", &[]),
    ("converged_env_keeps_moving", "bounded.absorbing", "stopping at the check before iteration", &[]),
    ("flags_set_after_the_first_check", "bounded.absorbing", "before iteration 0 of the loop", &[]),
    ("swaps_buffers_in_the_loop", "bounded.lowering", "a replay differs from a fresh instance", &[]),
    ("host_driven_waits_for_the_device", "hot_path.host_sync", "the wait for the device", &[]),
    ("spans_half_a_turn", "output.closed", "from the first, but its steps allow", &[]),
    ("repeats_its_first_point", "output.closed", "the last point repeats the first", &[]),
    ("loop_too_long_to_fit", "output.accepted", "`truncation` rejects 256", &[]),
    ("attribute_one_point_short", "attributes.written", "`raw.acme.grip[47]` is never written", &[&["output.finite"]]),
    ("nan_in_an_attribute", "attributes.carried", "is NaN, which `Linear` cannot give", &[]),
    ("relaxes_in_place", "construct", "`cl.xy` is read-only", &[]),
    ("writes_outside_its_slot", "construct", "writes `cl.half_width`, but the slot `relax` may write only", &[]),
    ("collapses_the_loop", "output.accepted", "with the neutral stage at `width.half_width=0.01`", &[]),
    ("altitudes_of_another_length", "construct", "writes `cl.z` in the shape [4], but `cl.xy` has [384]", &[]),
    ("blends_with_its_last_output", "stage.isolation", "run again over markers", &[&STALE]),
    ("width_dips_below_zero", "width.values", "` is -", &[]),
    ("width_under_the_floor", "output.accepted", "`w_floor` rejects 256", &[]),
    ("clears_earlier_fail_bits", "validity.bits", "a mask of 0x55545555 became", &[]),
    ("sets_a_built_in_fail_bit", "validity.bits", "a mask of 0x0 became 0x10001", &[]),
    ("order_counts_from_one", "output.accepted", "the index of a point that is not there", &[]),
    ("order_keeps_three_gates", "output.accepted", "`count` rejects 256", &[]),
    ("step_overflows_late", "construct", "Calls: attach, steps 0 to 15, reset of envs [1, 4, 7], steps 16 to 20", &[]),
    ("field_never_written", "result.stable", "no hot method writes the field `lane`", &[&["output.finite"]]),
    ("leaves_its_declared_range", "output.finite", "outside its range [-1.0, 1.0]", &[]),
    ("noise_from_a_global_counter", "determinism", "at step 0 in env 0 (seed 11), `position` is", &[]),
    ("steps_about_a_slot_origin", "batch_independence", "run alone", &[]),
    ("state_not_declared", "statelessness", "Calls: attach, steps 0 to 1", &[]),
    ("reset_ends_with_an_advance", "reset.exact", "not selected were disturbed", &[&MASKED]),
    ("reset_leaves_the_sensor", "reset.exact", "between step 15 and the next in env 0 (seed 11), `sensor` is", &[]),
    ("reset_leaves_the_warm_start", "reset.exact", "Calls: attach, steps 0 to 15, reset of envs [0, 2, 4, 6], step 16", &[&MASKED]),
    ("reset_ignores_its_mask", "reset.exact", "the fill of `position`", &[&MASKED]),
    ("reset_is_one_env_off", "reset.exact", "reset of env 7", &[&MASKED, &["batch_independence"]]),
    ("gain_of_the_first_env", "params.per_env", "with `gain` set per env", &[]),
    ("self_reset_forgets_a_field", "regenerate.self_reset", "at step 16 in env 0 (seed 11), `area` is", &[&["capture.self_reset"]]),
    ("self_reset_by_a_host_flag", "capture.self_reset", "regenerate envs [0, 2, 4, 6] with no reset, step 16", &[&["hot_path.topology"]]),
    ("reads_an_undeclared_field", "requires.complete", "it reads `valid`, which it does not declare", &[]),
    ("needs_an_optional_field", "requires.complete", "`valid` is declared optional, but without it", &[]),
    ("cannot_take_an_open_path", "topology", "with `position` open", &[]),
    ("ignores_validity", "invalid.sentinel", "(4 of 8 envs differ)", &[]),
    ("derives_only_at_build", "regenerate.masked", "on their new source", &[]),
    ("on_generate_clears_every_env", "regenerate.masked", "not selected were disturbed", &[]),
    ("count_passes_the_capacity", "capacity.clamp", "`count` is 11, but `x` has room for 8", &[]),
    ("spills_into_the_next_env", "capacity.clamp", "index 64 is outside a buffer of 64", &[]),
    ("truncation_goes_unreported", "capacity.clamp", "`truncated` is false", &[]),
    ("reset_reads_back_its_mask", "hot_path.host_sync", "the readback of `mask`", &[&["capture.caller"]]),
    ("allocates_in_the_first_reset", "hot_path.allocation", "in call 1 of `reset`", &[]),
    ("steps_on_the_stream_of_build", "hot_path.stream", "in call 2 of `step`", &[&["capture.caller"]]),
    ("step_replays_its_own_graph", "hot_path.capture", "the launch of a graph", &[&["result.stable", "hot_path.topology", "capture.caller"]]),
    ("reset_starts_from_the_input", "hot_path.buffers", "uses the bound input `push`", &[&MASKED, &["reset.exact", "hot_path.topology"]]),
    ("counts_steps_on_the_host", "capture.caller", "The graph holds these host values", &[&STALE, &["hot_path.topology"]]),
    ("swaps_its_result_each_step", "result.stable", "but not by call 2 of `step`", &[&["statelessness", "hot_path.topology", "capture.caller"]]),
];

#[rustfmt::skip]
const C: &[Expectation] = &[
    ("sentinel_after_the_row", "output.view", "element 96 of `values` was written", &[]),
    ("sentinel_before_the_row", "output.view", "element -1 of `values` was written", &[&["batch_independence"]]),
    ("overruns_for_one_seed", "output.view", "with env 2 (seed 13) alone, element 12", &[]),
    ("flag_is_a_masked_bit", "output.shape", "`flag` is 2, not 0 or 1", &[]),
    ("decays_its_parameter", "params.per_env", "a kernel wrote to the parameter `gain`", &[]),
];

#[rustfmt::skip]
const C_COMPONENTS: &[Expectation] = &[
    ("marks_its_source", "source.view", "it wrote to its source: in env 0 (seed 11), `half_size[1]` is -1.0", &[]),
    ("looks_before_its_row", "source.view", "on a view, it differs", &[]),
];

/// It is the one defect that leaves the kit nothing to judge.
const ALL_REJECTED: &str = "rejects_every_env";

fn check(name: &str) -> Report {
    kit().plugin(scrutineer_defects::named(name).faulty().plugin()).unwrap()
}

#[track_caller]
fn assert_as_expected(report: &Report, &(name, cause, message, others): &Expectation) {
    let wanted: BTreeSet<_> = others.concat().into_iter().chain([cause]).collect();
    assert_eq!(BTreeSet::from_iter(with_status(report, Status::Fail)), wanted, "{name}:\n{report}");
    assert_contains(&result(report, cause).message, message);
}

#[test]
fn each_defect_fails_exactly_its_checks() {
    let listed: Vec<_> = RUST.iter().map(|expectation| expectation.0).collect();
    let existing: Vec<_> = scrutineer_defects::all()
        .filter(|it| it.needs == Needs::Nothing)
        .map(|it| it.name)
        .filter(|&it| it != ALL_REJECTED)
        .collect();
    assert_eq!(listed, existing);
    for expectation in RUST {
        assert_as_expected(&check(expectation.0), expectation);
    }
}

#[test]
fn each_c_defect_fails_exactly_its_checks_and_passes_when_mended() {
    let workshop = Workshop::new();
    for (file, expectations) in [("kernels", C), ("component", C_COMPONENTS)] {
        let check = |name, defines: &[&str]| {
            let library = workshop.compile(format!("plugins/defects/c/{file}.c"), name, defines);
            kit().library(&Library::open(library).unwrap()).unwrap()
        };
        let report = check("faulty", &[]);
        for expectation in expectations {
            assert_as_expected(&report.of(expectation.0), expectation);
        }
        check("mended", &["MENDED"]).assert_ok();
    }
}

#[test]
fn every_check_is_failed_by_some_defect() {
    // By the broken libraries, the tests with NVRTC, those on a GPU, and a faulty host.
    let elsewhere =
        ["load.abi", "kernel.compiles", "device.agreement", "host.require_caller_capturable"];
    let failed = |it: &Expectation| it.3.concat().into_iter().chain([it.1]);
    let failed: BTreeSet<_> =
        RUST.iter().chain(C).chain(C_COMPONENTS).flat_map(failed).chain(elsewhere).collect();
    let catalogue = catalogue();
    assert_eq!(failed, catalogue.iter().map(|about| about.name.as_str()).collect());
}

#[test]
fn every_mended_twin_passes() {
    for defect in scrutineer_defects::all() {
        kit().plugin(defect.mended().plugin()).unwrap().assert_ok();
    }
}

#[test]
fn a_finding_names_the_line_to_blame() {
    let mut blamed = Vec::new();
    let files = |folder| files_in(&root().join("plugins/defects").join(folder), "rs").unwrap();
    for path in ["src", "src/components"].into_iter().flat_map(files) {
        let mut function = "";
        let source = fs::read_to_string(&path).unwrap();
        let lines: Vec<_> = source.lines().collect();
        for (index, line) in lines.iter().enumerate() {
            function =
                defined_defect(line).unwrap_or(if line.starts_with('}') { "" } else { function });
            if line.ends_with("// Blamed") {
                // A line of a helper belongs to the defect that follows it.
                let next = || lines[index..].iter().find_map(|line| defined_defect(line)).unwrap();
                let defect = if function.is_empty() { next() } else { function };
                blamed.push((
                    defect.to_owned(),
                    format!("{}:{}", path.file_name().unwrap().display(), index + 1),
                ));
            }
        }
    }
    assert!(blamed.len() >= 20);
    for (name, line) in blamed {
        let cause = RUST.iter().find(|expectation| expectation.0 == name).unwrap().1;
        assert_contains(&result(&check(&name), cause).message, &line);
    }
}

fn defined_defect(line: &str) -> Option<&str> {
    let name = line.strip_prefix("fn ")?.split('(').next()?;
    scrutineer_defects::all().any(|defect| defect.name == name).then_some(name)
}

#[test]
fn comparisons_point_to_determinism_when_the_baseline_does_not_repeat() {
    let report = check("global_generator");
    for check in
        ["diversity", "batch_independence", "statelessness", "regenerate.masked", "capture.caller"]
    {
        assert_eq!(result(&report, check).status, Status::Error);
        assert_contains(&result(&report, check).message, "see `determinism`");
    }
}

#[test]
fn a_plugin_that_rejects_every_env_is_not_green() {
    let report = check(ALL_REJECTED);
    assert_eq!(with_status(&report, Status::Error), ["output.finite"]);
    assert_eq!(result(&report, "determinism").status, Status::Skip);
    assert!(!report.is_ok());
}

#[test]
fn verdicts_are_the_same_linked_and_loaded() {
    let loaded =
        kit().library(&Library::open(rust_library("scrutineer_defects")).unwrap()).unwrap();
    assert_eq!(
        loaded.iter().filter(|it| it.check == "construct").count(),
        scrutineer_defects::all().count()
    );
    for defect in scrutineer_defects::all() {
        let linked = check(defect.name);
        // What a plugin that does not repeat itself gives is in its message.
        let repeats = result(&linked, "determinism").status != Status::Fail;
        let verdicts = |report: &Report| -> Vec<_> {
            report
                .iter()
                .map(|it| (it.check.clone(), it.status, repeats.then(|| it.message.clone())))
                .collect()
        };
        assert_eq!(verdicts(&linked), verdicts(&loaded.of(defect.name)), "{}", defect.name);
    }
}

#[test]
fn a_stream_kept_in_a_static_is_named_with_its_line() {
    use scrutineer::sdk::prelude::*;
    static KEPT: std::sync::OnceLock<scrutineer::sdk::Stream> = std::sync::OnceLock::new();
    let report = kit().generator(&sketch(|b| {
        let (seeds, values) = (b.seeds()?, b.output(Channel::new("values"))?);
        Ok(Instance::new(move |ctx| KEPT.get_or_init(|| ctx.stream()).copy(values, seeds)))
    }));
    let message = &result(report.as_ref().unwrap(), "capture.caller").message;
    assert_contains(message, &format!("`copy` at {}:", file!()));
    assert_contains(message, "kept from an instance that has been dropped");
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn defects_are_caught_and_twins_pass_at_any_seed_and_size(seed: u64, envs in 24..40_usize) {
        let kit = kit().seed(seed).envs(envs);
        for &(name, cause, ..) in RUST {
            let defect = scrutineer_defects::named(name);
            kit.plugin(defect.mended().plugin()).unwrap().assert_ok();
            // With so many envs these two have no room to vary: every batch is as long, or as
            // short.
            if ["launch_size_from_data", "shape_follows_batch_size"].contains(&name) {
                continue;
            }
            // A grid that fits by chance is no defect, and small seeds are the trouble of the
            // other.
            let kit = if name == "degenerates_on_small_seeds" { kit.clone().seed(seed % 5000) } else { kit.clone() };
            if name != "grid_too_small" || envs % 7 != 0 {
                let report = kit.only(cause).plugin(defect.faulty().plugin()).unwrap();
                prop_assert_eq!(result(&report, cause).status, Status::Fail, "{}", name);
            }
        }
    }
}
