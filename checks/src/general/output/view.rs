use scrutineer_host::device::Poison;
use scrutineer_host::{Generation, Program};
use scrutineer_sdk::Kind;

use crate::check::fail;
use crate::probes::compare::{first_difference, same_envs};
use crate::probes::poison::{fill, spoil};
use crate::probes::trace::alternating;
use crate::recipe::Recipe;
use crate::{Check, Finding, Outcome, Snapshot, Subject, Units};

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
    fill(Poison::Second, &larger, &stream)?;
    let untouched = Snapshot::of(&larger, &stream, &larger_batch)?;
    program.set_outputs(larger.view(1..envs + 1)?)?;
    spoil(Poison::First, &program)?;

    let got = subject.step(&mut program, batch, Generation::REPEAT)?;
    program.set_mask(&alternating(envs))?;
    let seen = batch.at_epochs(alternating(envs).into_iter().map(u64::from));
    subject.step(&mut program, &seen, Generation::ADVANCE.masked())?;
    require_no_overrun(subject, &program, "")?;
    let after = Snapshot::of(&larger, &stream, &larger_batch)?;
    for (env, side) in [(0, "before"), (envs + 1, "after")] {
        if let Some((_, change)) = first_difference(after.rows(env), untouched.rows(env)) {
            fail!("the env {side} the view was overwritten: {change}");
        }
    }
    let want = subject.baseline(Recipe::poisoned(batch, Poison::First))?;
    subject.expect_same(&got, &want, same_envs(&got), "a view differs from a batch of its own")?;
    // In a batch, only the first and the last env can reach the marked rows.
    for batch in subject.judged_batches() {
        for env in batch.spread() {
            let alone = batch.pick([env]);
            let mut program = subject.program(&alone)?;
            subject.step(&mut program, &alone, Generation::REPEAT)?;
            require_no_overrun(
                subject,
                &program,
                &format!("with {} alone, ", subject.name_env(batch, env)),
            )?;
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
            let writers = subject.written_by(layout);
            fail!(
                "{situation}element {index} of `{name}` was written, but it has only 0 to {last}{writers}"
            );
        }
    }
    Ok(())
}
