use super::is_component;
use crate::check::{fail, skip};
use crate::probes::course::Twist;
use crate::recipe::Recipe;
use crate::{Check, Finding, Outcome, Subject, Units};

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
    let without = |port: &str| Recipe { twist: Twist::Without(port.to_owned()), ..batch.into() };
    let player = subject.player(batch)?;
    let ports = player.course.ports_of(player.name())?;
    if let Some(port) = ports.iter().find(|port| reads.fields().all(|field| field != *port)) {
        let cause =
            subject.player(without(port)).err().map(|cause| format!(". Without it, {cause}"));
        fail!("it reads `{port}`, which it does not declare{}", cause.unwrap_or_default());
    }
    if reads.fields().next().is_none() {
        skip!("it reads no source");
    }
    for field in &reads.requires {
        if subject.player(without(field)).is_ok() {
            fail!("it was attached without `{field}`, which it requires");
        }
    }
    for field in &reads.optional {
        if let Err(cause @ (Finding::Fail(_) | Finding::Accident(_) | Finding::Error(_))) =
            subject.run(&without(field))
        {
            fail!("`{field}` is declared optional, but without it {cause}");
        }
    }
    Ok(format!("{} required, {} optional", reads.requires.len(), reads.optional.len()))
}
