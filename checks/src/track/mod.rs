//! The checks of the track and gate domains, one to a file.

pub(crate) mod attributes_carried;
pub(crate) mod attributes_written;
pub(crate) mod output_closed;
pub(crate) mod validity_bits;
pub(crate) mod width_values;

use scrutineer_sdk::Declaration;
use scrutineer_track::{GATES, TRACK, TRACK_GATES};

const LOOPS: &[&str] = &[TRACK, TRACK_GATES];
const ALL: &[&str] = &[TRACK, TRACK_GATES, GATES];

fn fills(plugin: &Declaration, domains: &[&str], slot: &str) -> bool {
    plugin
        .place
        .as_ref()
        .is_some_and(|place| domains.contains(&&*place.domain) && place.slot == slot)
}
