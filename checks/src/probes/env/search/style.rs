//! The ways in which an env of the search chooses its actions.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::controller::Controller;
use crate::subject::course::actions::{ActionSpace, Number};

/// The most held actions that are taken in order, before any are drawn.
const MAX_IN_ORDER: usize = 32;
/// The most steps for which a sticky or an alternating action is held, on average.
const MAX_STRETCH: usize = 96;

#[derive(Clone)]
pub(super) enum Style {
    Random,
    Blind(Blind),
    Watching(Watching),
    /// That of the user, or of the environment.
    Policy,
}

/// A style that does not look at the observations.
#[derive(Clone)]
pub(super) enum Blind {
    Held(Vec<f64>),
    /// It changes its action with this chance at each step.
    Sticky {
        chance: f64,
        prefers_ends: bool,
    },
    /// It takes each of two actions in turn for so many steps, as one does to swing.
    Alternating {
        actions: [Vec<f64>; 2],
        steps: usize,
    },
}

/// A style whose actions follow from the observations.
#[derive(Clone)]
pub(super) enum Watching {
    Linear(Controller),
    /// It takes what has paid best after such observations.
    Learned,
}

/// A whole number from 1 to `most`, with each power of two as likely as the next.
pub(super) fn log_uniform(rng: &mut ChaCha8Rng, most: usize) -> usize {
    let drawn = (most as f64 + 1.0).powf(rng.random());
    (drawn as usize).min(most).max(1)
}

/// An end of a number's range, its rest or any value.
fn plain_value(number: &Number, rng: &mut ChaCha8Rng) -> f64 {
    let any = number.draw(rng);
    let values = [number.low, number.low, number.high, number.high, number.rest(), any];
    *values.choose(rng).expect("there are some")
}

fn plain_action(space: &ActionSpace, rng: &mut ChaCha8Rng) -> Vec<f64> {
    space.numbers.iter().map(|number| plain_value(number, rng)).collect()
}

/// One of a sequence of actions that are worth holding. The first are the ends of all ranges and
/// their rest. Then come the values of a lone discrete number, or else the corners of the space.
pub(in crate::probes::env) fn held_action(space: &ActionSpace, index: usize) -> Vec<f64> {
    let per_agent = space.of_agents[0].len();
    let corner = index.saturating_sub(2);
    let corners = 1 << per_agent.min(MAX_IN_ORDER.ilog2() as usize);
    let mut rng = ChaCha8Rng::seed_from_u64(index as u64);
    let mut action = vec![0.0; space.width()];
    for (slot, &place) in space.of_agents.iter().flat_map(|places| places.iter().enumerate()) {
        let number = &space.numbers[place];
        let values_in_order =
            if number.is_whole { number.values().min(MAX_IN_ORDER as f64) } else { 0.0 };
        action[place] = match index {
            0 => number.high,
            1 => number.low,
            2 => number.rest(),
            _ if per_agent == 1 && corner as f64 + 1.0 < values_in_order => {
                number.low + corner as f64
            }
            _ if corner + 1 < corners && corner >> (slot % 5) & 1 == 1 => number.high,
            _ if corner + 1 < corners => number.low,
            _ if per_agent == 1 => number.draw(&mut rng),
            _ => plain_value(number, &mut rng),
        };
    }
    action
}

impl Blind {
    pub(super) fn held(space: &ActionSpace, rng: &mut ChaCha8Rng) -> Self {
        Self::Held(if rng.random() { plain_action(space, rng) } else { space.draw(rng) })
    }

    pub(super) fn sticky(rng: &mut ChaCha8Rng) -> Self {
        let chance = 1.0 / (1 + log_uniform(rng, MAX_STRETCH)) as f64;
        Self::Sticky { chance, prefers_ends: rng.random() }
    }

    pub(super) fn alternating(space: &ActionSpace, rng: &mut ChaCha8Rng) -> Self {
        let actions = if rng.random() {
            [held_action(space, 0), held_action(space, 1)]
        } else {
            [plain_action(space, rng), space.draw(rng)]
        };
        Self::Alternating { actions, steps: log_uniform(rng, MAX_STRETCH) }
    }

    /// Changes the last `action` into the next.
    pub(super) fn choose(
        &self,
        space: &ActionSpace,
        step: usize,
        rng: &mut ChaCha8Rng,
        action: &mut [f64],
    ) {
        match self {
            Self::Held(held) => action.copy_from_slice(held),
            Self::Alternating { actions, steps } => {
                action.copy_from_slice(&actions[step / steps % 2])
            }
            Self::Sticky { chance, .. } if !rng.random_bool(*chance) => {}
            Self::Sticky { prefers_ends: true, .. } => {
                action.copy_from_slice(&plain_action(space, rng))
            }
            Self::Sticky { .. } => space.draw_into(rng, action),
        }
    }
}
