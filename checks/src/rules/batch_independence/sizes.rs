use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use scrutineer_host::Device;
use scrutineer_host::device::Order;

use crate::probes::batches::{footprint, usable_batches};
use crate::probes::bisect::narrow_failure;
use crate::probes::compare::{
    REPEATS_BEFORE_BLAME, difference_on_repeat, matches_baseline, same_envs,
};
use crate::probes::locate::first_bad_value;
use crate::registry::{Check, Finding, Outcome, counted};
use crate::rules::output::finite;
use crate::rules::{Units, determinism};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::Baseline;
use crate::subject::trial::Trial;

/// One past a warp, a block and the largest block.
const SIZES: [usize; 3] = [33, 257, 1025];
const MOST_BYTES: usize = 512 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) fn check() -> Check<Units> {
    Check::new("batch_independence.sizes", run)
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

fn run(subject: &Subject<'_>) -> Outcome {
    subject.effort.require_large_batches()?;
    let [batch, _] = usable_batches(subject)?;
    let of_size = |envs| {
        Batch::consecutive(batch.seeds()[0], envs)
            .with_samples(batch.samples()[0]..batch.samples()[0] + envs)
    };
    let brief = subject.brief(subject.unit().clone(), of_size(1)).on_all_cores();
    let bytes = footprint(&brief, &of_size(2))?.saturating_sub(footprint(&brief, &of_size(1))?);
    let (mut smaller, mut seconds_each) = (brief.baseline(&of_size(1))?, Duration::ZERO);
    let bytes = bytes.max(smaller.snapshot.byte_len());
    let explain = |envs, finding: Finding| match finding {
        finding if finding.is_error() => {
            unrepeatable(subject, &brief, &of_size(envs)).unwrap_or(finding)
        }
        finding => narrowed(&brief, envs, finding, of_size),
    };
    for envs in SIZES {
        if bytes.saturating_mul(envs) > MOST_BYTES || seconds_each * 2 * envs as u32 > PATIENCE {
            break;
        }
        let start = Instant::now();
        let judged = brief.baseline(&of_size(envs)).and_then(|larger| {
            brief.expect_same(
                &larger.snapshot,
                &smaller,
                same_envs(&smaller.snapshot),
                "it differs from a smaller batch",
            )?;
            Ok(larger)
        });
        if matches!(&judged, Err(finding) if finding.is_refusal()) {
            break;
        }
        seconds_each = start.elapsed() / envs as u32;
        smaller = judged.map_err(|finding| explain(envs, finding))?;
    }
    let envs = smaller.snapshot.batch().envs();
    if envs == 1 {
        skip!("{} envs would take too much memory or time, or are refused", SIZES[0]);
    }
    rearrange(&brief, &smaller).map_err(|finding| explain(envs, finding))?;
    let frame = &smaller.snapshot;

    if let Some(fault) =
        first_bad_value(subject, frame, |_| true).filter(|_| finite::check().run(subject).is_ok())
    {
        return Err(broken_by_a_rare_seed(finite::NAME, fault));
    }
    let left_out =
        if SIZES.last() == Some(&envs) { "" } else { "; more would take too much, or are refused" };
    Ok(format!("up to {}{left_out}", counted(envs, "env")))
}

/// Says how `batch` does not repeat itself, if the seeds of `determinism` are too few to show that.
fn unrepeatable(subject: &Subject<'_>, brief: &Subject<'_>, batch: &Batch) -> Option<Finding> {
    determinism::check().run(subject).ok()?;
    let difference =
        difference_on_repeat(brief, &*brief.baseline(batch).ok()?, REPEATS_BEFORE_BLAME).ok()??;
    Some(broken_by_a_rare_seed(determinism::NAME, difference))
}

fn broken_by_a_rare_seed(check: &str, finding: Finding) -> Finding {
    finding.headed(format_args!("a rare seed breaks `{check}`")).caused_by(check)
}

/// Every env in another place, and its threads the other way round unless that changes even one env
/// alone, which is for `kernel.order` to say.
fn rearrange(subject: &Subject<'_>, want: &Baseline) -> Result<(), Finding> {
    let batch = want.snapshot.batch();
    let mut order = Vec::from_iter(0..batch.envs());
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(batch.seeds()[0]));
    let shuffled = batch.pick(order.iter().copied());
    let judge = |device: Device, situation| {
        let got = Trial::new(subject, &device, &shuffled)?.play()?;
        subject.expect_same(&got, want, order.iter().copied().enumerate(), situation)
    };
    let forwards = || judge(subject.devices.blocking()?, "shuffled, it differs");
    let Ok(backwards) = subject.devices.ordered(Order::Backwards) else { return forwards() };
    judge(backwards, "shuffled and with threads reversed, it differs").or_else(|finding| {
        for env in batch.spaced_envs() {
            let alone = subject.baseline(&batch.pick([env]))?;
            let reversed = Trial::new(
                subject,
                &subject.devices.ordered(Order::Backwards)?,
                alone.snapshot.batch(),
            )?
            .play()?;
            if !matches_baseline(&reversed, &alone) {
                return forwards();
            }
        }
        Err(finding)
    })
}

/// Bisects to the fewest envs that fail, given that `envs` do.
fn narrowed(
    subject: &Subject<'_>,
    envs: usize,
    finding: Finding,
    of_size: impl Fn(usize) -> Batch,
) -> Finding {
    let judge = |envs: usize| {
        let (whole, first) = (subject.baseline(&of_size(envs))?, subject.baseline(&of_size(1))?);
        subject.expect_same(&whole.snapshot, &first, [(0, 0)], "it differs from the env alone")?;
        let last = subject.baseline(&of_size(envs).pick([envs - 1]))?;
        subject.expect_same(
            &last.snapshot,
            &whole,
            [(0, envs - 1)],
            "the last env differs when alone",
        )?;
        rearrange(subject, &whole)
    };
    let (envs, finding) = narrow_failure(0, envs, finding, judge);
    let size = counted(envs, "env");
    if envs == 1 || !finding.is_failure() {
        return finding.when(format_args!("with {size}"));
    }
    // The last env is the one whose coming makes the batch fail, so it is the one to locate.
    let batch = of_size(envs);
    let last = subject.name_env(&batch, envs - 1);
    let finding = finding.when(format_args!("with {size}, the last being {last}"));
    finding.relocate(|at| at.in_env(subject.locate_env(&batch, envs - 1)))
}
