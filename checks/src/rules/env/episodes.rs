//! Checks that an environment's episodes end, and that new ones start.

use crate::probes::env::complaints::require_none_so_far;
use crate::probes::env::instant_ends::instant_ends;
use crate::probes::env::referee::Rule;
use crate::probes::env::search::Search;
use crate::probes::episodes::{Episodes, MAX_LIMIT, reachable_limit};
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::effort::Effort;

const NAME: &str = "env.episodes";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .only_for(|plugin| plugin.is_environment)
        .in_soak(SoakRole::Judge)
        .by_results()
        .rule(
            "Episodes end within their declared limit, and the step after an end starts a new \
             one.",
        )
        .method(
            "Drives the first batch with random actions. A search then plays other seeds with held, \
             sticky and alternating actions, with simple controllers and with any policy, and \
             replays its best episodes towards long life, reward and new observations. 256 ends in \
             a row under random actions, after longer episodes, mean that no new one has started, \
             and so do 16 truncations. The note says what play reached.",
        )
        .reach(
            "Two episodes of every env, twice the declared limit, and at least 1,000 steps. With \
             no limit, it stops at 10,000 steps. `--steps` sets the most steps, and a limit above \
             1,000,000 needs it. The search goes on until 64,000 steps bring no longer life, or \
             for 1,000,000 in all. For Python code, those are 16,000 and 60,000.",
        )
        .cure(
            "Set the terminal flag when time runs out too, and start the clock again in each \
             episode. If the flags are the env's own, clear them in each step. Declare \
             `resets_itself` only if `step` does.",
        )
        .cure_in_python(
            "Return `truncated` when time runs out, and start the count of steps again in \
             `reset`. In a vector, also start it again when a sub-env resets itself.",
        )
        .skipped(
            "When play ends no second episode, and either no limit is declared or the run was \
             narrowed.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_none_so_far(subject, NAME)?;
    let drive = Episodes::of(subject)?;
    let search = Search::of(subject)?;
    search.record.require(subject, Rule::Limit)?;
    search.record.require(subject, Rule::Restart)?;
    search.require_no_accident(subject)?;

    let tally = &search.record.tally;
    let steps = drive.steps;
    let ended = counted(tally.episodes, "episode");
    let mut summary = format!("{ended} ended in a drive of {}", counted(steps, "step"));
    if search.env_steps > 0 {
        summary += &format!(" and a search of {}", search.env_steps);
    }
    if let Some(limit) = search.record.terms.limit
        && reachable_limit(subject).is_none()
        && subject.effort != Effort::Quick
    {
        let reason = format!(
            "{summary}, short of the declared limit of {limit} steps, since a drive gets to no \
             limit above {MAX_LIMIT}: give the most steps with `--steps`, or declare no limit"
        );
        return Err(Finding::fell_short(reason).with_count("steps", steps));
    }
    if !(0..drive.envs()).any(|env| drive.has_restarted(env)) && !search.has_restarted {
        let reason = format!(
            "{summary}, and no env got through two: see that `terminal` is ever set, or give a \
             policy or more steps"
        );
        let finding = Finding::unobserved(reason).with_count("episodes", tally.episodes);
        return Err(finding.with_count("steps", steps));
    }

    let mut note = format!("{summary}, the longest after {}", tally.longest);
    match search.record.terms.limit {
        Some(_) if tally.time_outs() > 0 => note += "; the limit was met",
        Some(limit) => note += &format!("; the limit of {limit} was not met"),
        None => {}
    }
    let pass = Pass::new(note)
        .with_count("episodes", tally.episodes)
        .with_count("steps", steps)
        .with_count("search_steps", search.env_steps)
        .with_count("longest_episode", tally.longest)
        .with_count("episodes_at_limit", tally.time_outs());
    note_instant_ends(subject, search, pass)
}

/// Adds the share of seeds that end at once, if there are any. Correct environments have them too.
fn note_instant_ends(subject: &Subject<'_>, search: &Search, mut pass: Pass) -> Judgement {
    if search.env_steps == 0 {
        return Ok(pass);
    }
    let rate = instant_ends(subject, search)?;
    if rate.hits > 0 {
        pass.note += &format!("; {rate} seeds end at once whatever is done");
    }
    Ok(pass.with_count("seeds_tried", rate.trials).with_count("seeds_ending_at_once", rate.hits))
}
