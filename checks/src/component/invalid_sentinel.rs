use scrutineer_host::{ChannelLayout, OnInvalid};
use scrutineer_sdk::Element;

use super::is_component;
use crate::check::{fail, skip};
use crate::probes::compare::{REPEATS_BEFORE_BLAME, same_envs};
use crate::probes::course::Twist;
use crate::recipe::Recipe;
use crate::{Check, Outcome, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("invalid.sentinel", run)
        .only_for(is_component)
        .rule(
            "An env that the producer rejected gives the same result whether its data was kept or \
             poisoned.",
        )
        .method(
            "Rejects half of the envs, once keeping their data and once poisoning it as the \
             commit does, and compares the component's own fields at each step.",
        )
        .cure(
            "Declare the validity flag and read it first. For a rejected env write fixed values, \
             and leave its data alone.",
        )
        .skipped(
            "When it reads no source or owns no field, or the producer has no `bool` for \
             validity.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    subject.require_source()?;
    if !subject.rig.recording.layouts().any(|it| it.is_validity && it.element == bool::TYPE) {
        skip!("its producer rejects no env");
    }
    let [batch, _] = subject.usable_batches()?;
    let player = subject.player(batch)?;
    let result = player.result()?;
    let is_owned =
        |layout: &ChannelLayout| result.get(&layout.name).is_ok_and(|(_, it)| it.is_writable());
    if !result.iter().any(|(layout, _)| is_owned(layout)) {
        skip!("all its fields are aliases");
    }
    let recipe = |on_invalid| Recipe { twist: Twist::HalfInvalid(on_invalid), ..batch.into() };
    let poisoned = subject
        .baseline(recipe(OnInvalid::Poison))
        .map_err(|finding| finding.when("with rejected envs poisoned"))?;
    let kept = subject.run(&recipe(OnInvalid::Keep))?.only(&is_owned);
    if let Some(difference) =
        subject.difference(&kept, &poisoned.snapshot.only(&is_owned), same_envs(&kept))?
    {
        subject.require_repeatable(&poisoned, REPEATS_BEFORE_BLAME)?;
        fail!("a rejected env that keeps its data differs from a poisoned one: {difference}");
    }
    Ok(counted(batch.envs() - kept.valid_envs().count(), "rejected env"))
}
