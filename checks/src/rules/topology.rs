use scrutineer_host::{Error, SourceProblem};

use crate::probes::course::require_source;
use crate::registry::{Check, Finding, Outcome, fail_at};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::RunConfig;
use crate::subject::course::player::{AttachError, Player};
use crate::subject::course::source::SourceVariant;
use crate::subject::row::is_path;
use crate::subject::run::run_fresh;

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
    require_source(subject)?;
    let (batch, reads) = (&subject.batches()[0], &subject.declaration().reads);
    let player = Player::blocking(subject, batch)?;
    let (source, ports) =
        (player.course.source_of(player.name())?, player.course.ports_of(player.name())?);
    let is_produced = |buffer| player.produced().iter().any(|(_, produced)| produced == buffer);
    let mut read = ports.iter().filter_map(|port| source.get(port).ok());
    let Some((path, _)) = read.find(|&(layout, buffer)| is_path(layout) && is_produced(buffer))
    else {
        skip!("it reads no row of points of the producer's");
    };
    let name = &path.name;
    let open = RunConfig { source: SourceVariant::Open, ..batch.into() };
    let attached = Player::attach(subject, &subject.devices.blocking()?, &open).map(drop);
    let ran = match attached {
        Ok(()) => run_fresh(subject, &open).map(drop),
        Err(AttachError::Upstream(error)) if refuses_open_path(&error) => {
            skip!("a component before it takes only closed loops")
        }
        Err(AttachError::Upstream(error)) => return Err(Finding::upstream(error)),
        Err(AttachError::Subject(error)) if refuses_open_path(&error) && !reads.any_topology => {
            return Ok(format!("refused with `{name}` open"));
        }
        Err(other) => Err(other.into_finding(subject, batch)),
    };
    match ran {
        Ok(()) if reads.any_topology => Ok(format!("runs with `{name}` open")),
        Ok(()) => skip!("it asks about `{name}`, but does not read it"),
        Err(cause) if reads.any_topology => fail_at!(
            cause.at.clone().in_channel(name),
            "it declares any topology, but with `{name}` open {cause}"
        ),
        Err(cause) => Err(cause.when(format_args!("with `{name}` open"))),
    }
}

fn refuses_open_path(error: &Error) -> bool {
    matches!(error.root(), Error::Source { problem: SourceProblem::OpenPath { .. }, .. })
}
