use super::is_component;
use crate::check::{fail, skip};
use crate::probes::course::{Twist, is_path};
use crate::recipe::Recipe;
use crate::{Check, Finding, Outcome, Subject, Units};

pub(crate) fn check() -> Check<Units> {
    Check::new("topology", run)
        .only_for(is_component)
        .rule(
            "A component that declares any topology runs on an open path, and any other is \
             refused one.",
        )
        .method(
            "Marks each of the producer's rows of points as an open path, attaches the component \
             and takes it through its steps. Whether it then uses the edge that is not there is \
             for a test of your own.",
        )
        .cure(
            "Ask `ChannelInfo::is_open`, and leave out the edge from the last point to the first. \
             Or drop `any_topology`.",
        )
        .skipped("When it reads no row of points of the producer's.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    subject.require_source()?;
    let (batch, reads) = (&subject.batches()[0], &subject.declaration().reads);
    let player = subject.player(batch)?;
    let (source, ports) =
        (player.course.source_of(player.name())?, player.course.ports_of(player.name())?);
    let is_produced = |buffer| player.produced().iter().any(|(_, produced)| produced == buffer);
    let mut read = ports.iter().filter_map(|port| source.get(port).ok());
    let Some((path, _)) = read.find(|&(layout, buffer)| is_path(layout) && is_produced(buffer))
    else {
        skip!("it reads no row of points of the producer's");
    };
    let name = &path.name;
    match (subject.run(&Recipe { twist: Twist::Open, ..batch.into() }), reads.any_topology) {
        (Ok(_), true) => Ok(format!("runs with `{name}` open")),
        (Err(Finding::Error(cause)), _) if cause.starts_with("what runs before") => {
            skip!("a component before it takes only closed loops")
        }
        (Err(cause), true) => fail!("it declares any topology, but with `{name}` open {cause}"),
        (Err(_), false) => Ok(format!("refused with `{name}` open")),
        (Ok(_), false) => skip!("it asks about `{name}`, but does not read it"),
    }
}
