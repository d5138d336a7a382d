use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use scrutineer_host::Device;
use scrutineer_host::device::Order;

use super::determinism;
use super::output::finite;
use crate::check::{fail, skip};
use crate::probes::bisect::fewest_envs;
use crate::probes::compare::{REPEATS_BEFORE_BLAME, same_envs};
use crate::recipe::Baseline;
use crate::{Batch, Check, Finding, Outcome, Subject, Units, counted};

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
    subject.require_large_batches()?;
    let [batch, _] = subject.usable_batches()?;
    let of_size = |envs| {
        Batch::consecutive(batch.seeds()[0], envs)
            .with_samples(batch.samples()[0]..batch.samples()[0] + envs)
    };
    let brief = subject.brief(subject.unit().clone(), of_size(1)).on_all_cores();
    let bytes = brief.footprint(&of_size(2))?.saturating_sub(brief.footprint(&of_size(1))?);
    let (mut smaller, mut seconds_each) = (brief.baseline(&of_size(1))?, Duration::ZERO);
    let bytes = bytes.max(smaller.snapshot.byte_len());
    let explain = |envs, finding| match finding {
        Finding::Error(_) => unrepeatable(subject, &brief, &of_size(envs)).unwrap_or(finding),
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
    let rows = frame.valid_envs().flat_map(|env| frame.specified(env).map(move |row| (env, row)));
    if let Some(fault) =
        subject.first_unlawful(frame, rows).filter(|_| finite::check().run(subject).is_ok())
    {
        fail!("a rare seed breaks `output.finite`: {fault}");
    }
    let left_out =
        if SIZES.last() == Some(&envs) { "" } else { "; more would take too much, or are refused" };
    Ok(format!("up to {}{left_out}", counted(envs, "env")))
}

/// Says how `batch` does not repeat itself, if the seeds of `determinism` are too few to show that.
fn unrepeatable(subject: &Subject<'_>, brief: &Subject<'_>, batch: &Batch) -> Option<Finding> {
    determinism::check().run(subject).ok()?;
    let difference = brief.repeat(&*brief.baseline(batch).ok()?, REPEATS_BEFORE_BLAME).ok()??;
    Some(Finding::Fail(format!("a rare seed breaks `determinism`: {difference}")))
}

/// Every env in another place, and its threads the other way round unless that changes even one env
/// alone, which is for `kernel.order` to say.
fn rearrange(subject: &Subject<'_>, want: &Baseline) -> Result<(), Finding> {
    let batch = want.snapshot.batch();
    let mut order = Vec::from_iter(0..batch.envs());
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(batch.seeds()[0]));
    let shuffled = batch.pick(order.iter().copied());
    let judge = |device: Device, situation| {
        let got = subject.trial(&device, &shuffled)?.play()?;
        subject.expect_same(&got, want, order.iter().copied().enumerate(), situation)
    };
    let forwards = || judge(subject.blocking_device()?, "shuffled, it differs");
    let Ok(backwards) = subject.ordered(Order::Backwards) else { return forwards() };
    judge(backwards, "shuffled and with threads reversed, it differs").or_else(|finding| {
        for env in batch.spread() {
            let alone = subject.baseline(&batch.pick([env]))?;
            let reversed = subject
                .trial(&subject.ordered(Order::Backwards)?, alone.snapshot.batch())?
                .play()?;
            if !subject.matches(&reversed, &alone) {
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
    let last =
        |envs: usize| format!(", the last being {}", subject.name_env(&of_size(envs), envs - 1));
    let (envs, finding) = fewest_envs([0, envs], finding, judge);
    finding.when(format_args!(
        "with {}{}",
        counted(envs, "env"),
        if envs > 1 { last(envs) } else { String::new() }
    ))
}
