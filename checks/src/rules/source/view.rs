use scrutineer_host::device::Poison;

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::course::require_source;
use crate::probes::difference::first_difference;
use crate::probes::locate::read_by;
use crate::registry::{Check, Finding, Outcome};
use crate::rules::{Units, is_component};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::course::source::SourceVariant;
use crate::subject::run::run_fresh;
use crate::subject::snapshot::Snapshot;

pub(crate) fn check() -> Check<Units> {
    Check::new("source.view", run)
        .only_for(is_component)
        .rule("A component never writes its source, and reads nothing outside its own envs of it.")
        .method(
            "Attaches it to the middle of a poisoned batch with an extra env at each end. The \
             steps must equal those on a batch of its own, and no byte of the source or around it \
             may change.",
        )
        .cure(
            "Write only to outputs and scratch, and index only within the env's own row: look for \
             a bound that is one off.",
        )
        .skipped("When it reads no source.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    require_source(subject)?;
    let ([batch, _], envs) = (usable_batches(subject)?, subject.envs());
    let config = RunConfig { source: SourceVariant::InView, ..batch.into() };
    let (mut player, [before, after]) =
        (Player::blocking(subject, config.clone())?, subject.schedule.halves());
    // A regeneration rewrites the source, so it is looked at before one and after.
    let regenerated = Script::default().then(Move::Regenerate(vec![true; envs])).unseen(after);
    for script in [Script::start().unseen(before), regenerated] {
        player.play(&script)?;
        require_unwritten(subject, &player, batch)?;
    }
    let got = run_fresh(subject, &config)?;
    subject.expect_same(
        &got,
        &*subject.baseline(batch)?,
        same_envs(&got),
        "on a view, it differs",
    )?;
    Ok(format!("read only its {envs} of {} envs", envs + 2))
}

fn require_unwritten(
    subject: &Subject<'_>,
    player: &Player<'_>,
    batch: &Batch,
) -> Result<(), Finding> {
    let (stream, envs) = (&player.stream, batch.envs());
    let larger = batch.pick([0].into_iter().chain(0..envs).chain([0]));
    let found = Snapshot::of(player.produced(), stream, &larger)?;
    let committed = Snapshot::of(player.course.producer().staging(), stream, batch)?;
    for env in 0..envs {
        if let Some(change) = first_difference(found.rows(env + 1), committed.rows(env)) {
            let users = read_by(subject, change.layout);
            let at = users.location().in_env(subject.locate_env(batch, env));
            let env = subject.name_env(batch, env);
            let finding =
                Finding::Fail(format!("it wrote to its source: in {env}, {change}{users}"));
            return Err(player.history().add_to(finding.at(at.at_element(change.fault.element))));
        }
    }
    for (env, side) in [(0, "before"), (envs + 1, "after")] {
        for row in found.rows(env) {
            if let Some(element) = row.first_other(0, &Poison::Second.value(row.layout.element)) {
                let place = row.place(element);
                let users = read_by(subject, row.layout);
                let at = users.location().at_element(row.index(element));
                let message = format!("it wrote to {place} of the env {side} its source{users}");
                return Err(player.history().add_to(Finding::Fail(message).at(at)));
            }
        }
    }
    Ok(())
}
