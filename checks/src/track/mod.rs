//! The checks of the track and gate domains, one to a file, and the drive along their courses.

pub(crate) mod attributes_carried;
pub(crate) mod attributes_written;
pub(crate) mod drive;
pub(crate) mod output_closed;
pub(crate) mod validity_bits;
pub(crate) mod width_values;

use scrutineer_sdk::{Declaration, Element};
use scrutineer_track::{GATES, TRACK, TRACK_GATES};

use crate::check::{fail, skip};
use crate::{Finding, Subject};

const LOOPS: &[&str] = &[TRACK, TRACK_GATES];
const ALL: &[&str] = &[TRACK, TRACK_GATES, GATES];

/// A stage that runs after a slot need not rewrite what that wrote.
fn require_channel(subject: &Subject<'_>, channel: &str) -> Result<(), Finding> {
    if subject.baseline(&subject.batches()[0])?.snapshot.layouts().any(|it| it.name == channel) {
        return Ok(());
    }
    if subject.declaration().place.as_ref().is_some_and(|place| place.follows) {
        skip!("it does not write `{channel}`");
    }
    fail!("it does not write `{channel}`")
}

/// Judges the real elements of a channel in each valid env of the judged batches. `judge` gives any
/// fault.
fn judge_each_env<T: Element>(
    subject: &Subject<'_>,
    channel: &str,
    mut judge: impl FnMut(Vec<T>) -> Result<(), String>,
) -> Result<(), Finding> {
    for batch in subject.judged_batches() {
        let snapshot = &subject.baseline(batch)?.snapshot;
        for env in snapshot.valid_envs() {
            let Some((layout, values)) = snapshot.real(channel, env) else {
                fail!("it has no channel `{channel}`");
            };
            judge(values)
                .map_err(|fault| Finding::Fail(subject.locate(snapshot, env, layout, &fault)))?;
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
