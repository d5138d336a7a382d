//! The check `topology`: a component runs on an open path only if it declares that it can.

use crate::probes::course::require_source;
use crate::probes::fields::produced_fields_read;
use crate::probes::refusal::refuses_open_path;
use crate::registry::{Check, Finding, Outcome};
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
        .reach("A run on an open path, or a refusal of one. Any other error is no refusal.")
        .cure(
            "Ask `ChannelInfo::is_open`, and leave out the edge from the last point to the first. \
             Or drop `any_topology`.",
        )
        .cure_in_c(
            "Ask `channel` whether the path is open, and leave out the edge from the last point \
             to the first. Or drop the flag `SCR_ANY_TOPOLOGY`.",
        )
        .skipped("When it reads no row of points of the producer's.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    require_source(subject)?;
    let batch = &subject.batches()[0];
    let takes_open_paths = subject.declaration().reads.any_topology;
    let player = Player::blocking(subject, batch)?;
    let Some(path) = produced_fields_read(&player)?.into_iter().find(is_path) else {
        skip!("it reads no row of points of the producer's");
    };

    let path = path.name;
    let open = RunConfig { source: SourceVariant::Open, ..batch.into() };
    let attached = Player::attach(subject, &subject.devices.blocking()?, &open).map(drop);
    match attached {
        Ok(()) => {}
        Err(AttachError::Upstream(error)) if refuses_open_path(&error) => {
            skip!("a component before it takes only closed loops")
        }
        Err(AttachError::Upstream(error)) => return Err(Finding::upstream(error)),
        Err(AttachError::Subject(error)) if refuses_open_path(&error) && !takes_open_paths => {
            return Ok(format!("refused with `{path}` open"));
        }
        Err(other) => return Err(on_open_path(subject, &path, other.into_finding(subject, batch))),
    }
    if let Err(cause) = run_fresh(subject, &open) {
        return Err(on_open_path(subject, &path, cause));
    }
    if !takes_open_paths {
        skip!("it asks about `{path}`, but does not read it");
    }
    Ok(format!("runs with `{path}` open"))
}

/// The finding for a subject that did not run with the channel `path` open, because of `cause`.
fn on_open_path(subject: &Subject<'_>, path: &str, cause: Finding) -> Finding {
    if subject.declaration().reads.any_topology {
        let message = format!("it declares any topology, but with `{path}` open {cause}");
        return Finding::Fail(message).at(cause.at.in_channel(path));
    }
    if !cause.is_failure() {
        return cause;
    }
    cause.when(format_args!("with `{path}` open")).relocate(|at| at.in_channel(path))
}
