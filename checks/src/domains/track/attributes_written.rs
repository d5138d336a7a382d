use scrutineer_host::ChannelLayout;
use scrutineer_track::channels::{ANCHOR_XY, RAW_XY};

use super::{ALL, fills};
use crate::probes::locate::locate;
use crate::probes::poison::poisoned_frames;
use crate::registry::{Check, Outcome, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("attributes.written", run)
        .only_for(|plugin| fills(plugin, ALL, "generator"))
        .rule("A generator writes each of its attributes at every real point of a valid env.")
        .method(
            "Takes as an attribute each channel that is as long as the generator's points, and \
             reads it in the batches of `output.finite`.",
        )
        .cure("Launch over as many points for the attribute as for the positions, on every call.")
        .skipped("When the generator has no attributes, or no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (is_position, mut values) =
        (|layout: &ChannelLayout| [RAW_XY, ANCHOR_XY].contains(&&*layout.name), 0);
    for poisoned in poisoned_frames(subject)? {
        let snapshot = poisoned.snapshot();
        let Some(points) = snapshot.layouts().find(|layout| is_position(layout)) else { break };
        for env in (0..subject.envs()).filter(|&env| poisoned.is_valid(env)) {
            // The positions' count is the one that later stages go by.
            let real = snapshot.real_len(points, env).unwrap_or(0);
            for row in snapshot
                .rows(env)
                .filter(|row| row.layout.shape == points.shape && !is_position(row.layout))
            {
                if let Some(element) = poisoned.first_unwritten(subject, env, row.head(real), 0)? {
                    let fault =
                        row.fault(element, format!("{} is never written", row.place(element)));
                    return Err(locate(subject, snapshot, env, row.layout, fault));
                }
                values += real;
            }
        }
    }
    if values == 0 {
        skip!("no attributes in a valid env");
    }
    Ok(counted(values, "value"))
}
