//! The check `output.view`: a generation into a view of a larger batch writes only that view.

use scrutineer_host::device::Poison;
use scrutineer_host::{Generation, Program};
use scrutineer_sdk::Kind;

use crate::probes::batches::even_envs;
use crate::probes::compare::same_envs;
use crate::probes::difference::first_difference;
use crate::probes::locate::written_by;
use crate::registry::{Check, Finding, Judgement, Pass, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::run::{baseline_of, poison_outputs, poison_program, run_generation};
use crate::subject::snapshot::Snapshot;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("output.view", run)
        .only_for(|plugin| plugin.kind != Kind::Component)
        .rule(
            "Generating into a view of a larger batch gives the same bytes, and writes nothing \
             outside the view or outside the plugin's own output buffers.",
        )
        .method(
            "Generates, whole and then masked, into the middle of a poisoned batch with an extra \
             env at each end, and then envs alone. Each buffer that the plugin writes lies \
             between marked rows.",
        )
        .reach("Every channel of a whole batch.")
        .cure(
            "Index only within the rows that the kernel is given: look for a bound that is one \
             off.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let batch = &subject.batches()[0];
    let got = generate_into_view(subject, batch)?;
    let want = baseline_of(subject, RunConfig::poisoned(batch, Poison::First))?;
    subject.expect_same(&got, &want, same_envs(&got), "a view differs from a batch of its own")?;

    // In a batch, only the first and the last env can reach the marked rows.
    for batch in subject.judged_batches() {
        for env in batch.spaced_envs() {
            generate_alone(subject, batch, env)?;
        }
    }
    let envs = batch.envs();
    let note = format!("wrote only its {envs} of {} envs", envs + 2);
    Ok(Pass::new(note).with_count("envs", envs))
}

/// What `batch` gives in the middle of a larger one. Fails if anything outside the view changes,
/// then or in a masked regeneration.
fn generate_into_view(subject: &Subject<'_>, batch: &Batch) -> Result<Snapshot, Finding> {
    let envs = batch.envs();
    let mut program = subject.program(batch)?;
    let stream = program.stream().clone();
    let larger = program.outputs().alloc_like(stream.device(), envs + 2)?;
    let extra_env = batch.pick([0]);
    let larger_batch = extra_env.clone().then(batch).then(&extra_env);
    poison_outputs(Poison::Second, &larger, &stream)?;
    let untouched = Snapshot::of(&larger, &stream, &larger_batch)?;
    program.set_outputs(larger.view(1..envs + 1)?)?;
    poison_program(Poison::First, &program)?;

    let got = run_generation(subject, &mut program, batch, Generation::REPEAT)?;
    let mask = even_envs(envs);
    program.set_mask(&mask)?;
    let advanced = batch.at_epochs(mask.into_iter().map(u64::from));
    run_generation(subject, &mut program, &advanced, Generation::ADVANCE.masked())?;

    if let Some(overrun) = find_overrun(subject, &program)? {
        return Err(overrun);
    }
    let after = Snapshot::of(&larger, &stream, &larger_batch)?;
    for (env, side) in [(0, "before"), (envs + 1, "after")] {
        if let Some(change) = first_difference(after.rows(env), untouched.rows(env)) {
            fail_at!(change.location(), "the env {side} the view was overwritten: {change}");
        }
    }
    Ok(got)
}

/// Generates one env of `batch` as a batch of one, and fails if that writes outside an output.
fn generate_alone(subject: &Subject<'_>, batch: &Batch, env: usize) -> Result<(), Finding> {
    let in_env =
        |finding: Finding| finding.relocate(|at| at.in_env(subject.locate_env(batch, env)));
    let alone = batch.pick([env]);
    let mut program = subject.program(&alone)?;
    run_generation(subject, &mut program, &alone, Generation::REPEAT)?;
    if let Some(overrun) = find_overrun(subject, &program).map_err(in_env)? {
        let name = subject.name_env(batch, env);
        return Err(in_env(overrun.when(format_args!("with {name} alone"))));
    }
    Ok(())
}

/// A failure that says which marked element beside an output was written, if one was.
fn find_overrun(subject: &Subject<'_>, program: &Program) -> Result<Option<Finding>, Finding> {
    for (layout, buffer) in program.staging().iter() {
        let Some(index) = program.stream().overrun(buffer)? else { continue };
        let name = &layout.name;
        let len = buffer.rows() * buffer.row_len();
        let last = len - 1;
        let writers = written_by(subject, layout);
        let message = format!(
            "element {index} of `{name}` was written, but it has only 0 to {last}{writers}"
        );
        let at = writers.location().at_index(index);
        return Ok(Some(Finding::Fail(message).at(at).with_count("elements", len)));
    }
    Ok(None)
}
