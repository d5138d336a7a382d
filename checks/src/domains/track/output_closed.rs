use scrutineer_sdk::Vec2;
use scrutineer_track::channels::RAW_XY;

use super::{LOOPS, fills, judge_each_env};
use crate::registry::{Check, Comparison, Judgement, Pass, SoakRole, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

const MEDIAN_STEPS: f32 = 3.0;
const LONGEST_STEPS: f32 = 1.5;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("output.closed", run)
        .only_for(|plugin| fills(plugin, LOOPS, "generator"))
        .in_soak(SoakRole::Judge)
        .rule(
            "A track generator's loop has at least 3 points and closes: the gap from the last to \
             the first is not 0, and at most 3 times its median step, or 1.5 times its longest.",
        )
        .method("Reads `raw.xy` in the valid envs of both batches and a regenerated one.")
        .cure("Sample the whole turn, and leave out only the repeat of the first point.")
        .skipped("When no env is valid.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let (mut loops, mut worst) = (0, None);
    judge_each_env(subject, RAW_XY, |points: Vec<Vec2>| {
        if points.len() < 3 {
            return Err(format!("the loop has {}", counted(points.len(), "point")).into());
        }
        let mut steps: Vec<_> =
            points.windows(2).map(|pair| (pair[1] - pair[0]).length()).collect();
        steps.sort_by(f32::total_cmp);
        let allowed =
            (MEDIAN_STEPS * steps[steps.len() / 2]).max(LONGEST_STEPS * steps[steps.len() - 1]);
        let gap = (points[0] - points[points.len() - 1]).length();
        if gap == 0.0 {
            return Err("the last point repeats the first".to_owned().into());
        }
        if gap > allowed {
            return Err(format!(
                "the last point is {gap} from the first, but its steps allow {allowed}"
            )
            .into());
        }
        let this = Comparison::within(gap.into(), 0.0, allowed.into());
        (loops, worst) = (loops + 1, Comparison::closest(worst.into_iter().chain([this])));
        Ok(())
    })?;
    if loops == 0 {
        skip!("no env is valid");
    }
    let used = (100.0 * worst.map_or(0.0, |it| it.margin)).ceil();
    Ok(Pass::new(format!("{}, within {used:.0}% of the gap allowed", counted(loops, "loop")))
        .with_comparison(worst))
}
