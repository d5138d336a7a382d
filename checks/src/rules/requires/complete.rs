//! The check `requires.complete`: a component declares each field that it reads.

use crate::probes::refusal::refuses_for_lack_of;
use crate::registry::{Check, Finding, FindingKind, Judgement, Location, Pass, fail_at};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::course::player::{AttachError, Player};
use crate::subject::course::source::SourceVariant;
use crate::subject::run::run_fresh;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("requires.complete", run)
        .only_for(is_component)
        .rule(
            "A component reads only the fields that it declares, and runs without each that it \
             calls optional.",
        )
        .method(
            "Compares the fields that `build` reads or asks about with the declaration. Then \
             takes each declared field away in turn: without a required one the component must be \
             refused, and without an optional one it must run.",
        )
        .reach("A refusal that names each required field, and a run without each optional one.")
        .cure(
            "List each field under `requires`, or under `optional` and ask `Builder::channel` \
             whether it is there.",
        )
        .cure_in_c(
            "List each field under `requires`, or under `optional` and ask `channel` whether it \
             is there.",
        )
        .skipped("When it reads no source.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let batch = &subject.batches()[0];
    let reads = &subject.declaration().reads;
    let player = Player::blocking(subject, batch)?;
    for port in player.course.ports_of(player.name())? {
        if !reads.fields().any(|field| field == port) {
            return Err(undeclared(subject, batch, port));
        }
    }
    if reads.fields().next().is_none() {
        skip!("it reads no source");
    }
    for field in &reads.requires {
        expect_refused_without(subject, batch, field)?;
    }
    for field in &reads.optional {
        expect_runs_without(subject, batch, field)?;
    }
    let required = reads.requires.len();
    let optional = reads.optional.len();
    Ok(Pass::new(format!("{required} required, {optional} optional"))
        .with_count("required_fields", required)
        .with_count("optional_fields", optional))
}

/// A run of `batch` on a source that lacks `field`.
fn without(batch: &Batch, field: &str) -> RunConfig {
    RunConfig { source: SourceVariant::Without(field.to_owned()), ..batch.into() }
}

/// The failure for a `field` that is read but not declared. It says what goes wrong without it.
fn undeclared(subject: &Subject<'_>, batch: &Batch, field: &str) -> Finding {
    let mut message = format!("it reads `{field}`, which it does not declare");
    let mut at = Location::default();
    if let Err(cause) = Player::blocking(subject, without(batch, field)) {
        message += &format!(". Without it, {cause}");
        at = *cause.at;
    }
    Finding::Fail(message).at(at.in_channel(field))
}

fn expect_refused_without(
    subject: &Subject<'_>,
    batch: &Batch,
    field: &str,
) -> Result<(), Finding> {
    let device = subject.devices.blocking()?;
    match Player::attach(subject, &device, &without(batch, field)) {
        Err(AttachError::Subject(error)) if refuses_for_lack_of(field, &error) => Ok(()),
        Err(other) => Err(other.into_finding(subject, batch)),
        Ok(_) => {
            let at = Location::default().in_channel(field);
            fail_at!(at, "it was attached without `{field}`, which it requires")
        }
    }
}

fn expect_runs_without(subject: &Subject<'_>, batch: &Batch, field: &str) -> Result<(), Finding> {
    match run_fresh(subject, &without(batch, field)) {
        Ok(_) => Ok(()),
        // What it does without the field need not be supported on this device.
        Err(cause) if cause.kind == FindingKind::NothingToCheck => Ok(()),
        Err(cause) => {
            let at = cause.at.clone().in_channel(field);
            fail_at!(at, "`{field}` is declared optional, but without it {cause}")
        }
    }
}
