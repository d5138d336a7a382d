//! Checks how the agents of an environment end, and that the dead stay out.

use crate::probes::env::complaints::require_none_so_far;
use crate::probes::env::pairs::{Effect, Varied, effect_of};
use crate::probes::env::referee::Rule;
use crate::probes::env::search::Search;
use crate::probes::env::tally::AgentTally;
use crate::probes::long_runs::{finished_drive, finished_search, steps_past_an_end};
use crate::registry::{Check, Finding, Judgement, Location, Pass, SoakRole, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

/// One agent must be rewarded so often, and at so many seeds, before it is odd that no other is.
const MIN_REWARDS: usize = 64;
const MIN_SEEDS: usize = 8;
/// A cost of at most this share of the greatest reward is taken for the price of a move.
const SLIGHT: f64 = 0.02;

const NAME: &str = "env.agents";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .only_for(|plugin| plugin.is_environment)
        .in_soak(SoakRole::Judge)
        .by_results()
        .rule(
            "An agent's end is reported. The dead neither act nor return, and each agent has a \
             reward of its own or a shared one.",
        )
        .method(
            "Follows the flags of each agent through the play of `env.episodes`. Then it plays \
             each seed twice, with other actions only for the dead, and compares what the living \
             get. It also fails if one agent is often rewarded and no other ever is.",
        )
        .reach("All of that play, and a whole episode of each pair.")
        .cure(
            "Set an agent's flag in the step in which it leaves, and every living agent's when \
             time runs out. Skip the dead when you read actions, and index each reward by its \
             agent. If the others' rewards are only hard to reach, give a policy. If agents start \
             again on their own, do not declare who is alive.",
        )
        .cure_in_python(
            "Set an agent's flag in the step in which it leaves, and take it out of `agents`. \
             When time runs out, do both for every agent. If the others' rewards are only hard to \
             reach, pass a `policy`.",
        )
        .skipped("When it has one agent.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_none_so_far(subject, NAME)?;
    let roles = finished_drive(subject)?.record.terms.roles();
    if roles.agents == 1 && roles.alive.is_none() {
        skip!("it has one agent");
    }
    let search = finished_search(subject)?;
    search.record.require(subject, Rule::Agents)?;
    let episodes = search.record.tally.episodes;
    let note = format!("{} in {}", counted(roles.agents, "agent"), counted(episodes, "episode"));
    let mut pass =
        Pass::new(note).with_count("agents", roles.agents).with_count("episodes", episodes);
    if search.env_steps == 0 {
        return Ok(pass);
    }
    require_rewards_for_more_than_one(search)?;
    if roles.alive.is_some() {
        let steps = steps_with_other_actions_of_the_dead(subject, search)?;
        pass.note += &match steps {
            0 => "; none was dead while others went on".to_owned(),
            _ => format!("; the dead had no effect in {}", counted(steps, "step")),
        };
    }
    Ok(pass)
}

fn require_rewards_for_more_than_one(search: &Search) -> Result<(), Finding> {
    let agents = &search.record.tally.agents;
    let Some(index) = (0..agents.len()).find(|&index| gets_every_reward(agents, index)) else {
        return Ok(());
    };
    let reward = search.record.seen.last().expect("the reward is seen last");
    fail_at!(
        Location::default().in_channel(&reward.layout.name).at_index(index),
        "{} gets every reward: it had one in {} steps, and no other agent ever had \
         more than a slight cost",
        search.record.terms.name(index),
        agents[index].rewards.times
    );
}

fn gets_every_reward(agents: &[AgentTally], index: usize) -> bool {
    let AgentTally { rewards, reward_range, .. } = &agents[index];
    let [least, greatest] = reward_range.unwrap_or_default();
    // The same reward at every step is only the cost of living.
    if least == greatest || rewards.times < MIN_REWARDS || rewards.seeds.len() < MIN_SEEDS {
        return false;
    }
    let slight_cost = -SLIGHT * greatest.max(0.0);
    let has_no_reward = |agent: &AgentTally| {
        agent.reward_range.is_none_or(|[least, greatest]| least >= slight_cost && greatest <= 0.0)
    };
    let others = || agents[..index].iter().chain(&agents[index + 1..]);
    others().any(|agent| agent.steps >= MIN_REWARDS) && others().all(has_no_reward)
}

/// Fails if the actions of the dead change anything. Gives the steps in which they were varied.
fn steps_with_other_actions_of_the_dead(
    subject: &Subject<'_>,
    search: &Search,
) -> Result<usize, Finding> {
    let steps = 2 * steps_past_an_end(subject).max(search.record.tally.longest);
    let steps = steps.min(finished_drive(subject)?.steps);
    let finding = match effect_of(subject, search, Varied::TheDead, steps)? {
        Effect::Unseen { steps } => return Ok(steps),
        Effect::Seen(finding) => finding,
    };
    if let Effect::Seen(_) = effect_of(subject, search, Varied::Nothing, steps)? {
        let cause = "two envs with one seed and the same actions differ";
        return Err(Finding::blocked_by("batch_independence", cause));
    }
    Err(finding
        .headed("the dead still act, since other actions of theirs change what the living get"))
}
