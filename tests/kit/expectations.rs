//! What the kit must say of each defect.

use std::collections::BTreeSet;

const STALE: [&str; 2] = ["statelessness", "regenerate.masked"];
const CAPTURE: [&str; 2] = ["capture.caller", "capture.self_graph"];
const MASKED: [&str; 1] = ["regenerate.masked"];
const SIZES: [&str; 1] = ["batch_independence.sizes"];
const UNWRITTEN: [&str; 1] = ["memory.uninitialized"];

/// The one defect that leaves the kit nothing to judge, so it fails no check.
pub(crate) const ALL_REJECTED: &str = "rejects_every_env";

/// The one defect that ends its worker in nearly every check, so that no check names a cause.
pub(crate) const SECOND_INSTANCE_ABORTS: &str = "second_instance_aborts";

/// Some of the checks that build a plugin more than once.
pub(crate) const CHECKS_WITH_A_SECOND_INSTANCE: [&str; 4] =
    ["determinism", "batch_independence", "instances.isolated", "memory.leaks"];

/// How the kit must catch one defect.
pub(crate) struct Expectation {
    /// The name of the faulty plugin.
    pub(crate) defect: &'static str,
    /// The check that names the cause.
    pub(crate) cause: &'static str,
    /// A part of the message of the check that names the cause.
    pub(crate) message: &'static str,
    /// The other checks that the defect fails, in groups.
    others: &'static [&'static [&'static str]],
}

const fn fails(defect: &'static str, cause: &'static str, message: &'static str) -> Expectation {
    Expectation { defect, cause, message, others: &[] }
}

impl Expectation {
    const fn also(self, others: &'static [&'static [&'static str]]) -> Self {
        Self { others, ..self }
    }

    /// Every check that the defect must fail.
    pub(crate) fn failed_checks(&self) -> BTreeSet<&'static str> {
        let mut checks: BTreeSet<_> = self.others.concat().into_iter().collect();
        checks.insert(self.cause);
        checks
    }
}

/// A file of C defects, which builds their mended twins when `MENDED` is defined.
pub(crate) struct CFile {
    /// The name of the file in `plugins/defects/c`.
    pub(crate) name: &'static str,
    pub(crate) expectations: &'static [Expectation],
}

pub(crate) const C_FILES: &[CFile] = &[
    CFile { name: "component.c", expectations: C_COMPONENTS },
    CFile { name: "environment.c", expectations: C_ENVIRONMENTS },
    CFile { name: "kernels.c", expectations: C_KERNELS },
    CFile { name: "loading.c", expectations: C_LOADING },
    CFile { name: "stage.c", expectations: C_STAGES },
];

/// The Rust defects that the kit catches when they are linked.
#[rustfmt::skip]
pub(crate) const RUST: &[Expectation] = &[
    fails("build_unwraps_nothing", "construct", "`build` panicked at"),
    fails("index_past_the_row", "construct", "panicked in env 1 (seed 12) at"),
    fails("launch_one_short", "construct", "argument 2 (`value`) of `draw`"),
    fails("block_too_large", "construct", "[64, 32, 1] threads is illegal on CUDA"),
    fails("smooths_in_place", "construct", "`values` is both argument 1 (`rough`) and argument 2"),
    fails("writes_its_seed", "construct", "wrote to a read-only buffer"),
    fails("frees_what_it_launches_on", "construct", "has been freed"),
    fails("drop_panics", "construct", "`drop` panicked at"),
    fails("kernel_data_panics_on_drop", "construct", "a kernel's `drop` panicked at"),
    fails("kernel_reads_past_its_row", "construct", "`slope` at"),
    fails("overflows_after_regenerating", "construct", "in env 0 (seed 13756306484658789513)"),
    fails("appends_without_clearing", "construct", "filled the outputs with markers"),
    fails("validity_is_a_bit_mask", "output.shape", "`valid` is 3, not 0 or 1"),
    fails("validity_set_only_on_success", "output.shape", "`valid` is never written").also(&[&STALE, &UNWRITTEN]),
    fails("shape_follows_batch_size", "output.shape", "with one more env, `values` (f32, shape [12])"),
    fails("normalises_a_zero_vector", "output.finite", "env 0 (seed 11), `headings[4]` is (NaN, NaN)"),
    fails("nan_after_regenerating", "output.finite", "(seed 13756306484658789513), `value` is NaN").also(&[&["seeds.edges"]]),
    fails("last_tile_unwritten", "output.finite", "`tiles[33, 1]` is never written. It is the work of the launch of `lay`").also(&[&UNWRITTEN]),
    fails("one_lane_unwritten", "output.finite", "`position` is never written").also(&[&UNWRITTEN]),
    fails("grid_too_small", "output.finite", "env 7 (seed 18), `values[7]` is never written").also(&[&SIZES, &UNWRITTEN, &["batch_independence", "kernel.launch_limits"]]),
    fails("padding_left_stale", "output.padding", "the padding at `items[7]` is never written").also(&[&STALE, &UNWRITTEN]),
    fails("padding_is_zero", "output.padding", "past the count, but is 0, not -1"),
    fails("count_not_clamped", "output.count", "`count` is 13, but `items` takes 2 to 12"),
    fails("count_below_its_least", "output.count", "`count` is 1, but `items` takes 2 to 12"),
    fails("count_unwritten_on_rejection", "output.count", "`count` is never written"),
    fails("table_in_hash_map_order", "determinism", "two instances with the same seeds differ"),
    fails("global_generator", "determinism", "(8 of 8 envs differ)"),
    fails("ignores_seeds", "diversity", "no env's output changed"),
    fails("keyed_on_env_index", "diversity", "no env's output changed").also(&[&SIZES, &["batch_independence"]]),
    fails("all_read_the_first_seed", "diversity", "env 0 (seed 11) and env 1 (seed 12) are identical").also(&[&MASKED, &SIZES, &["batch_independence"]]),
    fails("halves_the_seed", "diversity", "env 1 (seed 12) and env 2 (seed 13) are identical").also(&[&["seeds.edges", "seeds.overlap"]]),
    fails("last_env_unseeded", "diversity", "env 7 kept its output").also(&[&SIZES, &["batch_independence"]]),
    fails("degenerates_on_small_seeds", "diversity", "pairs of seeds near 11 give equal outputs").also(&[&["seeds.edges", "seeds.overlap"]]),
    fails("env_index_in_the_stream", "batch_independence", "run alone").also(&[&SIZES]),
    fails("batch_size_in_the_stream", "batch_independence", "run alone").also(&[&SIZES]),
    fails("scaled_by_batch_maximum", "batch_independence", "`peaks`. It reads other envs' rows of `values`").also(&[&MASKED]),
    fails("reads_into_the_next_row", "batch_independence", "`values[11]`").also(&[&MASKED, &SIZES]),
    fails("adds_into_its_output", "statelessness", "a second call with the same seeds").also(&[&STALE, &UNWRITTEN]),
    fails("adds_into_its_scratch", "statelessness", "a second call with the same seeds").also(&[&STALE, &CAPTURE]),
    fails("counts_its_calls", "hot_path.topology", "1.5 as argument 1 (`factor`), not 1.0").also(&[&STALE, &CAPTURE]),
    fails("seeds_passed_as_scalars", "capture.caller", "a replay still gives the old batch").also(&[&STALE, &CAPTURE]),
    fails("parameter_without_env_offset", "params.per_env", "with `gain` set per env"),
    fails("parameter_copied_at_build", "params.per_env", "with `gain` set per env").also(&[&["capture.live_values"]]),
    fails("parameter_cached_on_first_call", "params.per_env", "with `gain` changed after a call").also(&[&["capture.live_values"]]),
    fails("flag_of_the_next_env", "params.per_env", "with `mirrored` set per env"),
    fails("one_option_leaves_scratch_unwritten", "params.sweep", "with `layered=true`, `memory.uninitialized` fails: with `layer`"),
    fails("reads_back_to_log", "hot_path.host_sync", "the readback of `values`").also(&[&CAPTURE, &["hot_path.heap"]]),
    fails("waits_between_launches", "hot_path.host_sync", "the wait for the device").also(&[&CAPTURE, &["hot_path.heap", "hot_path.blocking"]]),
    fails("uploads_every_call", "hot_path.host_sync", "the upload to `offsets`").also(&[&CAPTURE]),
    fails("allocates_every_call", "hot_path.allocation", "the allocation of `temporary`").also(&[&CAPTURE, &["hot_path.topology"]]),
    fails("allocates_on_first_call", "hot_path.allocation", "in the first call").also(&[&CAPTURE]),
    fails("remembers_first_stream", "capture.caller", "escaped the graph").also(&[&["hot_path.stream"]]),
    fails("launches_on_own_stream", "hot_path.stream", "went to another stream, in every call").also(&[&CAPTURE]),
    fails("replays_own_graph", "hot_path.capture", "the launch of a graph").also(&[&CAPTURE]),
    fails("swaps_buffers_each_call", "hot_path.topology", "`back` as argument 2 (`value`), not `front`"),
    fails("launch_size_from_data", "hot_path.topology", "the call after a reseed differs").also(&[&CAPTURE, &["hot_path.host_sync", "hot_path.heap"]]),
    fails("sets_up_on_first_call", "hot_path.topology", "takes the place of the fill of `offsets`"),
    fails("scratch_in_a_static", "hot_path.buffers", "uses another instance's `scratch`"),
    fails("loops_without_declaring_it", "construct", "declare it `bounded`"),
    fails("converged_env_keeps_moving", "bounded.absorbing", "stopping at the check before iteration"),
    fails("flags_set_after_the_first_check", "bounded.absorbing", "before iteration 0 of the loop"),
    fails("swaps_buffers_in_the_loop", "bounded.lowering", "a replay differs from a fresh instance"),
    fails("host_driven_waits_for_the_device", "hot_path.host_sync", "the wait for the device"),
    fails("spans_half_a_turn", "output.closed", "from the first, but its steps allow"),
    fails("repeats_its_first_point", "output.closed", "the last point repeats the first"),
    fails("loop_too_long_to_fit", "output.accepted", "`truncation` rejects 256"),
    fails("attribute_one_point_short", "attributes.written", "`raw.acme.grip[47]` is never written").also(&[&UNWRITTEN, &["output.finite"]]),
    fails("nan_in_an_attribute", "attributes.carried", "is NaN, which `Linear` cannot give"),
    fails("relaxes_in_place", "construct", "`cl.xy` is read-only"),
    fails("writes_outside_its_slot", "construct", "writes `cl.half_width`, but the slot `relax` may write only"),
    fails("collapses_the_loop", "output.accepted", "with the neutral stage at `width.half_width=0.01`"),
    fails("altitudes_of_another_length", "construct", "writes `cl.z` in the shape [4], but `cl.xy` has [384]"),
    fails("blends_with_its_last_output", "stage.isolation", "run again over markers").also(&[&STALE, &UNWRITTEN]),
    fails("width_dips_below_zero", "width.values", "` is -"),
    fails("width_under_the_floor", "output.accepted", "`w_floor` rejects 256"),
    fails("width_is_nan_in_places", "width.values", "is NaN").also(&[&["output.finite"]]),
    fails("width_looks_past_the_count", "input.padding", "with other values past `cl.count` in `cl.xy`"),
    fails("skips_the_envs_that_pass", "output.finite", "`valid.fail` is never written").also(&[&STALE]),
    fails("clears_earlier_fail_bits", "validity.bits", "a mask of 0x55545555 became"),
    fails("sets_a_built_in_fail_bit", "validity.bits", "a mask of 0x0 became 0x10001"),
    fails("order_counts_from_one", "output.accepted", "the index of a point that is not there"),
    fails("order_keeps_three_gates", "output.accepted", "`count` rejects 256"),
    fails("step_overflows_late", "construct", "Calls: attach, steps 0 to 15, reset of envs [1, 4, 7], steps 16 to 20"),
    fails("field_never_written", "result.stable", "no hot method writes the field `lane`").also(&[&UNWRITTEN, &["output.finite"]]),
    fails("leaves_its_declared_range", "output.finite", "outside its range [-1.0, 1.0]"),
    fails("noise_from_a_global_counter", "determinism", "at step 0 in env 0 (seed 11), `position` is"),
    fails("steps_about_a_slot_origin", "batch_independence", "run alone").also(&[&SIZES]),
    fails("state_not_declared", "statelessness", "Calls: attach, steps 0 to 3").also(&[&STALE]),
    fails("reset_ends_with_an_advance", "reset.exact", "not selected were disturbed").also(&[&MASKED]),
    fails("reset_leaves_the_sensor", "reset.exact", "between step 15 and the next in env 0 (seed 11), `sensor` is"),
    fails("reset_leaves_the_warm_start", "reset.exact", "Calls: attach, steps 0 to 15, reset of envs [0, 2, 4, 6], step 16").also(&[&MASKED, &UNWRITTEN, &["nan.contained"]]),
    fails("reset_ignores_its_mask", "reset.exact", "the fill of `position`").also(&[&MASKED]),
    fails("reset_is_one_env_off", "reset.exact", "reset of env 7").also(&[&MASKED, &SIZES, &UNWRITTEN, &["batch_independence", "nan.contained"]]),
    fails("gain_of_the_first_env", "params.per_env", "with `gain` set per env"),
    fails("self_reset_forgets_a_field", "regenerate.self_reset", "at step 16 in env 0 (seed 11), `area` is").also(&[&["capture.self_reset"]]),
    fails("self_reset_by_a_host_flag", "capture.self_reset", "regenerate envs [0, 2, 4, 6] with no reset, step 16").also(&[&["hot_path.topology"]]),
    fails("reads_an_undeclared_field", "requires.complete", "it reads `valid`, which it does not declare"),
    fails("needs_an_optional_field", "requires.complete", "`valid` is declared optional, but without it"),
    fails("cannot_take_an_open_path", "topology", "with `position` open"),
    fails("ignores_validity", "invalid.sentinel", "(4 of 8 envs differ)"),
    fails("derives_only_at_build", "regenerate.masked", "on their new source"),
    fails("on_generate_clears_every_env", "regenerate.masked", "not selected were disturbed"),
    fails("count_passes_the_capacity", "capacity.clamp", "`count` is 11, but `x` has room for 8").also(&[&["params.sweep"]]),
    fails("spills_into_the_next_env", "capacity.clamp", "index 64 is outside a buffer of 64").also(&[&["params.sweep"]]),
    fails("truncation_goes_unreported", "capacity.clamp", "`truncated` is false"),
    fails("reset_reads_back_its_mask", "hot_path.host_sync", "the readback of `mask`").also(&[&["hot_path.heap", "capture.caller"]]),
    fails("allocates_in_the_first_reset", "hot_path.allocation", "in call 1 of `reset`"),
    fails("steps_on_the_stream_of_build", "hot_path.stream", "in call 2 of `step`").also(&[&["capture.caller"]]),
    fails("step_replays_its_own_graph", "hot_path.capture", "the launch of a graph").also(&[&["result.stable", "hot_path.topology", "capture.caller"]]),
    fails("reset_starts_from_the_input", "hot_path.buffers", "uses the bound input `push`").also(&[&MASKED, &["reset.exact", "nan.contained", "hot_path.topology"]]),
    fails("counts_steps_on_the_host", "capture.caller", "The graph holds these host values").also(&[&STALE, &["hot_path.topology"]]),
    fails("swaps_its_result_each_step", "result.stable", "but not by call 2 of `step`").also(&[&["statelessness", "nan.contained", "hot_path.topology", "capture.caller"]]),
    fails("sums_floats_atomically", "kernel.order", "with threads run backwards"),
    fails("appends_by_read_and_store", "kernel.races", "thread 0 of env 0 stores 1 at"),
    fails("smooths_while_others_read", "kernel.races", "element 1 of row 0 of `values`: thread 0 of env 0 reads it").also(&[&["kernel.order"]]),
    fails("last_writer_wins", "kernel.races", "two threads race for element 0 of row 0 of `large`").also(&[&["kernel.order"]]),
    fails("table_of_255_envs", "batch_independence.sizes", "with 256 envs, the last being env 255 (seed 266)"),
    fails("rare_seed_spills_its_scratch", "batch_independence.sizes", "with 65 envs, the last being env 64 (seed 75)"),
    fails("one_block_for_the_batch", "kernel.launch_limits", "with 1025 envs").also(&[&SIZES]),
    fails("envs_along_the_second_axis", "kernel.launch_limits", "a grid of [1, 65536, 1] blocks is illegal").also(&[&SIZES]),
    fails("fixed_grid", "kernel.launch_limits", "with 16385 envs").also(&[&SIZES]),
    fails("option_reads_back", "params.sweep", "with `solver=adaptive`, `hot_path.host_sync` fails"),
    fails("divides_by_a_parameter", "params.sweep", "with `softness=0.0`, `output.finite` fails"),
    fails("overflows_at_two_bounds", "params.sweep", "with `rows=16` and `columns=16`, `output.finite`"),
    fails("settings_in_a_static", "instances.isolated", "with a larger instance built after it"),
    fails("casts_the_seed_to_32_bits", "seeds.edges", "only in bit 32, as 11 and 4294967307 do"),
    fails("seed_passes_through_a_float", "seeds.edges", "large seeds that differ only in bit 0"),
    fails("seed_plus_one_overflows", "seeds.edges", "(seed 18446744073709551615)"),
    fails("replaces_seed_zero", "seeds.edges", "seeds 0 and 1 give one output"),
    fails("draws_from_seed_plus_index", "seeds.overlap", "nearly a shifted copy"),
    fails("bits_from_seed_plus_index", "seeds.overlap", "`walls` of seed"),
    fails("shuffles_a_shared_window", "seeds.overlap", "largely the values of"),
    fails("reads_scratch_before_writing", "memory.uninitialized", "with `bias` not zero at first"),
    fails("shared_table_grows", "capture.live_values", "after a larger instance is built").also(&[&["hot_path.buffers", "capture.self_graph"]]),
    fails("frees_two_of_three", "memory.leaks", "the allocation of `third`"),
    fails("leaks_its_config", "memory.leaks", "4096 bytes of the heap behind, in 1 block"),
    fails("formats_a_label_each_call", "hot_path.heap", "every warm call allocates: `malloc`"),
    fails("collects_in_a_heap_free_kernel", "hot_path.heap", "in the launch of `fill`"),
    fails("sleeps_each_call", "hot_path.blocking", "nanosleep`"),
    fails("opens_a_file_on_first_call", "hot_path.blocking", "it calls `open64`"),
    fails("registers_a_kernel_on_first_call", "hot_path.blocking", "the registration of kernel `draw`"),
    fails("steered_by_the_minute", "determinism.process", "with the clock years ahead"),
    fails("salted_with_the_thread", "determinism.process", "on another thread"),
    fails("seeds_the_c_generator", "determinism.sources", "it calls `srand`"),
    fails("prints_from_a_kernel", "hot_path.blocking", "it calls `write`"),
    fails("one_fault_flag_for_the_batch", "nan.contained", "another env changes: in env 1"),
    fails("backward_drops_a_term", "gradient.finite_difference", "for `gates.xy`, the gradient at [0, 0] is"),
    fails("backward_forgets_the_last_point", "gradient.finite_difference", "the gradient at [3, 1] is 0.0"),
    fails("backward_adds_to_its_last_result", "gradient.finite_difference", "the gradient at [0, 0]"),
    fails("forward_ignores_its_input", "gradient.finite_difference", "every gradient is 0"),
    fails("reset_multiplies_by_the_mask", "nan.contained", "a reset does not recover: at step 3"),
    fails("state_has_no_first_value", "memory.uninitialized", "with `wind` not zero at first"),
    fails("parameter_gradient_has_the_wrong_sign", "gradient.finite_difference", "for `drag`, the gradient is"),
    fails("wrong_gradient_at_a_bound", "gradient.finite_difference", "for `drag`, the gradient is"),
    fails("backward_without_env_offset", "gradient.finite_difference", "for `push`, the gradient is"),
    fails("backward_waits_for_the_device", "hot_path.host_sync", "of `backward`"),
    fails("reset_keeps_the_old_items", "reset.exact", "envs that were reset differ from a fresh instance").also(&[&MASKED]),
    fails("never_sets_its_terminal_flag", "env.episodes", "episode 1 has not ended within its limit of 45 steps"),
    fails("clock_survives_an_episode", "env.episodes", "no episode has started since one ended at step 44"),
    fails("streak_survives_a_reset", "reset.exact", "`reward` is 0.5, not 1.0").also(&[&MASKED]),
    fails("last_reward_is_out_of_range", "env.bounds", "at step 44 in env 0 (seed 11, chosen actions), `reward` is 10.0, outside its range"),
    fails("environment_ignores_its_seed", "diversity", "no env's output changed"),
    fails("environment_truncates_its_seed", "seeds.edges", "only in bit 32"),
    fails("time_out_is_terminal", "env.truncation", "episodes that run out of time are terminal: at step 11"),
    fails("final_observation_follows_the_reset", "env.final_observation", "the last observation is an episode's first"),
    fails("the_dead_still_push", "env.agents", "the dead still act"),
    fails("mask_is_empty_at_the_edge", "env.actions", "`stride_mask` leaves no legal action"),
    fails("saving_omits_the_generator", "env.snapshot", "a restored env goes another way"),
];

/// The Rust defects that only a worker sees.
#[rustfmt::skip]
pub(crate) const IN_A_WORKER: &[Expectation] = &[
    fails("keeps_the_first_settings", "instances.isolated", "not as the first of a process"),
    fails("salted_with_the_process_id", "determinism.process", "in another process, `values` of env 0"),
    fails("sets_an_environment_variable", "process.state", "set the environment variable `OMP_NUM_THREADS`. It calls `setenv` at"),
    fails("installs_a_crash_handler", "process.state", "changed the handler of signal 11. It calls `signal` at"),
];

#[rustfmt::skip]
const C_KERNELS: &[Expectation] = &[
    fails("sentinel_after_the_row", "output.view", "element 96 of `values` was written").also(&[&SIZES, &["memory.bounds", "kernel.order"]]),
    fails("sentinel_before_the_row", "output.view", "element -1 of `values` was written").also(&[&SIZES, &["batch_independence", "memory.bounds", "kernel.order"]]),
    fails("overruns_for_one_seed", "output.view", "with env 2 (seed 13) alone, element 12").also(&[&SIZES, &["memory.bounds", "kernel.order"]]),
    fails("flag_is_a_masked_bit", "output.shape", "`flag` is 2, not 0 or 1"),
    fails("decays_its_parameter", "params.per_env", "a kernel wrote to the parameter `gain`").also(&[&["memory.bounds"]]),
    fails("writes_past_its_scratch", "memory.bounds", "element 96 of `work`, which has 96, is touched"),
    fails("reads_past_its_scratch", "memory.bounds", "element 96 of `work`, which has 96, is touched"),
    fails("mallocs_for_each_env", "hot_path.heap", "every warm call allocates: `malloc`"),
    fails("prints_for_each_env", "hot_path.blocking", "it calls `fprintf`"),
    fails("jitters_with_rand", "determinism.sources", "it calls `rand`").also(&[&["determinism"]]),
    fails("changes_with_the_day", "determinism.process", "with the clock years ahead"),
];

#[rustfmt::skip]
const C_COMPONENTS: &[Expectation] = &[
    fails("marks_its_source", "source.view", "it wrote to its source: in env 0 (seed 11), `half_size[1]` is -1.0").also(&[&["memory.bounds"]]),
    fails("looks_before_its_row", "source.view", "on a view, it differs").also(&[&["memory.bounds"]]),
];

#[rustfmt::skip]
const C_ENVIRONMENTS: &[Expectation] = &[
    fails("resets_with_rand", "determinism.sources", "it calls `rand`").also(&[&["determinism"]]),
    fails("reset_adds_items", "reset.exact", "envs that were reset differ from a fresh instance").also(&[&MASKED]),
    fails("never_ends", "env.episodes", "has not ended within its limit of 50 steps"),
    fails("ends_with_rand", "determinism.sources", "it calls `rand`").also(&[&["determinism"]]),
    fails("writes_past_its_observations", "construct", "wrote outside its `observation`"),
    fails("flag_is_an_int", "construct", "its `terminal`, which has 1 byte"),
    fails("reset_keeps_the_clock", "env.episodes", "no episode has started since").also(&[&["reset.exact"], &MASKED]),
];

#[rustfmt::skip]
const C_LOADING: &[Expectation] = &[
    fails("scatter", "process.state", "loading it turned flush-to-zero on").also(&[&["memory.leaks"]]),
    fails("scatter", "memory.leaks", "scatter.c:").also(&[&["process.state"]]),
];

#[rustfmt::skip]
const C_STAGES: &[Expectation] = &[
    fails("shifts_its_input", "stage.isolation", "it wrote to its input: in env 0").also(&[&["memory.bounds"]]),
];
