//! The checks of the track and gate domains, and the drive along their courses.

mod attributes_carried;
mod attributes_written;
mod drive;
mod output_closed;
mod validity_bits;
mod width_values;

use scrutineer_host::ChannelLayout;
use scrutineer_sdk::{Declaration, Element};
use scrutineer_track::{GATES, TRACK, TRACK_GATES};

use crate::probes::placing::naming_functions;
use crate::registry::{Check, Finding, Location, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::course::drive::Drive;
use crate::subject::snapshot::Snapshot;

/// The domains whose generators make a closed loop.
const LOOP_DOMAINS: &[&str] = &[TRACK, TRACK_GATES];
const ALL_DOMAINS: &[&str] = &[TRACK, TRACK_GATES, GATES];

/// The checks of track and gate plugins, which leave all other plugins out.
pub fn checks() -> Vec<Check<Units>> {
    let checks = [
        output_closed::check(),
        attributes_written::check(),
        attributes_carried::check(),
        width_values::check(),
        validity_bits::check(),
    ];
    checks.into_iter().map(|check| check.wrapped(naming_functions)).collect()
}

/// Drives a body along a source that is a track or has gates, and leaves any other source alone.
pub fn drive() -> Drive {
    let drive = Drive::new(|env| {
        drive::along_the_course(env);
        Ok(())
    });
    drive.only_with_source()
}

/// Fails unless the subject writes `channel`. A stage that runs after a slot need not rewrite what
/// that wrote, so for one of those the check is skipped.
fn require_channel(subject: &Subject<'_>, channel: &str) -> Result<(), Finding> {
    let baseline = subject.baseline(&subject.batches()[0])?;
    if baseline.snapshot.layouts().any(|layout| layout.name == channel) {
        return Ok(());
    }
    let message = format!("it does not write `{channel}`");
    let follows_slot = subject.declaration().place.as_ref().is_some_and(|place| place.follows);
    let finding = if follows_slot { Finding::Skip(message) } else { Finding::Fail(message) };
    Err(finding.at(Location::default().in_channel(channel)))
}

/// A channel's layout and one env's real elements. It fails if there is no such channel of `T`.
fn real_elements<'s, T: Element>(
    snapshot: &'s Snapshot,
    channel: &str,
    env: usize,
) -> Result<(&'s ChannelLayout, Vec<T>), Finding> {
    let Some(found) = snapshot.real(channel, env) else {
        fail_at!(Location::default().in_channel(channel), "it has no channel `{channel}`");
    };
    Ok(found)
}

/// Whether the plugin is placed at `slot` in one of `domains`.
fn fills(plugin: &Declaration, domains: &[&str], slot: &str) -> bool {
    let Some(place) = &plugin.place else { return false };
    domains.contains(&place.domain.as_str()) && place.slot == slot
}
