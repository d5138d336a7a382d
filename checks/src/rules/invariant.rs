//! A rule of the user's own, held over many seeds.

use std::panic::{self, AssertUnwindSafe};

use scrutineer_sdk::Kind;
use scrutineer_sdk::abi::panic_message;

use crate::probes::compare::{REPEATS_BEFORE_BLAME, require_repeatable};
use crate::probes::episodes::past_an_end;
use crate::registry::{Check, Finding, Outcome, counted};
use crate::rules::{Units, follows_its_seed};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::sample::Sample;
use crate::subject::snapshot::Snapshot;

/// For a generator, and for an environment.
const SEEDS: [usize; 2] = [1_024, 64];
const LARGEST_BATCH: usize = 64;

type Holds = dyn Fn(&Sample<'_>) -> Result<bool, Finding> + Send + Sync;

impl Check<Units> {
    /// A check that `holds` is true of every valid env: for 1,024 seeds of a generator, at each
    /// step of 64 seeds of an environment, and in both batches of anything else or of a quick run.
    /// A panic, as of an `assert!`, is a failure with its message.
    pub fn invariant(
        name: impl Into<String>,
        holds: impl Fn(&Sample<'_>) -> Result<bool, Finding> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, move |subject: &Subject<'_>| past_an_end(subject, 0, |it| run(it, &holds)))
    }
}

fn run(subject: &Subject<'_>, holds: &Holds) -> Outcome {
    let (plugin, first) = (subject.declaration(), subject.batches()[0].seeds()[0]);
    let batches = if subject.effort == Effort::Soak {
        subject.batches()[..1].to_vec()
    } else if follows_its_seed(plugin) && subject.effort != Effort::Quick {
        let all = Batch::consecutive(first, SEEDS[usize::from(plugin.kind != Kind::Generator)]);
        Vec::from_iter(
            (0..all.envs())
                .step_by(LARGEST_BATCH)
                .map(|start| all.pick(start..start + LARGEST_BATCH)),
        )
    } else {
        subject.batches().to_vec()
    };
    let judge_env = |snapshot: &Snapshot, env| {
        snapshot
            .frames()
            .filter(|it| it.is_valid(env))
            .try_for_each(|it| judge(subject, it.sample(env), holds))
    };
    let (mut valid, spread) = (0, subject.fresh().on_all_cores());
    for batch in &batches {
        let snapshot = &if batch.envs() == LARGEST_BATCH && subject.effort != Effort::Soak {
            &spread
        } else {
            subject
        }
        .baseline(batch)?
        .snapshot;
        valid += snapshot.valid_envs().count();
        for env in 0..batch.envs() {
            let Err(finding) = judge_env(snapshot, env) else { continue };
            let alone = subject.baseline(&batch.pick([env]))?;
            require_repeatable(subject, &alone, REPEATS_BEFORE_BLAME)?;
            return judge_env(&alone.snapshot, 0).and(Err(finding));
        }
    }
    if valid == 0 {
        skip!("no env is valid");
    }
    Ok(format!(
        "holds for {}{}",
        counted(valid, "valid env"),
        if subject.effort == Effort::Quick { " of a quick run" } else { "" }
    ))
}

fn judge(subject: &Subject<'_>, sample: Sample<'_>, holds: &Holds) -> Result<(), Finding> {
    let cause = match panic::catch_unwind(AssertUnwindSafe(|| holds(&sample))) {
        Ok(Ok(true)) => return Ok(()),
        Ok(Ok(false)) => Finding::Fail(String::new()),
        Ok(Err(cause)) if cause.broke_rule() => cause.reword(|cause| format!(": {cause}")),
        Ok(Err(other)) => return Err(other),
        Err(panic) => Finding::Fail(format!(": {}", panic_message(&*panic))),
    };
    let batch = sample.frame.batch();
    let found = format!("the invariant does not hold in {}", subject.name_env(batch, sample.env));
    let finding = cause.relocate(|at| at.in_env(subject.locate_env(batch, sample.env)));
    let Some(moment) = sample.frame.moment() else {
        return Err(finding.reword(|cause| format!("{found}{cause}")));
    };
    let history = moment.history();
    Err(history.add_to(finding.reword(|cause| format!("{found} {}{cause}", history.when()))))
}
