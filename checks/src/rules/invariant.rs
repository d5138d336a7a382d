//! A rule of the user's own, held over many seeds.

use std::panic::{self, AssertUnwindSafe};

use scrutineer_sdk::Kind;
use scrutineer_sdk::abi::panic_message;

use crate::probes::batches::no_valid_env;
use crate::probes::compare::{REPEATS_BEFORE_BLAME, require_repeatable};
use crate::probes::digests::with_digests;
use crate::probes::env::search::Search;
use crate::probes::long_runs::{finished_search, makes_long_runs, steps_past_an_end};
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::{Units, follows_its_seed};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::history::Moment;
use crate::subject::course::player::Player;
use crate::subject::course::recorder::Recorder;
use crate::subject::effort::Effort;
use crate::subject::sample::Sample;
use crate::subject::snapshot::Snapshot;

const GENERATOR_SEEDS: usize = 1_024;
const ENVIRONMENT_SEEDS: usize = 64;
/// The size of the batches in which those seeds are run.
const BATCH_ENVS: usize = 64;

type Holds = dyn Fn(&Sample<'_>) -> Result<bool, Finding> + Send + Sync;

impl Check<Units> {
    /// A check that `holds` is true of every valid env: for 1,024 seeds of a generator, at each
    /// step of 64 seeds of an environment and of its search, and in both batches of anything else
    /// or of a quick run.
    /// A panic, as of an `assert!`, is a failure with its message.
    pub fn invariant(
        name: impl Into<String>,
        holds: impl Fn(&Sample<'_>) -> Result<bool, Finding> + Send + Sync + 'static,
    ) -> Self {
        Self::with_evidence(name, move |subject: &Subject<'_>| {
            if subject.declaration().is_environment && makes_long_runs(subject) {
                return run_with_search(subject, &holds);
            }
            run(&with_whole_episodes(subject), &holds)
        })
    }
}

/// The subject, which for an environment gets past the ends of its episodes before any reset.
fn with_whole_episodes<'a>(subject: &Subject<'a>) -> Subject<'a> {
    let mut variant = with_digests(subject);
    if subject.declaration().is_environment && subject.schedule.undisturbed_steps.is_none() {
        variant.schedule.set_undisturbed_steps(steps_past_an_end(subject));
        variant.forget_runs();
    }
    variant
}

/// The search comes first, since its failures have actions that repeat them.
fn run_with_search(subject: &Subject<'_>, holds: &Holds) -> Judgement {
    finished_search(subject)?;
    let steps = Search::hold_to(subject, &|sample| judge_sample(subject, sample, holds))?;
    let mut pass = run(&with_whole_episodes(subject), holds)?;
    pass.note += &format!(", and in a search of {}", counted(steps, "step"));
    Ok(pass.with_count("search_steps", steps))
}

fn run(subject: &Subject<'_>, holds: &Holds) -> Judgement {
    let on_all_cores = subject.fresh().on_all_cores();
    let mut valid = 0;
    for batch in batches(subject) {
        let is_large = batch.envs() == BATCH_ENVS && subject.effort != Effort::Soak;
        let judged = judge_batch(if is_large { &on_all_cores } else { subject }, &batch, holds);
        let finding = match judged {
            Ok(valid_envs) => {
                valid += valid_envs;
                continue;
            }
            Err(finding) => finding,
        };
        let Some(env) = finding.at.env.filter(|_| finding.broke_rule()) else {
            return Err(finding);
        };
        // A failure of the env alone is the simpler one to repeat, so it comes first.
        let alone = batch.pick([env]);
        require_repeatable(subject, &*subject.baseline(&alone)?, REPEATS_BEFORE_BLAME)?;
        judge_batch(subject, &alone, holds)?;
        return Err(finding);
    }
    if valid == 0 {
        return Err(no_valid_env(subject));
    }
    let mut note = format!("holds for {}", counted(valid, "valid env"));
    if subject.effort == Effort::Quick {
        note += " of a quick run";
    }
    Ok(Pass::new(note).with_count("envs", valid))
}

/// The batches in which an invariant must hold.
fn batches(subject: &Subject<'_>) -> Vec<Batch> {
    let plugin = subject.declaration();
    let first = &subject.batches()[0];
    if subject.effort == Effort::Soak {
        return vec![first.clone()];
    }
    if subject.effort == Effort::Quick || !follows_its_seed(plugin) {
        return subject.batches().to_vec();
    }
    let seeds = if plugin.kind == Kind::Generator { GENERATOR_SEEDS } else { ENVIRONMENT_SEEDS };
    let all = Batch::consecutive(first.seeds()[0], seeds);
    let parts = (0..seeds).step_by(BATCH_ENVS).map(|start| all.pick(start..start + BATCH_ENVS));
    // At a low yield, consecutive seeds may give few valid envs.
    parts.chain(subject.searched_batches().into_iter().flatten().cloned()).collect()
}

/// Judges each valid env in each frame, and gives the number of valid envs. A component's frames
/// are judged as they are read, so that they need not be kept.
fn judge_batch(subject: &Subject<'_>, batch: &Batch, holds: &Holds) -> Result<usize, Finding> {
    let judge_frame = |frame: &Snapshot| {
        frame.valid_envs().try_for_each(|env| judge_sample(subject, frame.sample(env), holds))
    };
    if !subject.is_component() {
        let baseline = subject.baseline(batch)?;
        judge_frame(&baseline.snapshot)?;
        return Ok(baseline.snapshot.valid_envs().count());
    }
    let mut player = Player::blocking(subject, batch)?;
    let mut recorder = Recorder::new(subject.schedule.retention);
    player.play_into(&player.usual_script(), &mut recorder, judge_frame)?;
    Ok(recorder.finish(batch).valid_envs().count())
}

fn judge_sample(subject: &Subject<'_>, sample: Sample<'_>, holds: &Holds) -> Result<(), Finding> {
    let cause = match panic::catch_unwind(AssertUnwindSafe(|| holds(&sample))) {
        Ok(Ok(true)) => return Ok(()),
        Ok(Ok(false)) => None,
        Ok(Err(finding)) if finding.broke_rule() => Some(finding),
        Ok(Err(finding)) => return Err(finding),
        Err(payload) => Some(Finding::Fail(panic_message(&*payload).to_string())),
    };
    Err(does_not_hold(subject, sample, cause))
}

/// The failure of an invariant in `sample`, with any `cause` that the invariant gave.
fn does_not_hold(subject: &Subject<'_>, sample: Sample<'_>, cause: Option<Finding>) -> Finding {
    let Sample { frame, env } = sample;
    let history = frame.moment().map(Moment::history);
    let mut heading =
        format!("the invariant does not hold in {}", subject.name_env(frame.batch(), env));
    if let Some(history) = history {
        heading += &format!(" {}", history.when());
    }
    let finding = match cause {
        Some(cause) => cause.headed(heading),
        None => Finding::Fail(heading),
    };
    let finding = finding.relocate(|at| at.in_env(subject.locate_env(frame.batch(), env)));
    match history {
        Some(history) => history.add_to(finding),
        None => finding,
    }
}
