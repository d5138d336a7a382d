//! Checks that an env's output is the same in much larger batches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use scrutineer_host::device::Order;
use scrutineer_host::{Device, DeviceKind};

use crate::probes::batches::{footprint, usable_batches};
use crate::probes::bisect::narrow_failure;
use crate::probes::compare::{
    REPEATS_BEFORE_BLAME, difference_on_repeat, matches_baseline, same_envs,
};
use crate::probes::locate::first_bad_value;
use crate::registry::{Check, Finding, FindingKind, Judgement, Pass, counted};
use crate::rules::output::finite;
use crate::rules::{Units, determinism};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::Baseline;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;

/// One past a warp, a block and the largest block.
const SIZES: [usize; 3] = [33, 257, 1025];
const MAX_BYTES: usize = 512 << 20;
const MAX_TIME: Duration = Duration::from_secs(10);

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("batch_independence.sizes", run)
        .rule("An env's bytes are the same in a batch of any size.")
        .method(
            "Runs 1, 33, 257 and 1,025 envs, each batch starting with the one before. The largest \
             is also shuffled, with its threads reversed on the CPU. A failure is narrowed to the \
             fewest envs. So many seeds also show rare breaches of `determinism` and \
             `output.finite`. A size is left out if it needs over 512 MiB or seems to need over \
             10 seconds.",
        )
        .cure(
            "Look for a fixed table or a narrow index of envs, a launch that suits only small \
             batches, or a rare seed that writes past its row.",
        )
        .skipped("When no env is valid, or 33 envs are already too many.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    subject.effort.require_large_batches()?;
    let [batch, _] = usable_batches(subject)?;
    let brief = subject.brief(subject.unit().clone(), batch.pick([0])).on_all_cores();

    let largest = grow(subject, &brief)?;
    let envs = largest.snapshot.batch().envs();
    if envs == 1 {
        skip!("{} envs would take too much memory or time, or are refused", SIZES[0]);
    }
    expect_same_rearranged(&brief, &largest)
        .map_err(|finding| explain(subject, &brief, envs, finding))?;
    expect_good_values(subject, &largest.snapshot)?;

    let mut note = format!("up to {}", counted(envs, "env"));
    if SIZES.last() != Some(&envs) {
        note += "; more would take too much, or are refused";
    }
    Ok(Pass::new(note).with_count("envs", envs))
}

/// A batch of `envs` envs whose seeds and samples count up from those of the subject's first env.
fn batch_of(brief: &Subject<'_>, envs: usize) -> Batch {
    let start = &brief.batches()[0];
    let first_sample = start.samples()[0];
    Batch::consecutive(start.seeds()[0], envs).with_samples(first_sample..first_sample + envs)
}

/// Compares each size with the one before, and gives the largest that could be run.
fn grow(subject: &Subject<'_>, brief: &Subject<'_>) -> Result<Arc<Baseline>, Finding> {
    let bytes_of_two = footprint(brief, &batch_of(brief, 2))?;
    let bytes_of_one = footprint(brief, &batch_of(brief, 1))?;
    let mut largest = brief.baseline(&batch_of(brief, 1))?;
    let bytes_per_env = bytes_of_two.saturating_sub(bytes_of_one).max(largest.snapshot.byte_len());
    let mut time_per_env = Duration::ZERO;

    for envs in SIZES {
        // The largest size is run twice.
        let expected_time = time_per_env * 2 * envs as u32;
        if bytes_per_env.saturating_mul(envs) > MAX_BYTES || expected_time > MAX_TIME {
            break;
        }
        let start = Instant::now();
        largest = match run_larger(brief, envs, &largest) {
            Ok(larger) => larger,
            Err(finding) if finding.is_refusal() => break,
            Err(finding) => return Err(explain(subject, brief, envs, finding)),
        };
        time_per_env = start.elapsed() / envs as u32;
    }
    Ok(largest)
}

/// Runs `envs` envs, the first of which must be like those of `smaller`.
fn run_larger(
    brief: &Subject<'_>,
    envs: usize,
    smaller: &Baseline,
) -> Result<Arc<Baseline>, Finding> {
    let larger = brief.baseline(&batch_of(brief, envs))?;
    let pairs = same_envs(&smaller.snapshot);
    brief.expect_same(&larger.snapshot, smaller, pairs, "it differs from a smaller batch")?;
    Ok(larger)
}

/// Runs every env in another place, and on the CPU with its threads reversed.
fn expect_same_rearranged(brief: &Subject<'_>, want: &Baseline) -> Result<(), Finding> {
    let batch = want.snapshot.batch();
    if brief.devices.kind()? == DeviceKind::Cpu {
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
    let mut order: Vec<_> = (0..batch.envs()).collect();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(batch.seeds()[0]));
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
    let Some(bad_value) = first_bad_value(subject, frame, |_| true) else { return Ok(()) };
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
