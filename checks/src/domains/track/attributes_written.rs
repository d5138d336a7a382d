//! Checks that a generator writes its attributes at every real point.

use scrutineer_host::ChannelLayout;
use scrutineer_track::channels::{ANCHOR_XY, RAW_XY};

use super::{ALL_DOMAINS, fills};
use crate::probes::locate::locate;
use crate::probes::poison::poisoned_frames;
use crate::registry::{Check, Consequence, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::Row;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("attributes.written", run)
        .explains(Consequence::any_of(&["output.finite", "memory.uninitialized"]).in_same_data())
        .only_for(|plugin| fills(plugin, ALL_DOMAINS, "generator"))
        .rule("A generator writes each of its attributes at every real point of a valid env.")
        .method(
            "Takes as an attribute each channel that is as long as the generator's points, and \
             reads it in the batches of `output.finite`.",
        )
        .reach("Each attribute of a valid env, over both poisons.")
        .cure("Launch over as many points for the attribute as for the positions, on every call.")
        .skipped("When the generator has no attributes.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let mut values = 0;
    for poisoned in poisoned_frames(subject) {
        let poisoned = poisoned?;
        let snapshot = poisoned.snapshot();
        let Some(points) = snapshot.layouts().find(|layout| is_position(layout)) else { break };
        let is_attribute =
            |row: &Row<'_>| row.layout.shape == points.shape && !is_position(row.layout);
        for env in (0..subject.envs()).filter(|&env| poisoned.is_valid(env)) {
            // The positions' count is the one that later stages go by.
            let len = snapshot.real_len(points, env).unwrap_or(0);
            for row in snapshot.rows(env).filter(is_attribute) {
                if let Some(element) = poisoned.first_unwritten(subject, env, row.head(len), 0)? {
                    let fault = row.unwritten(element, "");
                    return Err(locate(subject, snapshot, env, row.layout, fault));
                }
                values += len;
            }
        }
    }
    if values == 0 {
        skip!("no attributes in a valid env");
    }
    Ok(Pass::new(counted(values, "value")).with_count("values", values))
}

fn is_position(layout: &ChannelLayout) -> bool {
    layout.name == RAW_XY || layout.name == ANCHOR_XY
}
