//! The checks of the track and gate domains, and the drive along their courses.

mod attributes_carried;
mod attributes_written;
mod drive;
mod output_closed;
mod validity_bits;
mod width_values;

use scrutineer_sdk::{Declaration, Element};
use scrutineer_track::{GATES, TRACK, TRACK_GATES};

use crate::probes::locate::locate;
use crate::registry::{Check, Finding, Location, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::course::drive::Drive;
use crate::subject::row::Fault;

const LOOPS: &[&str] = &[TRACK, TRACK_GATES];
const ALL: &[&str] = &[TRACK, TRACK_GATES, GATES];

/// The checks of track and gate plugins, which leave all other plugins out.
pub fn checks() -> Vec<Check<Units>> {
    vec![
        output_closed::check(),
        attributes_written::check(),
        attributes_carried::check(),
        width_values::check(),
        validity_bits::check(),
    ]
}

/// Drives a body along a source that is a track or has gates, and leaves any other source alone.
pub fn drive() -> Drive {
    Drive::new(|env| {
        drive::along_the_course(env);
        Ok(())
    })
}

/// A stage that runs after a slot need not rewrite what that wrote.
fn require_channel(subject: &Subject<'_>, channel: &str) -> Result<(), Finding> {
    if subject.baseline(&subject.batches()[0])?.snapshot.layouts().any(|it| it.name == channel) {
        return Ok(());
    }
    if subject.declaration().place.as_ref().is_some_and(|place| place.follows) {
        skip!("it does not write `{channel}`");
    }
    fail_at!(Location::default().in_channel(channel), "it does not write `{channel}`")
}

/// Judges the real elements of a channel in each valid env of the judged batches. `judge` gives any
/// fault.
fn judge_each_env<T: Element>(
    subject: &Subject<'_>,
    channel: &str,
    mut judge: impl FnMut(Vec<T>) -> Result<(), Fault>,
) -> Result<(), Finding> {
    for batch in subject.judged_batches() {
        let snapshot = &subject.baseline(batch)?.snapshot;
        for env in snapshot.valid_envs() {
            let Some((layout, values)) = snapshot.real(channel, env) else {
                fail_at!(Location::default().in_channel(channel), "it has no channel `{channel}`");
            };
            judge(values).map_err(|fault| locate(subject, snapshot, env, layout, fault))?;
        }
    }
    Ok(())
}

fn fills(plugin: &Declaration, domains: &[&str], slot: &str) -> bool {
    plugin
        .place
        .as_ref()
        .is_some_and(|place| domains.contains(&&*place.domain) && place.slot == slot)
}
