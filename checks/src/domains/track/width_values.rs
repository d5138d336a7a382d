//! Checks that a width stage's half-widths are finite and not negative.

use scrutineer_track::channels::HALF_WIDTH;

use super::{LOOP_DOMAINS, fills, real_elements, require_channel};
use crate::probes::batches::no_valid_env;
use crate::probes::locate::locate;
use crate::registry::{Check, Consequence, Judgement, Pass, counted};
use crate::rules::Units;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("width.values", run)
        .explains(Consequence::any_of(&["output.finite", "output.accepted"]).in_same_data())
        .only_for(|plugin| fills(plugin, LOOP_DOMAINS, "width"))
        .rule("A width stage's half-widths are finite and not negative.")
        .method("Reads the real points of `cl.half_width` in both batches and a regenerated one.")
        .reach("Each real point of the valid envs, of which there must be one.")
        .cure(
            "Clamp the half-width at 0. One that is merely too small is for the validity stage to \
             reject.",
        )
        .skipped("When the stage follows the slot and writes no widths.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_channel(subject, HALF_WIDTH)?;
    let mut seen = Vec::new();
    for batch in subject.judged_batches() {
        let snapshot = &subject.baseline(batch)?.snapshot;
        for env in snapshot.valid_envs() {
            let (layout, widths) = real_elements::<f32>(snapshot, HALF_WIDTH, env)?;
            if let Some(index) = widths.iter().position(|&width| !is_legal(width)) {
                let fault = format!("`{HALF_WIDTH}[{index}]` is {}", widths[index]);
                let finding = locate(subject, snapshot, env, layout, fault);
                return Err(finding.relocate(|at| at.at_index(index)));
            }
            seen.extend(widths);
        }
    }
    if seen.is_empty() {
        return Err(no_valid_env(subject));
    }
    seen.sort_by(f32::total_cmp);
    let points = seen.len();
    let narrowest = seen[0];
    let widest = seen[points - 1];
    let note = format!("{} from {narrowest:.3} to {widest:.3}", counted(points, "point"));
    Ok(Pass::new(note).with_count("points", points))
}

fn is_legal(half_width: f32) -> bool {
    half_width.is_finite() && half_width >= 0.0
}
