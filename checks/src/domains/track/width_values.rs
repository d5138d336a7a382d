use scrutineer_track::channels::HALF_WIDTH;

use super::{LOOPS, fills, judge_each_env, require_channel};
use crate::registry::{Check, ElementIndex, Outcome, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::Fault;

pub(crate) fn check() -> Check<Units> {
    Check::new("width.values", run)
        .only_for(|plugin| fills(plugin, LOOPS, "width"))
        .rule("A width stage's half-widths are finite and not negative.")
        .method("Reads the real points of `cl.half_width` in both batches and a regenerated one.")
        .cure("Clamp the half-width at 0. One that is merely too small is for the validity stage to reject.")
        .skipped("When the stage follows the slot and writes no widths, or no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    require_channel(subject, HALF_WIDTH)?;
    let mut seen = Vec::new();
    judge_each_env(subject, HALF_WIDTH, |widths: Vec<f32>| {
        if let Some(i) = widths.iter().position(|width| !(0.0..=f32::MAX).contains(width)) {
            let text = format!("`{HALF_WIDTH}[{i}]` is {}", widths[i]);
            return Err(Fault { text, element: Some(ElementIndex::Axes(vec![i])) });
        }
        seen.extend(widths);
        Ok(())
    })?;
    seen.sort_by(f32::total_cmp);
    let (Some(least), Some(most)) = (seen.first(), seen.last()) else { skip!("no env is valid") };
    Ok(format!("{} from {least:.3} to {most:.3}", counted(seen.len(), "point")))
}
