//! The check `source.view`: a component only reads its source, and only its own envs of it.

use scrutineer_host::device::Poison;

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::course::require_source;
use crate::probes::difference::first_difference;
use crate::probes::locate::read_by;
use crate::registry::{Check, Finding, Judgement, Pass};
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
    Check::with_evidence("source.view", run)
        .only_for(is_component)
        .rule("A component never writes its source, and reads nothing outside its own envs of it.")
        .method(
            "Attaches it to the middle of a poisoned batch with an extra env at each end. The \
             steps must equal those on a batch of its own, and no byte of the source or around it \
             may change.",
        )
        .reach("Every step on a view, before a regeneration and after one.")
        .cure(
            "Write only to outputs and scratch, and index only within the env's own row: look for \
             a bound that is one off.",
        )
        .skipped("When it reads no source.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_source(subject)?;
    let [batch, _] = usable_batches(subject)?;
    let envs = batch.envs();
    let in_view = RunConfig { source: SourceVariant::InView, ..batch.into() };

    // A regeneration rewrites the source, so it is looked at before one and after.
    let [before, after] = subject.schedule.halves();
    let mut player = Player::blocking(subject, in_view.clone())?;
    player.play(&Script::start().unseen(before))?;
    expect_source_unwritten(subject, &player, batch)?;
    player.play(&Script::default().then(Move::Regenerate(vec![true; envs])).unseen(after))?;
    expect_source_unwritten(subject, &player, batch)?;

    let got = run_fresh(subject, &in_view)?;
    let want = subject.baseline(batch)?;
    subject.expect_same(&got, &want, same_envs(&got), "on a view, it differs")?;
    let note = format!("read only its {envs} of {} envs", envs + 2);
    Ok(Pass::new(note).with_count("envs", envs))
}

/// Fails if the player's component has written to its source, or to the env at either end of it.
fn expect_source_unwritten(
    subject: &Subject<'_>,
    player: &Player<'_>,
    batch: &Batch,
) -> Result<(), Finding> {
    let extra_env = batch.pick([0]);
    let larger_batch = extra_env.clone().then(batch).then(&extra_env);
    let larger = Snapshot::of(player.produced(), &player.stream, &larger_batch)?;
    let produced = Snapshot::of(player.course.producer().staging(), &player.stream, batch)?;
    let write =
        write_in_view(subject, &larger, &produced).or_else(|| write_beside_view(subject, &larger));
    match write {
        Some(failure) => Err(player.history().add_to(failure)),
        None => Ok(()),
    }
}

/// A failure that says where the middle envs of `larger` are not what was `produced`, if anywhere.
fn write_in_view(subject: &Subject<'_>, larger: &Snapshot, produced: &Snapshot) -> Option<Finding> {
    let batch = produced.batch();
    for env in 0..batch.envs() {
        if let Some(change) = first_difference(larger.rows(env + 1), produced.rows(env)) {
            let name = subject.name_env(batch, env);
            let readers = read_by(subject, change.layout);
            let message = format!("it wrote to its source: in {name}, {change}{readers}");
            let at = readers.location().in_env(subject.locate_env(batch, env));
            return Some(Finding::Fail(message).at(at.at_element(change.fault.element)));
        }
    }
    None
}

/// A failure that says where the first or the last env of `larger` has lost its poison, if it has.
fn write_beside_view(subject: &Subject<'_>, larger: &Snapshot) -> Option<Finding> {
    let last_env = larger.batch().envs() - 1;
    for (env, side) in [(0, "before"), (last_env, "after")] {
        for row in larger.rows(env) {
            let marker = Poison::Second.value(row.layout.element);
            let Some(element) = row.first_other(0, &marker) else { continue };
            let place = row.place(element);
            let readers = read_by(subject, row.layout);
            let message = format!("it wrote to {place} of the env {side} its source{readers}");
            let at = readers.location().at_element(row.index(element));
            return Some(Finding::Fail(message).at(at));
        }
    }
    None
}
