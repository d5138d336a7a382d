//! Checks that a track generator's loop closes.

use scrutineer_sdk::Vec2;
use scrutineer_track::channels::RAW_XY;

use super::{LOOP_DOMAINS, fills, real_elements};
use crate::probes::batches::no_valid_env;
use crate::probes::locate::locate;
use crate::registry::{Check, Comparison, Finding, Judgement, Pass, SoakRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::snapshot::Snapshot;

const MIN_POINTS: usize = 3;
const MAX_GAP_IN_MEDIAN_STEPS: f32 = 3.0;
const MAX_GAP_IN_LONGEST_STEPS: f32 = 1.5;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("output.closed", run)
        .only_for(|plugin| fills(plugin, LOOP_DOMAINS, "generator"))
        .in_soak(SoakRole::Judge)
        .rule(
            "A track generator's loop has at least 3 points and closes: the gap from the last to \
             the first is not 0, and at most 3 times its median step, or 1.5 times its longest.",
        )
        .method("Reads `raw.xy` in the valid envs of both batches and a regenerated one.")
        .reach("The loop of each valid env, of which there must be one.")
        .cure("Sample the whole turn, and leave out only the repeat of the first point.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let mut gaps = Vec::new();
    for batch in subject.judged_batches() {
        let snapshot = &subject.baseline(batch)?.snapshot;
        for env in snapshot.valid_envs() {
            gaps.push(judge_loop(subject, snapshot, env)?);
        }
    }
    let loops = gaps.len();
    let Some(widest) = Comparison::closest(gaps) else { return Err(no_valid_env(subject)) };
    let percent = (100.0 * widest.margin).ceil();
    let note = format!("{}, within {percent:.0}% of the gap allowed", counted(loops, "loop"));
    Ok(Pass::new(note).with_count("loops", loops).with_comparison(Some(widest)))
}

/// Fails unless one env's loop closes, and gives its last gap beside the one that is allowed.
fn judge_loop(
    subject: &Subject<'_>,
    snapshot: &Snapshot,
    env: usize,
) -> Result<Comparison, Finding> {
    let (layout, points) = real_elements::<Vec2>(snapshot, RAW_XY, env)?;
    if points.len() < MIN_POINTS {
        let fault = format!("the loop has {}", counted(points.len(), "point"));
        let finding = locate(subject, snapshot, env, layout, fault);
        return Err(finding.with_count("points", points.len()));
    }
    let last = points.len() - 1;
    let at_last_point = |text: String| {
        locate(subject, snapshot, env, layout, text).relocate(|at| at.at_index(last))
    };
    let gap = (points[0] - points[last]).length();
    let allowed = allowed_gap(&points);
    if gap == 0.0 {
        return Err(at_last_point("the last point repeats the first".to_owned()));
    }
    if gap > allowed {
        let text = format!("the last point is {gap} from the first, but its steps allow {allowed}");
        return Err(at_last_point(text));
    }
    Ok(Comparison::within(gap.into(), 0.0, allowed.into()))
}

fn allowed_gap(points: &[Vec2]) -> f32 {
    let mut steps: Vec<_> = points.windows(2).map(|pair| (pair[1] - pair[0]).length()).collect();
    steps.sort_by(f32::total_cmp);
    let median = steps[steps.len() / 2];
    let longest = steps[steps.len() - 1];
    (MAX_GAP_IN_MEDIAN_STEPS * median).max(MAX_GAP_IN_LONGEST_STEPS * longest)
}
