//! Checks that an environment's actions do something, and that there always is a legal one.

use crate::probes::env::complaints::require_none_so_far;
use crate::probes::env::pairs::{Effect, Varied, effect_of};
use crate::probes::env::referee::Rule;
use crate::probes::env::terms::Terms;
use crate::probes::long_runs::{finished_drive, finished_search};
use crate::registry::{Check, Finding, Judgement, Location, Pass, SoakRole, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::effort::Effort;

/// The most agents whose actions are tried one by one.
const MAX_AGENTS: usize = 8;
/// An action must have differed in so many steps to be said to have no effect.
const MIN_STEPS: usize = 1_000;

const NAME: &str = "env.actions";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .only_for(|plugin| plugin.is_environment)
        .in_soak(SoakRole::Judge)
        .by_results()
        .rule("Each action can change what an env gives, and a mask always leaves a legal one.")
        .method(
            "Plays each seed twice, with other values only for one action or for one agent, until \
             the two differ. Some pairs begin as the best plays of the search did. It reads the \
             masks at each step of `env.episodes`, for each agent that is to act.",
        )
        .reach(
            "A difference for each action, and for each of 8 agents from the first to the last. \
             It looks for one for as many steps as the drive of `env.episodes` took.",
        )
        .cure(
            "Read the action as the type that it is declared with, and each agent's own. If it \
             matters only in states that are hard to reach, give a policy that gets there. Let \
             an agent with no move pass, or end its episode.",
        )
        .skipped("When the kit has no choice of actions, or a narrowed run sees no effect.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_none_so_far(subject, NAME)?;
    let drive = finished_drive(subject)?;
    let search = finished_search(subject)?;
    search.record.require(subject, Rule::Mask)?;
    let terms = &search.record.terms;
    let has_masks = !terms.roles().masks.is_empty();
    // A soak or a sweep makes no search, and judges only the masks.
    let trials = if search.env_steps == 0 { Vec::new() } else { trials(terms) };
    let is_narrowed = subject.effort == Effort::Quick || subject.schedule.max_steps.is_some();
    let mut effective = 0;
    for Trial { varied, name, at } in trials {
        match effect_of(subject, search, varied, drive.steps)? {
            Effect::Seen(_) => effective += 1,
            // A drive or a mask has left no choice, or the agent never took part.
            Effect::Unseen { steps: 0 } => {}
            Effect::Unseen { steps } if steps < MIN_STEPS || is_narrowed => {
                return Err(Finding::unobserved(format!(
                    "{name} changed nothing in the few steps in which it could be varied"
                )));
            }
            Effect::Unseen { steps } => {
                fail_at!(at, "{name} changes nothing: other values gave the same in {steps} steps");
            }
        }
    }
    let note = match (effective, has_masks) {
        (0, false) => skip!("the kit had no choice of actions"),
        (0, true) => "a mask always leaves an action".to_owned(),
        (_, false) => format!("an effect in {}", counted(effective, "trial")),
        (_, true) => {
            format!("an effect in {}; a mask always leaves an action", counted(effective, "trial"))
        }
    };
    Ok(Pass::new(note).with_count("trials", effective))
}

/// Some numbers of an action that must have an effect.
struct Trial {
    varied: Varied,
    name: String,
    at: Location,
}

fn trials(terms: &Terms) -> Vec<Trial> {
    let space = terms.space();
    let mut trials = Vec::new();
    for (place, input) in space.inputs.iter().enumerate() {
        if space.numbers[input.numbers.clone()].iter().any(|number| number.low < number.high) {
            let at = Location::default().in_channel(&input.name);
            trials.push(Trial {
                varied: Varied::Input(place),
                name: format!("`{}`", input.name),
                at,
            });
        }
    }
    if space.numbers.iter().any(|number| number.agent.is_some()) {
        let agents = terms.roles().agents;
        let count = agents.min(MAX_AGENTS);
        for agent in (0..count).map(|index| index * (agents - 1) / (count - 1)) {
            let name = format!("the action of {}", terms.name(agent));
            trials.push(Trial { varied: Varied::Agent(agent), name, at: Location::default() });
        }
    }
    trials
}
