//! Checks that the last observation of an episode is that episode's own.

use scrutineer_sdk::Resets;

use crate::probes::env::complaints::require_none_so_far;
use crate::probes::env::endings::{MIN_ENDINGS, Verdict};
use crate::probes::env::terms::Terms;
use crate::probes::long_runs::{finished_drive, finished_search};
use crate::registry::{Check, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

const NAME: &str = "env.final_observation";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .only_for(|plugin| plugin.is_environment)
        .by_results()
        .rule("The last observation of an episode is its own, and not the next episode's first.")
        .method(
            "Looks at the first agent's last observations in the search of `env.episodes`, for \
             time-outs and for terminations apart. They are the final observations, if it gives \
             those. It fails if they all equal the next first one, or if they are all like first \
             ones and further from the step before than any other step goes.",
        )
        .reach("16 ends of episodes that had more than one step.")
        .cure(
            "Copy the observation before the reset, and after the step's own changes. If `step` \
             starts the next episode, declare that it resets in the same step.",
        )
        .cure_in_python(
            "Put a copy of the observation into `final_obs` before the reset, and after the \
             step's own changes.",
        )
        .skipped(
            "When it may reset in the step of an end and gives no final observation, or too few \
             episodes end.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_none_so_far(subject, NAME)?;
    let terms = &finished_drive(subject)?.record.terms;
    let groups = last_observations(terms);
    if groups.is_empty() {
        skip!("it gives no final observation");
    }
    let endings = &finished_search(subject)?.endings;
    for places in groups {
        if let Some((verdict, example)) = endings.judge(terms, &places) {
            let heading = match verdict {
                Verdict::NextFirst(ends) => {
                    format!("at all of {ends} ends, the last observation is an episode's first")
                }
                Verdict::LikeFirst(ends) => format!(
                    "at {ends} ends, the last observation jumps away from the one before, to one \
                     like an episode's first"
                ),
                Verdict::AlwaysTheSame(ends) => format!(
                    "at all of {ends} time-outs, the last observation is the same, whatever came \
                     before it"
                ),
            };
            return Err(example
                .clone()
                .reword(|example| format!("{heading}. For example, {example}")));
        }
    }
    let ends = endings.count();
    if !endings.are_enough() {
        skip!(
            "only {} had more than one step, and it takes {MIN_ENDINGS}",
            counted(ends, "episode")
        );
    }
    Ok(Pass::new(format!("their own at {}", counted(ends, "end"))).with_count("episodes", ends))
}

/// The places of the observations whose last values are shown, in the groups that are judged
/// together. Each final observation is a copy of its own, while a reset changes all observations.
fn last_observations(terms: &Terms) -> Vec<Vec<usize>> {
    let roles = terms.roles();
    let places = 0..roles.observations.len();
    let has_final =
        |&place: &usize| roles.finals.iter().any(|link| link.about == roles.observations[place]);
    match terms.resets {
        None | Some(Resets::SameStep) => {
            places.filter(has_final).map(|place| vec![place]).collect()
        }
        Some(_) if places.is_empty() => Vec::new(),
        Some(_) => vec![places.collect()],
    }
}
