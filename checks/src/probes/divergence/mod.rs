//! Blames a difference on the first launch that has it, and not on the last that passes it on.
//!
//! A check that has found a difference runs again with a log of all writes, in which `search` finds
//! that launch. It runs a third time so that `experiment` can find out what the launch has read.

mod experiment;
mod search;

use super::locate::work_at;
use crate::registry::{Finding, Judgement, Location, Symptom};
use crate::subject::effort::Effort;
use crate::subject::{Subject, write_log};
use experiment::Reading;
use search::Divergence;

type Body<'b> = &'b dyn Fn(&Subject<'_>) -> Judgement;

/// Runs a check that compares runs.
pub(crate) fn at_first_divergence(subject: &Subject<'_>, check: Body<'_>) -> Judgement {
    check(subject).map_err(|finding| explained(subject, check, &finding).unwrap_or(finding))
}

fn explained(subject: &Subject<'_>, check: Body<'_>, finding: &Finding) -> Option<Finding> {
    if !finding.broke_rule()
        || finding.evidence.symptom != Some(Symptom::Difference)
        || !has_launches_to_tell_apart(subject)
    {
        return None;
    }
    // A line within a kernel tells more than any launch.
    if finding.at.line.is_some() && work_at(subject, &finding.at).is_none() {
        return None;
    }
    let run_afresh = || {
        let mut again = subject.twin();
        again.forget_runs();
        check(&again)
    };
    let (judgement, log) = write_log::keeping(run_afresh);
    let again = judgement.err().filter(|again| again.is_like(finding))?;
    let divergence =
        search::first(&log, **again.logged_runs.as_ref()?, again.at.channel.as_ref()?)?;
    let reading = experiment::find_reading(&divergence, || drop(run_afresh()));

    let mut sentence = describe(&divergence, reading.as_ref());
    if let Some(Reading::Unset(buffer)) = &reading
        && let Some(last) = divergence.last_change(&log, buffer)
    {
        sentence += &format!(", and that {} changed last", last.name);
    }
    let buffer = reading.as_ref().and_then(Reading::buffer).unwrap_or(divergence.buffer());
    let entry = divergence.entry();
    Some(again.with_sentence(sentence).relocate(|at| {
        Location { kernel: entry.kernel.clone(), ..at }
            .in_buffer(buffer)
            .at_site(entry.site.as_ref())
    }))
}

/// An adapter makes one launch, whose code keeps its state out of the device's sight.
fn has_launches_to_tell_apart(subject: &Subject<'_>) -> bool {
    let plugin = subject.declaration();
    let is_thorough = matches!(subject.effort, Effort::Full | Effort::Quick);
    is_thorough && !plugin.is_environment && !plugin.interpreted
}

fn describe(divergence: &Divergence<'_>, reading: Option<&Reading>) -> String {
    let work = &divergence.entry().name;
    let buffer = divergence.buffer();
    let reason = match reading {
        Some(Reading::Unset(buffer)) => {
            format!(". It reads a part of `{buffer}` that nothing has set for this call")
        }
        Some(Reading::Input(buffer)) => format!(". It reads the part of `{buffer}` that differs"),
        Some(Reading::OtherEnvs(buffer)) => format!(". It reads other envs' rows of `{buffer}`"),
        Some(Reading::Unrepeatable) => {
            ". It writes something else each time, given the same buffers".to_owned()
        }
        None => String::new(),
    };
    format!("The runs first differ in what {work} writes to `{buffer}`{reason}")
}
