//! Checks that running out of time is not reported as termination.

use crate::probes::env::referee::Rule;
use crate::probes::env::tally::{AgentTally, Tally};
use crate::probes::long_runs::{finished_drive, finished_search};
use crate::probes::statistics::{Rate, SIGNIFICANCE};
use crate::registry::{Check, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

/// One seed may well die at the limit, however it is played.
const MIN_SEEDS: usize = 2;
/// If more than one in so many late steps is terminal, few episodes outlast the last one anyway.
const RARE_END: usize = 10;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("env.truncation", run)
        .only_for(|plugin| plugin.is_environment)
        .by_results()
        .rule("An episode that only runs out of time is truncated, and is not terminal.")
        .method(
            "Looks at the episodes of `env.episodes` that end at the declared limit. One may be \
             terminal by chance. It fails if all of an agent's are, and the steps before the limit \
             are terminal too seldom for that to be chance.",
        )
        .reach("An episode that ends at the limit.")
        .cure(
            "When time runs out, set the truncation and leave `terminal` alone. A trainer takes a \
             terminal state to be worth nothing.",
        )
        .cure_in_python(
            "When time runs out, return `truncated` and leave `terminated` alone. A trainer takes \
             a terminal state to be worth nothing.",
        )
        .skipped("When it has no truncation or no limit, or too few episodes last until the limit.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let terms = &finished_drive(subject)?.record.terms;
    if terms.roles().truncation.is_none() {
        skip!("it has one flag for all ends");
    }
    let Some(limit) = terms.limit else { skip!("it declares no limit") };
    let record = &finished_search(subject)?.record;
    let tally = &record.tally;
    for (index, agent) in tally.agents.iter().enumerate() {
        if is_always_terminal(tally, agent) {
            let times = agent.time_outs.times;
            record.require(subject, Rule::TerminalAtLimit(index)).map_err(|finding| {
                let heading = format!("all {times} episodes that run out of time are terminal");
                finding.headed(heading).with_count("episodes_at_limit", times)
            })?;
        }
    }

    let time_outs = tally.time_outs();
    let terminal: usize = tally.agents.iter().map(|agent| agent.terminal_time_outs).sum();
    if time_outs == 0 {
        let longest = tally.longest;
        skip!(
            "no episode lasted over {longest} of its {limit} steps: if one can, give a policy that \
             gets there"
        );
    }
    if terminal == time_outs {
        skip!("each of {} at the limit was terminal, as may be chance", counted(time_outs, "end"));
    }
    let note = format!("{} truncated at the limit", counted(time_outs - terminal, "episode"));
    Ok(Pass::new(note).with_count("episodes_at_limit", time_outs))
}

fn is_always_terminal(tally: &Tally, agent: &AgentTally) -> bool {
    let at_limit = Rate { hits: agent.terminal_time_outs, trials: agent.time_outs.times };
    let before = tally.late_ends;
    at_limit.hits == at_limit.trials
        && agent.time_outs.seeds.len() >= MIN_SEEDS
        && RARE_END * before.hits < before.trials
        && at_limit.chance_given(before) < SIGNIFICANCE
}
