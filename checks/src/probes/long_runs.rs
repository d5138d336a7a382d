//! Takes the checks of a component beyond its usual steps.
//!
//! Every env takes part in the drive and in its one repeat. All other long runs have few envs, so
//! that their cost stays in proportion to that of the drive.

use std::cmp::Reverse;
use std::sync::Arc;

use super::batches::usable_batches;
use super::course::played;
use super::env::search::Search;
use super::episodes::Episodes;
use crate::registry::{Finding, Judgement, Pass, counted};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::cache::Cache;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::course::script::Script;
use crate::subject::effort::Effort;
use crate::subject::run::run_fresh;
use crate::subject::snapshot::Snapshot;

/// The steps of a long run of a component that is no environment.
pub const COMPONENT_STEPS: usize = 1_024;
/// The steps that a long run takes into the episode after an end.
const STEPS_AFTER_AN_END: usize = 16;
/// A long run has as many envs as take about so many steps together.
const ENV_STEPS: usize = 2_048;
const MIN_ENVS: usize = 2;

/// The cache of the subject's long variant, which all checks share.
#[derive(Default)]
struct LongCache(Cache);

/// The drive of an environment. It is an error that points to `env.episodes` if that failed.
pub(crate) fn finished_drive<'s>(subject: &'s Subject<'_>) -> Result<&'s Episodes, Finding> {
    Episodes::of(subject).map_err(blamed_on_episodes)
}

/// The search of an environment. It is an error that points to `env.episodes` if that failed.
pub(crate) fn finished_search<'s>(subject: &'s Subject<'_>) -> Result<&'s Search, Finding> {
    let search = Search::of(subject).map_err(blamed_on_episodes)?;
    search.accident().map_or(Ok(search), |accident| Err(blamed_on_episodes(accident.clone())))
}

fn blamed_on_episodes(finding: Finding) -> Finding {
    if !finding.is_failure() {
        return finding;
    }
    Finding::blocked_by("env.episodes", "it cannot be driven through its episodes")
}

/// Whether checks make long runs of the subject, which may be one of their own variants.
pub fn makes_long_runs(subject: &Subject<'_>) -> bool {
    let schedule = subject.schedule;
    if !subject.is_component() || schedule.is_driven_alike || schedule.undisturbed_steps.is_some() {
        return false;
    }
    match subject.effort {
        Effort::Brief | Effort::Soak => false,
        _ if subject.declaration().is_environment => true,
        Effort::Quick => false,
        // The user's number of steps is the length of every run.
        Effort::Full => schedule.max_steps.is_none(),
    }
}

/// For an environment, a number of steps that takes every env past the end of an episode. For any
/// other plugin, the usual steps.
pub(crate) fn steps_past_an_end(subject: &Subject<'_>) -> usize {
    let schedule = subject.schedule;
    let keeps_its_steps = subject.effort == Effort::Brief || schedule.is_driven_alike;
    if !subject.declaration().is_environment || keeps_its_steps {
        return schedule.steps;
    }
    // `env.episodes` reports a drive that fails, so the run is not green.
    let Ok(drive) = Episodes::of(subject) else { return schedule.steps };
    let first_ends = drive.valid_envs().map(|env| drive.first_episode(env));
    let last_end = first_ends.max().unwrap_or(0);
    (last_end + STEPS_AFTER_AN_END).min(drive.steps).max(schedule.steps)
}

/// A variant of a component whose runs are long before their first reset, unless it makes none.
///
/// An environment's envs are then past the ends of their first episodes, or at the end of the
/// drive. Some take the best plays of the search. The first env is the one whose episode is the
/// longest, and the last the shortest.
pub(crate) fn long_variant<'a>(subject: &Subject<'a>) -> Result<Option<Subject<'a>>, Finding> {
    if !makes_long_runs(subject) {
        return Ok(None);
    }
    let mut long = subject.twin();
    let (steps, batch) = if subject.declaration().is_environment {
        long_batch_of_environment(subject)?
    } else {
        // A user's drive may have inputs for only the usual steps.
        long.schedule.input_period = Some(subject.schedule.steps);
        let [batch, _] = usable_batches(subject)?;
        let envs: Vec<_> = subject.baseline(batch)?.snapshot.valid_envs().collect();
        (COMPONENT_STEPS, batch.pick(few_of(&envs, COMPONENT_STEPS)))
    };
    if batch.envs() == 0 {
        return Err(Finding::fell_short("no env of its drive is valid: try other seeds"));
    }
    let other = subject.batches()[1].pick((0..subject.envs()).cycle().take(batch.envs()));
    long.set_batches([batch, other]);
    long.schedule.set_undisturbed_steps(steps);
    long.cache = subject.cache.get_or_default::<LongCache>().0.clone();
    Ok(Some(long))
}

/// The steps and the envs of an environment's long variant.
fn long_batch_of_environment(subject: &Subject<'_>) -> Result<(usize, Batch), Finding> {
    let drive = finished_drive(subject)?;
    let steps = steps_past_an_end(subject);
    let mut envs: Vec<_> = drive.valid_envs().collect();
    envs.sort_by_key(|&env| Reverse(drive.first_episode(env)));
    let of_drive = subject.batches()[0].pick(few_of(&envs, steps));
    if envs.is_empty() {
        return Ok((steps, of_drive));
    }
    let search = finished_search(subject)?;
    let batch = of_drive.then(&Batch::of_replays(&search.highlights));
    let mut envs: Vec<_> = (0..batch.envs()).collect();
    envs.sort_by_key(|&env| Reverse(drive.first_episode_in(&batch, env)));
    let longest = drive.first_episode_in(&batch, envs[0]);
    let past_the_longest = (longest + STEPS_AFTER_AN_END).min(drive.steps.max(longest));
    Ok((steps.max(past_the_longest), batch.pick(envs)))
}

/// As many of `envs` as a run of `steps` has, evenly spaced from the first to the last. A single
/// env is taken twice.
fn few_of(envs: &[usize], steps: usize) -> Vec<usize> {
    let Some(last) = envs.len().checked_sub(1) else { return Vec::new() };
    let count = (ENV_STEPS / steps).min(envs.len()).max(MIN_ENVS);
    (0..count).map(|index| envs[index * last / (count - 1)]).collect()
}

/// Runs `check` on the subject. For an environment it then runs it on the [`long_variant`] too, and
/// adds to the note how far that got.
pub(crate) fn past_an_end(
    subject: &Subject<'_>,
    check: &dyn Fn(&Subject<'_>) -> Judgement,
) -> Judgement {
    let pass = check(subject)?;
    if !subject.declaration().is_environment {
        return Ok(pass);
    }
    let Some(long) = long_variant(subject)? else { return Ok(pass) };
    check(&long)?;
    note_long_run(subject, pass, long.envs(), long.schedule.steps)
}

/// Adds to a pass that so many envs were also followed for so many steps.
pub(crate) fn note_long_run(
    subject: &Subject<'_>,
    mut pass: Pass,
    envs: usize,
    steps: usize,
) -> Judgement {
    pass.note += &format!("; {} over {}", counted(envs, "env"), counted(steps, "step"));
    if subject.declaration().is_environment {
        let has_ended = finished_drive(subject)?.ended() > 0;
        pass.note += if has_ended { ", past an end" } else { ", with no end" };
    }
    Ok(pass.with_count("long_run_envs", envs).with_count("long_run_steps", steps))
}

/// The longest run of a component with no reset, and one repeat of it in another batch.
pub(crate) struct LongPair {
    pub(crate) baseline: Arc<Baseline>,
    /// Its envs are in the opposite order, and one more follows them.
    pub(crate) reordered: Snapshot,
    pub(crate) steps: usize,
}

impl LongPair {
    /// The pair that all checks of a subject share, and the variant that it is a run of.
    pub(crate) fn of<'s, 'a>(
        subject: &'s Subject<'a>,
    ) -> Result<Option<(&'s Self, Subject<'a>)>, Finding> {
        let Some(long) = long_variant(subject)? else { return Ok(None) };
        let pair = subject.cache.get_or_compute(|| Self::run(subject, &long))?;
        Ok(Some((pair, long)))
    }

    fn run(subject: &Subject<'_>, long: &Subject<'_>) -> Result<Self, Finding> {
        let (steps, baseline) = if subject.declaration().is_environment {
            let drive = finished_drive(subject)?;
            (drive.steps, Arc::clone(&drive.baseline))
        } else {
            let script = Script::start().steps(0..COMPONENT_STEPS);
            (COMPONENT_STEPS, played(long, &long.batches()[0], script)?)
        };
        let one_more: Batch = subject.batches()[1].pick([0]);
        let batch = baseline.config.batch.reversed().then(&one_more);
        let reordered = run_fresh(long, &RunConfig { batch, ..baseline.config.clone() })?;
        Ok(Self { baseline, reordered, steps })
    }

    pub(crate) fn envs(&self) -> usize {
        self.baseline.config.batch.envs()
    }

    /// Each env of the repeat, with the env of the baseline that has its seed.
    pub(crate) fn env_pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        (0..self.envs()).rev().enumerate()
    }
}
