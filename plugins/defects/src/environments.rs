//! RL environments with one mistake each.

use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{Environment, Spaces, Transition, from_env};

const CELLS: usize = 24;
const MOST_STEPS: u32 = 45;

crate::defects![Component:
    reset_keeps_the_old_items => environment,
    never_sets_its_terminal_flag => environment,
    clock_survives_an_episode => environment,
    streak_survives_a_reset => environment,
    last_reward_is_out_of_range => environment,
    environment_ignores_its_seed => environment,
    environment_truncates_its_seed => environment,
];

fn environment(declaration: Declaration, _: bool) -> Declaration {
    declaration.environment(Some(MOST_STEPS)).cpu_only()
}

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    KeepsItems,
    NeverEnds,
    KeepsClock,
    KeepsStreak,
    LargeBonus,
    SeedBits(u64),
}

/// Walk round a ring and pick up items. It starts the next episode by itself.
struct Ring {
    mistake: Option<Mistake>,
    rng: Rng,
    position: usize,
    steps: u32,
    /// Episodes since the last reset.
    streak: u32,
}

impl Ring {
    fn scatter(&mut self, cells: &mut [u8]) {
        if self.mistake != Some(Mistake::KeepsItems) {
            cells.fill(0);
        }
        (0..8).for_each(|_| cells[self.rng.below(CELLS as u32) as usize] = 1);
    }
}

impl Environment for Ring {
    type Observation = u8;
    type Action = bool;

    fn reset(&mut self, seed: u64, cells: &mut [u8]) {
        let bits = if let Some(Mistake::SeedBits(bits)) = self.mistake { bits } else { u64::MAX };
        let streak = if self.mistake == Some(Mistake::KeepsStreak) { self.streak } else { 0 };
        *self = Self { rng: Rng::new(seed & bits), position: 0, steps: 0, streak, ..*self };
        self.scatter(cells);
    }

    fn step(&mut self, forwards: &mut [bool], cells: &mut [u8]) -> Transition {
        self.position = (self.position + if forwards[0] { 1 } else { CELLS - 1 }) % CELLS;
        self.steps += 1;
        let reward =
            f32::from(std::mem::take(&mut cells[self.position])) / (1 + self.streak) as f32;
        if self.steps < MOST_STEPS {
            return Transition { reward, terminal: false };
        }
        if self.mistake != Some(Mistake::KeepsClock) {
            self.steps = 0;
        }
        self.streak += 1;
        self.scatter(cells);
        let bonus = if self.mistake == Some(Mistake::LargeBonus) { 10.0 } else { 1.0 };
        Transition { reward: bonus, terminal: self.mistake != Some(Mistake::NeverEnds) }
    }
}

fn ring(b: &mut Builder, mistake: Option<Mistake>) -> Result<Instance> {
    let spaces = Spaces {
        observation: Channel::new("cells").shape([CELLS]).within(0, 1),
        action: Channel::new("forwards"),
        rewards: 0.0..=1.0,
        max_steps: Some(MOST_STEPS),
    };
    let init = move || Ring { mistake, rng: Rng::new(0), position: 0, steps: 0, streak: 0 };
    from_env(spaces, init).resets_itself().build(b)
}

fn reset_keeps_the_old_items(b: &mut Builder, faulty: bool) -> Result<Instance> {
    ring(b, faulty.then_some(Mistake::KeepsItems))
}

fn never_sets_its_terminal_flag(b: &mut Builder, faulty: bool) -> Result<Instance> {
    ring(b, faulty.then_some(Mistake::NeverEnds))
}

fn clock_survives_an_episode(b: &mut Builder, faulty: bool) -> Result<Instance> {
    ring(b, faulty.then_some(Mistake::KeepsClock))
}

fn streak_survives_a_reset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    ring(b, faulty.then_some(Mistake::KeepsStreak))
}

fn last_reward_is_out_of_range(b: &mut Builder, faulty: bool) -> Result<Instance> {
    ring(b, faulty.then_some(Mistake::LargeBonus))
}

fn environment_ignores_its_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    ring(b, faulty.then_some(Mistake::SeedBits(0)))
}

fn environment_truncates_its_seed(b: &mut Builder, faulty: bool) -> Result<Instance> {
    ring(b, faulty.then_some(Mistake::SeedBits(u32::MAX.into())))
}
