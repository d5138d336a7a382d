//! Checks that the same seeds give the same bytes.

pub(super) mod process;
pub(super) mod sources;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{difference_on_repeat, find_difference};
use crate::probes::long_runs::{LongPair, note_long_run};
use crate::registry::{Check, Judgement, Pass, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::effort::Effort;

/// The order of a small hash map is often the same twice by chance.
const REPEATS: usize = 3;

const DIFFER: &str = "two instances with the same seeds differ";

/// The name of the check `determinism`.
pub const NAME: &str = "determinism";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .in_soak(SoakRole::Compared)
        .in_sweep(SweepRole::Values)
        .by_results()
        .rule("Instances with the same seeds, parameters and inputs give the same bytes.")
        .method(
            "Runs each of the two batches with four fresh instances. A component is compared at \
             every step. Its longest run is also repeated once, in another batch, and again in the \
             same batch if that differs. The best plays of an environment's search are repeated too.",
        )
        .reach(
            "A valid env. For an environment, every step of the drive of `env.episodes`. For any \
             other component, 1,024 steps.",
        )
        .cure(
            "Draw every random number from the env's seed: not from a global generator, a clock, \
             an address or the order of a `HashMap`.",
        )
        .cure_in_c(
            "Draw every random number from the env's seed: not from `rand`, a `static`, a clock \
             or an address.",
        )
        .cure_in_python(
            "Draw every random number from `self.np_random`, or from \
             `np.random.default_rng(seed)`: not from `random`, `np.random` or a clock. Keep no \
             state in a class attribute or a default argument.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let batches = usable_batches(subject)?;
    let batches = &batches[..subject.effort.variety()];
    let repeats = if subject.effort == Effort::Brief { 1 } else { REPEATS };
    for batch in batches {
        let baseline = subject.baseline(batch)?;
        if let Some(difference) = difference_on_repeat(subject, &baseline, repeats)? {
            return Err(difference.headed(DIFFER));
        }
    }

    let instances = repeats + 1;
    let envs = batches.len() * subject.envs();
    let note = format!("{} agree on {}", counted(instances, "instance"), counted(envs, "env"));
    let pass = Pass::new(note).with_count("instances", instances).with_count("envs", envs);
    judge_long_run(subject, pass)
}

fn judge_long_run(subject: &Subject<'_>, pass: Pass) -> Judgement {
    let Some((pair, long)) = LongPair::of(subject)? else { return Ok(pass) };
    let want = &pair.baseline;
    // If only the other batch differs, that is for `batch_independence` to report.
    if find_difference(&long, &pair.reordered, &want.snapshot, pair.env_pairs())?.is_some()
        && let Some(difference) = difference_on_repeat(&long, want, REPEATS)?
    {
        return Err(difference.headed(DIFFER));
    }
    let played = &long.batches()[0];
    if played.has_plays()
        && let Some(difference) = difference_on_repeat(&long, &*long.baseline(played)?, 1)?
    {
        return Err(difference.headed(DIFFER));
    }
    note_long_run(subject, pass, pair.envs(), pair.steps)
}
