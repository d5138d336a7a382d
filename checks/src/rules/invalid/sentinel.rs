use scrutineer_host::{ChannelLayout, OnInvalid};
use scrutineer_sdk::Element;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{
    REPEATS_BEFORE_BLAME, find_difference, require_repeatable, same_envs,
};
use crate::probes::course::require_source;
use crate::registry::{Check, Outcome, counted};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::course::player::Player;
use crate::subject::course::source::SourceVariant;
use crate::subject::run::{baseline_of, run_fresh};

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
    require_source(subject)?;
    if !subject
        .upstream
        .fixture
        .recording
        .layouts()
        .any(|it| it.is_validity && it.element == bool::TYPE)
    {
        skip!("its producer rejects no env");
    }
    let [batch, _] = usable_batches(subject)?;
    let player = Player::blocking(subject, batch)?;
    let result = player.result()?;
    let is_owned =
        |layout: &ChannelLayout| result.get(&layout.name).is_ok_and(|(_, it)| it.is_writable());
    if !result.iter().any(|(layout, _)| is_owned(layout)) {
        skip!("all its fields are aliases");
    }
    let config =
        |on_invalid| RunConfig { source: SourceVariant::HalfInvalid(on_invalid), ..batch.into() };
    let poisoned = baseline_of(subject, config(OnInvalid::Poison))
        .map_err(|finding| finding.when("with rejected envs poisoned"))?;
    let kept = run_fresh(subject, &config(OnInvalid::Keep))?.with_channels(&is_owned);
    if let Some(difference) = find_difference(
        subject,
        &kept,
        &poisoned.snapshot.with_channels(&is_owned),
        same_envs(&kept),
    )? {
        require_repeatable(subject, &poisoned, REPEATS_BEFORE_BLAME)?;
        return Err(
            difference.headed("a rejected env that keeps its data differs from a poisoned one")
        );
    }
    Ok(counted(batch.envs() - kept.valid_envs().count(), "rejected env"))
}
