use scrutineer_host::device::Poison;

use super::is_component;
use crate::check::fail;
use crate::probes::compare::{first_difference, same_envs};
use crate::probes::course::{Move, Player, Script, Twist};
use crate::recipe::Recipe;
use crate::{Batch, Check, Finding, Outcome, Snapshot, Subject, Units};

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
    subject.require_source()?;
    let ([batch, _], envs) = (subject.usable_batches()?, subject.envs());
    let recipe = Recipe { twist: Twist::InView, ..batch.into() };
    let (mut player, [before, after]) = (subject.player(recipe.clone())?, subject.halves());
    // A regeneration rewrites the source, so it is looked at before one and after.
    let regenerated = Script::default().then(Move::Regenerate(vec![true; envs])).unseen(after);
    for script in [Script::start().unseen(before), regenerated] {
        player.play(&script)?;
        require_unwritten(subject, &player, batch)?;
    }
    let got = subject.run(&recipe)?;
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
        if let Some((layout, change)) = first_difference(found.rows(env + 1), committed.rows(env)) {
            let (env, users) = (subject.name_env(batch, env), subject.used_by(layout));
            fail!("it wrote to its source: in {env}, {change}{users}. {}", player.calls());
        }
    }
    for (env, side) in [(0, "before"), (envs + 1, "after")] {
        for row in found.rows(env) {
            if let Some(element) = row.first_other(0, &Poison::Second.value(row.layout.element)) {
                let (place, users) = (row.place(element), subject.used_by(row.layout));
                fail!(
                    "it wrote to {place} of the env {side} its source{users}. {}",
                    player.calls()
                );
            }
        }
    }
    Ok(())
}
