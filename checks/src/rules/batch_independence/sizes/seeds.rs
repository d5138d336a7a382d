//! Runs many consecutive seeds, in as few batches as fit in memory.

use std::sync::Arc;

use scrutineer_host::device::Order;
use scrutineer_host::{Device, DeviceKind};

use super::screen::suspect_env;
use crate::probes::batches::{is_too_many, shuffled_envs};
use crate::probes::bisect::narrow_failure;
use crate::probes::compare::{
    REPEATS_BEFORE_BLAME, difference_on_repeat, matches_baseline, same_envs,
};
use crate::probes::locate::first_bad_value;
use crate::probes::survey::{SURVEY_SEEDS, surveyed_run};
use crate::registry::{Finding, FindingKind, counted};
use crate::rules::determinism;
use crate::rules::output::finite;
use crate::rules::sweep_checks::SweepChecks;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::Baseline;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;

/// As many as a survey has, so that one run can serve both.
pub(super) const SEEDS: usize = SURVEY_SEEDS;
/// One past a warp.
const SMALL_BATCH: usize = 33;

/// What the seeds came to.
pub(super) struct Seen {
    pub(super) valid_envs: Batch,
    /// The envs of the largest batch.
    pub(super) largest_part: usize,
}

/// Runs all the seeds from that of `brief`, in parts of at most `envs_that_fit`. Each part is
/// compared with a smaller batch and with itself rearranged.
pub(super) fn run_all(
    subject: &Subject<'_>,
    brief: &Subject<'_>,
    envs_that_fit: usize,
) -> Result<Seen, Finding> {
    let all = batch_of(brief, SEEDS);
    let mut part_envs = envs_that_fit.max(2);
    let mut seen = Seen { valid_envs: Batch::new([]), largest_part: 0 };
    let mut done = 0;
    while done < SEEDS {
        let envs = part_envs.min(SEEDS - done);
        let part = brief.brief(brief.unit().clone(), all.pick([done]));
        let baseline = match run_part(subject, &part, envs, done == 0) {
            Err(finding) if is_too_many(&finding) && envs > 1 => {
                part_envs = envs / 2;
                continue;
            }
            ran => ran?,
        };
        if let Some(env) = suspect_env(&part, &baseline.snapshot)? {
            judge_suspect(subject, &part, &baseline, env)?;
        }
        let snapshot = &baseline.snapshot;
        expect_good_values(subject, snapshot)?;
        seen.valid_envs = seen.valid_envs.then(&snapshot.batch().pick(snapshot.valid_envs()));
        seen.largest_part = seen.largest_part.max(envs);
        done += envs;
    }
    Ok(seen)
}

/// Finds out which rule `env` of `part` breaks. It is no failure here if another check has it.
fn judge_suspect(
    subject: &Subject<'_>,
    brief: &Subject<'_>,
    part: &Baseline,
    env: usize,
) -> Result<(), Finding> {
    let batch = part.snapshot.batch();
    expect_same_rearranged(brief, part)
        .map_err(|finding| explain(subject, brief, batch.envs(), finding))?;
    // If even the usual seeds have bad outputs, the suspect is one more of them.
    if SweepChecks::of_outputs(subject).is_any_broken() {
        return Ok(());
    }
    let alone = brief.brief(brief.unit().clone(), batch.pick([env]));
    if let Some(finding) = SweepChecks::of_values_and_work(subject).first_broken(&alone) {
        return Err(finding.when(format_args!("with {} alone", brief.name_env(batch, env))));
    }
    // What differs by chance may have been the same since.
    unrepeatable(subject, brief, batch.envs()).map_or(Ok(()), Err)
}

/// A batch of `envs` envs whose seeds and samples count up from those of the subject's first env.
fn batch_of(brief: &Subject<'_>, envs: usize) -> Batch {
    let start = &brief.batches()[0];
    let first_sample = start.samples()[0];
    Batch::consecutive(start.seeds()[0], envs).with_samples(first_sample..first_sample + envs)
}

/// Runs `envs` envs. The first part grows to that size, and each size is compared with the last.
fn run_part(
    subject: &Subject<'_>,
    brief: &Subject<'_>,
    envs: usize,
    is_first: bool,
) -> Result<Arc<Baseline>, Finding> {
    let explained = |envs, finding| {
        if is_too_many(&finding) { finding } else { explain(subject, brief, envs, finding) }
    };
    if !is_first {
        return brief.baseline(&batch_of(brief, envs)).map_err(|finding| explained(envs, finding));
    }
    let mut largest = brief.baseline(&batch_of(brief, 1))?;
    let small = (SMALL_BATCH < envs).then_some(SMALL_BATCH);
    for size in small.into_iter().chain([envs]) {
        largest = run_larger(subject, brief, size, &largest)
            .map_err(|finding| explained(size, finding))?;
    }
    Ok(largest)
}

/// Runs `envs` envs, the first of which must be like those of `smaller`.
fn run_larger(
    subject: &Subject<'_>,
    brief: &Subject<'_>,
    envs: usize,
    smaller: &Baseline,
) -> Result<Arc<Baseline>, Finding> {
    let batch = batch_of(brief, envs);
    let larger = surveyed_run(subject, &batch).map_or_else(|| brief.baseline(&batch), Ok)?;
    let pairs = same_envs(&smaller.snapshot);
    brief.expect_same(&larger.snapshot, smaller, pairs, "it differs from a smaller batch")?;
    Ok(larger)
}

/// Runs every env in another place, and except on a GPU with its threads reversed.
fn expect_same_rearranged(brief: &Subject<'_>, want: &Baseline) -> Result<(), Finding> {
    let batch = want.snapshot.batch();
    if brief.devices.kind()? != DeviceKind::Cuda {
        let backwards = brief.devices.ordered(Order::Backwards)?;
        let situation = "shuffled and with threads reversed, it differs";
        let Err(finding) = expect_same_shuffled(brief, &backwards, want, situation) else {
            return Ok(());
        };
        // If the order of threads changes even one env alone, that is for `kernel.order` to say.
        if !depends_on_thread_order(brief, batch)? {
            return Err(finding);
        }
    }
    expect_same_shuffled(brief, &brief.devices.blocking()?, want, "shuffled, it differs")
}

fn expect_same_shuffled(
    brief: &Subject<'_>,
    device: &Device,
    want: &Baseline,
    situation: &str,
) -> Result<(), Finding> {
    let batch = want.snapshot.batch();
    let order = shuffled_envs(batch);
    let shuffled = batch.pick(order.iter().copied());
    let got = Trial::new(brief, device, &shuffled)?.play()?;
    brief.expect_same(&got, want, order.into_iter().enumerate(), situation)
}

/// Whether some env of `batch`, run alone, changes when its threads are reversed.
fn depends_on_thread_order(brief: &Subject<'_>, batch: &Batch) -> Result<bool, Finding> {
    for env in batch.spaced_envs() {
        let alone = batch.pick([env]);
        let want = brief.baseline(&alone)?;
        let backwards = brief.devices.ordered(Order::Backwards)?;
        let got = Trial::new(brief, &backwards, &alone)?.play()?;
        if !matches_baseline(&got, &want) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Fails with a bad value that the seeds of `output.finite` are too few to show.
fn expect_good_values(subject: &Subject<'_>, frame: &Snapshot) -> Result<(), Finding> {
    let Some(bad_value) = first_bad_value(subject, frame) else { return Ok(()) };
    match finite::check().run(subject) {
        Ok(_) => Err(broken_by_a_rare_seed(finite::NAME, bad_value)),
        // Another check reports the cause, or the rule is not for this plugin.
        Err(finding) if finding.is_failure() || finding.is_skip() => Ok(()),
        Err(finding) if finding.kind == FindingKind::Blocked => Ok(()),
        Err(finding) => Err(finding),
    }
}

/// Turns a finding with `envs` envs into the one that best shows its cause.
fn explain(subject: &Subject<'_>, brief: &Subject<'_>, envs: usize, finding: Finding) -> Finding {
    if finding.is_error() {
        unrepeatable(subject, brief, envs).unwrap_or(finding)
    } else {
        narrowed(brief, envs, finding)
    }
}

/// Says how `envs` envs do not repeat themselves, if `determinism` has too few seeds to show that.
fn unrepeatable(subject: &Subject<'_>, brief: &Subject<'_>, envs: usize) -> Option<Finding> {
    determinism::check().run(subject).ok()?;
    let baseline = brief.baseline(&batch_of(brief, envs)).ok()?;
    let difference = difference_on_repeat(brief, &baseline, REPEATS_BEFORE_BLAME).ok().flatten()?;
    Some(broken_by_a_rare_seed(determinism::NAME, difference))
}

fn broken_by_a_rare_seed(check: &str, finding: Finding) -> Finding {
    finding.headed(format_args!("a rare seed breaks `{check}`")).caused_by(check)
}

/// Bisects to the fewest envs that fail, given that `envs` do.
fn narrowed(brief: &Subject<'_>, envs: usize, finding: Finding) -> Finding {
    let (envs, finding) = narrow_failure(0, envs, finding, |envs| judge_size(brief, envs));
    if !finding.is_failure() {
        return finding;
    }
    let finding = finding.with_count("envs", envs);
    let size = counted(envs, "env");
    if envs == 1 {
        return finding.when(format_args!("with {size}"));
    }
    // The last env is the one whose coming makes the batch fail, so it is the one to locate.
    let batch = batch_of(brief, envs);
    let last = brief.name_env(&batch, envs - 1);
    finding
        .when(format_args!("with {size}, the last being {last}"))
        .relocate(|at| at.in_env(brief.locate_env(&batch, envs - 1)))
}

/// Compares a batch of `envs` envs with its first env, its last env and itself rearranged.
fn judge_size(brief: &Subject<'_>, envs: usize) -> Result<(), Finding> {
    let batch = batch_of(brief, envs);
    let whole = brief.baseline(&batch)?;
    let first = brief.baseline(&batch_of(brief, 1))?;
    brief.expect_same(&whole.snapshot, &first, [(0, 0)], "it differs from the env alone")?;
    let last = brief.baseline(&batch.pick([envs - 1]))?;
    let situation = "the last env differs when alone";
    brief.expect_same(&last.snapshot, &whole, [(0, envs - 1)], situation)?;
    expect_same_rearranged(brief, &whole)
}
