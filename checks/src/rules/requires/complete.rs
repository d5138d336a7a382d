use scrutineer_host::Error;

use crate::registry::{Check, Finding, Location, Outcome, fail_at};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::course::player::{AttachError, Player};
use crate::subject::course::source::SourceVariant;
use crate::subject::run::run_fresh;

pub(crate) fn check() -> Check<Units> {
    Check::new("requires.complete", run)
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
        .cure(
            "List each field under `requires`, or under `optional` and ask `Builder::channel` \
             whether it is there.",
        )
        .skipped("When it reads no source.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (batch, reads) = (&subject.batches()[0], &subject.declaration().reads);
    let without =
        |port: &str| RunConfig { source: SourceVariant::Without(port.to_owned()), ..batch.into() };
    let player = Player::blocking(subject, batch)?;
    let ports = player.course.ports_of(player.name())?;
    if let Some(port) = ports.iter().find(|port| reads.fields().all(|field| field != *port)) {
        let undeclared = format!("it reads `{port}`, which it does not declare");
        let finding = match Player::blocking(subject, without(port)) {
            Ok(_) => Finding::Fail(undeclared),
            Err(cause) => Finding::Fail(format!("{undeclared}. Without it, {cause}")).at(*cause.at),
        };
        return Err(finding.relocate(|at| at.in_channel(port)));
    }
    if reads.fields().next().is_none() {
        skip!("it reads no source");
    }
    for field in &reads.requires {
        // With the field it was attached, so a source that it cannot read is one that lacks it.
        match Player::attach(subject, &subject.devices.blocking()?, &without(field)) {
            Err(AttachError::Subject(Error::Source { .. })) => {}
            Err(other) => return Err(other.into_finding(subject, batch)),
            Ok(_) => fail_at!(
                Location::default().in_channel(field),
                "it was attached without `{field}`, which it requires"
            ),
        }
    }
    for field in &reads.optional {
        if let Err(cause) = run_fresh(subject, &without(field))
            && !cause.is_skip()
        {
            let at = cause.at.clone().in_channel(field);
            fail_at!(at, "`{field}` is declared optional, but without it {cause}");
        }
    }
    Ok(format!("{} required, {} optional", reads.requires.len(), reads.optional.len()))
}
