//! The check `output.finite`: each real element is written, finite and within its range.

use scrutineer_host::ChannelLayout;

use crate::probes::batches::{for_each_part, no_valid_env};
use crate::probes::locate::{first_bad_value, locate};
use crate::probes::poison::{Poisoned, poisoned_frames};
use crate::probes::survey::SURVEY_SEEDS;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::snapshot::Snapshot;

/// The name of the check `output.finite`.
pub(crate) const NAME: &str = "output.finite";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .only_for(|plugin| !plugin.is_environment)
        .over_poison()
        .in_soak(SoakRole::Judge)
        .in_sweep(SweepRole::Values)
        .by_results()
        .rule(
            "Every real element of a valid env is written, is finite unless its channel allows \
             otherwise, and lies within any declared range.",
        )
        .method(
            "Generates both batches and a regenerated one, each over two poisons. A component is \
             read after each step. An element that keeps both poisons was never written.",
        )
        .reach(
            "Valid envs, with elements to judge. If a batch has fewer than 2, the kit searches the \
             seeds that follow, for all checks. It gives up after 1,024 rejected seeds in a row \
             for each env of a batch, which is 8,192 by default.",
        )
        .cure(
            "Write the whole row on every call, and guard divisions and roots. To reject an env, \
             set a validity channel to 0.",
        )
        .cure_in_python(
            "Guard divisions, roots and logarithms, and fill all of an array from `np.empty`. If \
             NaN or infinity is meant, pass `allow_non_finite=True`.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    // An env of a component counts once for each step.
    let mut valid_envs = 0;
    let mut elements = 0;
    for poisoned in poisoned_frames(subject) {
        let poisoned = poisoned?;
        for env in (0..subject.envs()).filter(|&env| poisoned.is_valid(env)) {
            valid_envs += 1;
            elements += judge_env(subject, &poisoned, env)?;
        }
    }
    if valid_envs == 0 {
        return Err(no_valid_env(subject));
    }
    if elements == 0 {
        return Err(Finding::fell_short(
            "every count is 0, so no output could be judged: use other parameters or inputs",
        ));
    }

    // Native code gets so many seeds from `batch_independence.sizes`.
    if subject.declaration().interpreted && subject.effort == Effort::Full {
        valid_envs += judge_further_seeds(subject)?;
        return Ok(Pass::new(counted(valid_envs, "valid env")).with_count("valid_envs", valid_envs));
    }

    let noun = if subject.is_component() { "env step" } else { "valid env" };
    let detail = if subject.is_component() { "env_steps" } else { "valid_envs" };
    let note = format!("{} in {}", counted(elements, "element"), counted(valid_envs, noun));
    Ok(Pass::new(note).with_count("elements", elements).with_count(detail, valid_envs))
}

/// Gives the number of seeds that it has judged.
fn judge_further_seeds(subject: &Subject<'_>) -> Result<usize, Finding> {
    let batch = Batch::consecutive(subject.batches()[0].seeds()[0], SURVEY_SEEDS);
    let mut first_failure = None;
    for_each_part(subject, &batch, |part| {
        first_failure = first_failure.take().or_else(|| first_bad_value(subject, &part));
    })?;
    first_failure.map_or(Ok(batch.envs()), Err)
}

/// The number of the env's real elements. Fails at the first that is unwritten or a bad value.
fn judge_env(subject: &Subject<'_>, poisoned: &Poisoned, env: usize) -> Result<usize, Finding> {
    let snapshot = poisoned.snapshot();
    let mut elements = 0;
    for row in snapshot.rows(env) {
        // Counts have a check of their own.
        if is_count(snapshot, row.layout) {
            continue;
        }
        let real = row.head(snapshot.real_len(row.layout, env).unwrap_or(0));
        if let Some(element) = poisoned.first_unwritten(subject, env, real, 0)? {
            let fault = real.unwritten(element, "");
            return Err(locate(subject, snapshot, env, row.layout, fault));
        }
        match real.count_good_values() {
            Ok(count) => elements += count,
            Err(fault) => return Err(locate(subject, snapshot, env, row.layout, fault)),
        }
    }
    Ok(elements)
}

/// Whether `channel` holds the count of another.
fn is_count(snapshot: &Snapshot, channel: &ChannelLayout) -> bool {
    let mut counts = snapshot.layouts().filter_map(|layout| layout.count.as_ref());
    counts.any(|count| count.channel == channel.name)
}
