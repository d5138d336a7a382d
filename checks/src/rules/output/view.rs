use scrutineer_host::device::Poison;
use scrutineer_host::{Generation, Program};
use scrutineer_sdk::Kind;

use crate::probes::batches::even_envs;
use crate::probes::compare::same_envs;
use crate::probes::difference::first_difference;
use crate::probes::locate::written_by;
use crate::registry::{Check, Finding, Outcome, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::run::{baseline_of, poison_outputs, poison_program, run_generation};
use crate::subject::snapshot::Snapshot;

pub(crate) fn check() -> Check<Units> {
    Check::new("output.view", run)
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
        .cure(
            "Index only within the rows that the kernel is given: look for a bound that is one \
             off.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (batch, envs) = (&subject.batches()[0], subject.envs());
    let mut program = subject.program(batch)?;
    let stream = program.stream().clone();
    let larger = program.outputs().alloc_like(stream.device(), envs + 2)?;
    let larger_batch = batch.pick([0].into_iter().chain(0..envs).chain([0]));
    poison_outputs(Poison::Second, &larger, &stream)?;
    let untouched = Snapshot::of(&larger, &stream, &larger_batch)?;
    program.set_outputs(larger.view(1..envs + 1)?)?;
    poison_program(Poison::First, &program)?;

    let got = run_generation(subject, &mut program, batch, Generation::REPEAT)?;
    program.set_mask(&even_envs(envs))?;
    let seen = batch.at_epochs(even_envs(envs).into_iter().map(u64::from));
    run_generation(subject, &mut program, &seen, Generation::ADVANCE.masked())?;
    require_no_overrun(subject, &program, "")?;
    let after = Snapshot::of(&larger, &stream, &larger_batch)?;
    for (env, side) in [(0, "before"), (envs + 1, "after")] {
        if let Some(change) = first_difference(after.rows(env), untouched.rows(env)) {
            fail_at!(change.location(), "the env {side} the view was overwritten: {change}");
        }
    }
    let want = baseline_of(subject, RunConfig::poisoned(batch, Poison::First))?;
    subject.expect_same(&got, &want, same_envs(&got), "a view differs from a batch of its own")?;
    // In a batch, only the first and the last env can reach the marked rows.
    for batch in subject.judged_batches() {
        for env in batch.spaced_envs() {
            let alone = batch.pick([env]);
            let mut program = subject.program(&alone)?;
            run_generation(subject, &mut program, &alone, Generation::REPEAT)?;
            require_no_overrun(
                subject,
                &program,
                &format!("with {} alone, ", subject.name_env(batch, env)),
            )
            .map_err(|finding| finding.relocate(|at| at.in_env(subject.locate_env(batch, env))))?;
        }
    }
    Ok(format!("wrote only its {envs} of {} envs", envs + 2))
}

fn require_no_overrun(
    subject: &Subject<'_>,
    program: &Program,
    situation: &str,
) -> Result<(), Finding> {
    for (layout, buffer) in program.staging().iter() {
        if let Some(index) = program.stream().overrun(buffer)? {
            let (name, last) = (&layout.name, buffer.rows() * buffer.row_len() - 1);
            let writers = written_by(subject, layout);
            fail_at!(
                writers.location().at_index(index),
                "{situation}element {index} of `{name}` was written, but it has only 0 to {last}{writers}"
            );
        }
    }
    Ok(())
}
