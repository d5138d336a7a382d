//! RL environments with one mistake each.

use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{Environment, Spaces, Transition, from_env};

use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Component, reset_keeps_the_old_items).declaring(environment),
    defect!(Component, never_sets_its_terminal_flag).declaring(environment),
    defect!(Component, clock_survives_an_episode).declaring(environment),
    defect!(Component, streak_survives_a_reset).declaring(environment),
    defect!(Component, last_reward_is_out_of_range).declaring(environment),
    defect!(Component, environment_ignores_its_seed).declaring(environment),
    defect!(Component, environment_truncates_its_seed).declaring(environment),
];

const CELLS: usize = 24;
const ITEMS: usize = 8;
const MAX_STEPS: u32 = 45;

fn environment(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.environment(Some(MAX_STEPS)).cpu_only()
}

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    KeepsItems,
    NeverEnds,
    KeepsClock,
    KeepsStreak,
    LargeBonus,
    /// Only the bits of the seed that are set in this mask are used.
    MasksSeed(u64),
}

/// A game in which the agent walks round a ring and picks up items. It starts the next episode by
/// itself.
struct Ring {
    mistake: Option<Mistake>,
    rng: Rng,
    position: usize,
    steps: u32,
    /// The number of episodes since the last reset.
    streak: u32,
}

impl Ring {
    fn has(&self, mistake: Mistake) -> bool {
        self.mistake == Some(mistake)
    }

    fn scatter_items(&mut self, cells: &mut [u8]) {
        if !self.has(Mistake::KeepsItems) {
            cells.fill(0);
        }
        for _ in 0..ITEMS {
            let cell = self.rng.below(CELLS as u32) as usize;
            cells[cell] = 1;
        }
    }

    /// Starts the next episode, and returns the last transition of the one that has ended.
    fn end_episode(&mut self, cells: &mut [u8]) -> Transition {
        if !self.has(Mistake::KeepsClock) {
            self.steps = 0;
        }
        self.streak += 1;
        self.scatter_items(cells);
        let bonus = if self.has(Mistake::LargeBonus) { 10.0 } else { 1.0 };
        Transition { reward: bonus, terminal: !self.has(Mistake::NeverEnds) }
    }
}

impl Environment for Ring {
    type Observation = u8;
    type Action = bool;

    fn reset(&mut self, seed: u64, cells: &mut [u8]) {
        self.rng = match self.mistake {
            Some(Mistake::MasksSeed(mask)) => Rng::new(seed & mask),
            _ => Rng::new(seed),
        };
        self.position = 0;
        self.steps = 0;
        if !self.has(Mistake::KeepsStreak) {
            self.streak = 0;
        }
        self.scatter_items(cells);
    }

    fn step(&mut self, forwards: &mut [bool], cells: &mut [u8]) -> Transition {
        let stride = if forwards[0] { 1 } else { CELLS - 1 };
        self.position = (self.position + stride) % CELLS;
        self.steps += 1;
        let item = std::mem::take(&mut cells[self.position]);
        if self.steps >= MAX_STEPS {
            return self.end_episode(cells);
        }
        Transition { reward: f32::from(item) / (1 + self.streak) as f32, terminal: false }
    }
}

fn build_ring(b: &mut Builder, mistake: Option<Mistake>) -> Result<Instance> {
    let spaces = Spaces {
        observation: Channel::new("cells").shape([CELLS]).within(0, 1),
        action: Channel::new("forwards"),
        rewards: 0.0..=1.0,
        max_steps: Some(MAX_STEPS),
    };
    let new_ring = move || Ring { mistake, rng: Rng::new(0), position: 0, steps: 0, streak: 0 };
    from_env(spaces, new_ring).resets_itself().build(b)
}

fn reset_keeps_the_old_items(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_ring(b, faulty.then_some(Mistake::KeepsItems))
}

fn never_sets_its_terminal_flag(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_ring(b, faulty.then_some(Mistake::NeverEnds))
}

fn clock_survives_an_episode(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_ring(b, faulty.then_some(Mistake::KeepsClock))
}

fn streak_survives_a_reset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_ring(b, faulty.then_some(Mistake::KeepsStreak))
}

fn last_reward_is_out_of_range(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_ring(b, faulty.then_some(Mistake::LargeBonus))
}

fn environment_ignores_its_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_ring(b, faulty.then_some(Mistake::MasksSeed(0)))
}

fn environment_truncates_its_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_ring(b, faulty.then_some(Mistake::MasksSeed(u32::MAX.into())))
}
