//! Checks that a component does not read the data of an env that was rejected.

use scrutineer_host::{ChannelLayout, OnInvalid};
use scrutineer_sdk::Element;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{
    REPEATS_BEFORE_BLAME, find_difference, require_repeatable, same_envs,
};
use crate::probes::course::require_source;
use crate::probes::fields::owned_fields;
use crate::registry::{Check, Judgement, Pass, counted};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::course::player::Player;
use crate::subject::course::source::SourceVariant;
use crate::subject::run::{baseline_of, run_fresh};

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("invalid.sentinel", run)
        .only_for(is_component)
        .rule(
            "An env that the producer rejected gives the same result whether its data was kept or \
             poisoned.",
        )
        .method(
            "Rejects half of the envs, once keeping their data and once poisoning it as the \
             commit does, and compares the component's own fields at each step.",
        )
        .reach("Every step, with rejected envs among the batch.")
        .cure(
            "Declare the validity flag and read it first. For a rejected env write fixed values, \
             and leave its data alone.",
        )
        .skipped(
            "When it reads no source or owns no field, or the producer has no `bool` for \
             validity.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_source(subject)?;
    if !subject.upstream.fixture.recording.layouts().any(is_validity_flag) {
        skip!("its producer rejects no env");
    }
    let [batch, _] = usable_batches(subject)?;
    let owned = owned_fields(&Player::blocking(subject, batch)?)?;
    if owned.is_empty() {
        skip!("all its fields are aliases");
    }

    let poisoned = baseline_of(subject, half_rejected(batch, OnInvalid::Poison))
        .map_err(|finding| finding.when("with rejected envs poisoned"))?;
    let kept = run_fresh(subject, &half_rejected(batch, OnInvalid::Keep))?;

    let is_owned = |layout: &ChannelLayout| owned.contains(&layout.name);
    let got = kept.with_channels(&is_owned);
    let want = poisoned.snapshot.with_channels(&is_owned);
    if let Some(difference) = find_difference(subject, &got, &want, same_envs(&got))? {
        require_repeatable(subject, &poisoned, REPEATS_BEFORE_BLAME)?;
        let heading = "a rejected env that keeps its data differs from a poisoned one";
        return Err(difference.headed(heading));
    }
    let rejected = batch.envs() - got.valid_envs().count();
    Ok(Pass::new(counted(rejected, "rejected env")).with_count("envs", rejected))
}

fn is_validity_flag(layout: &ChannelLayout) -> bool {
    layout.is_validity && layout.element == bool::TYPE
}

fn half_rejected(batch: &Batch, on_invalid: OnInvalid) -> RunConfig {
    RunConfig { source: SourceVariant::HalfInvalid(on_invalid), ..batch.into() }
}
