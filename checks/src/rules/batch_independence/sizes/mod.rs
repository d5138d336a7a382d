//! Checks that an env's output is the same in much larger batches.

mod ladder;
mod places;
mod screen;
mod seeds;

use crate::probes::batches::{MAX_BATCH_BYTES, usable_batches};
use crate::probes::footprint::Footprint;
use crate::registry::{Check, Judgement, Pass, counted};
use crate::rules::Units;
use crate::subject::Subject;
use seeds::SEEDS;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("batch_independence.sizes", run)
        .by_results_of(|plugin| plugin.capture == scrutineer_sdk::CaptureClass::Host)
        .rule("An env's bytes are the same in a batch of any size.")
        .method(
            "Runs 1, 33 and 1,025 envs, each batch starting with the one before. The largest is \
             also shuffled, over poison, with its threads reversed on the CPU. So many seeds also \
             show rare breaches of `determinism`, `memory.uninitialized` and the checks of \
             outputs. Then it puts valid envs into batches of 32, 256, 257, 1,024, 4,096 and \
             131,136 envs, and into each batch of up to 262,144 in which a buffer passes 2^31 or \
             2^32 bytes or elements. There the CPU runs only those envs, if each does its own \
             work. A failure is narrowed to the fewest envs.",
        )
        .reach(
            "All 1,025 seeds, in parts if they take over 64 MiB. Every size that the plugin does \
             not refuse, and whose buffers fit in 128 GiB. If all envs must run, as on a GPU, \
             the sizes end at 4,096 or at 512 MiB. An environment with a heap for each env ends at \
             4,096 or at 64 MiB.",
        )
        .cure(
            "Look for a fixed table or a narrow index of envs, an offset in 32 bits, a launch \
             that suits only some sizes, or a rare seed that writes past its row. To decline a \
             size, return `Error::refuse`.",
        )
        .cure_in_c(
            "Look for a fixed table or a narrow index of envs, an offset in an `int`, a launch \
             that suits only some sizes, or a rare seed that writes past its row. To decline a \
             size, return `SCR_REFUSED`.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    subject.effort.require_large_batches()?;
    let [batch, _] = usable_batches(subject)?;
    let usual = subject.baseline(batch)?;
    let brief = subject.brief(subject.unit().clone(), batch.pick([0])).on_all_cores();

    let per_env = Footprint::per_env(&brief)?;
    let alone = brief.baseline(&brief.batches()[0])?;
    let result_bytes = alone.snapshot.run_byte_len().max(usual.snapshot.byte_len() / batch.envs());
    // Two results are held while they are compared.
    let envs_that_fit = MAX_BATCH_BYTES / (per_env.total() + 2 * result_bytes).max(1);

    let seen = seeds::run_all(subject, &brief, envs_that_fit)?;
    let mut valid = seen.valid_envs;
    if valid.envs() < places::MAX_PLACES {
        // A low yield leaves few among consecutive seeds, and the search has found more.
        let is_new = |&env: &usize| !valid.seeds().contains(&batch.seeds()[env]);
        let more = batch.pick(usual.snapshot.valid_envs().filter(is_new));
        valid = valid.then(&more);
    }
    // The plugin is known to take a batch of either size.
    let most_known = seen.largest_part.max(subject.envs()).min(places::MAX_PLACES);
    let known = valid.envs().min(most_known);
    let reached = ladder::climb(&brief, valid.pick(0..known), per_env)?;

    let envs = reached.envs.max(seen.largest_part);
    let mut note = format!("{}; up to {}", counted(SEEDS, "seed"), counted(envs, "env"));
    if let Some(end) = reached.end {
        note += &format!(", as {end}");
    }
    Ok(Pass::new(note)
        .with_count("seeds", SEEDS)
        .with_count("envs", envs)
        .with_count("offsets", reached.offsets))
}
