//! An environment with several agents and every part of the contract, with one mistake each.

use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{EnvBuilder, EnvIo, Part, Resets, World, from_world};

use crate::defect::{Defect, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Component, time_out_is_terminal).declaring(arena),
    defect!(Component, final_observation_follows_the_reset).declaring(arena),
    defect!(Component, the_dead_still_push).declaring(arena),
    defect!(Component, mask_is_empty_at_the_edge).declaring(arena),
    defect!(Component, saving_omits_the_generator).declaring(arena),
];

const AGENTS: usize = 2;
const MAX_STEPS: u32 = 12;
/// An agent that is further than this from the middle falls off.
const EDGE: f32 = 6.0;

fn arena(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.environment(Some(MAX_STEPS)).resets(Resets::SameStep).cpu_only()
}

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    TerminalTimeOut,
    LateCopy,
    DeadPush,
    EmptyMask,
    UnsavedGenerator,
}

/// Agents on a beam, each of which steps left, stays or steps right. Every step also tilts the beam.
#[derive(Clone, Copy)]
struct Arena {
    mistake: Option<Mistake>,
    /// The seed of the next random number.
    random: u64,
    steps: u32,
    places: [f32; AGENTS],
    are_alive: [bool; AGENTS],
    parts: Parts,
}

#[derive(Clone, Copy)]
struct Parts {
    stride: Part<f32>,
    mask: Part<bool>,
    view: Part<f32>,
    final_view: Part<f32>,
    reward: Part<f32>,
    terminal: Part<bool>,
    truncation: Part<bool>,
    alive: Part<bool>,
}

impl Parts {
    fn declare(env: &mut EnvBuilder<'_>) -> Result<Self> {
        env.agents(AGENTS)?;
        env.saves();
        let stride = env.action(Channel::new("stride").within(-1.0, 1.0).discrete())?;
        let ranges = [-2.0 * EDGE..=2.0 * EDGE, 0.0..=MAX_STEPS as f32];
        let view = env.observation(Channel::new("view").shape([2]).within_each(ranges))?;
        Ok(Self {
            stride,
            mask: env.mask(stride, 3)?,
            view,
            final_view: env.final_observation(view)?,
            reward: env.reward(0.0..=1.0)?,
            terminal: env.terminal()?,
            truncation: env.truncation()?,
            alive: env.alive()?,
        })
    }
}

impl Arena {
    fn has(&self, mistake: Mistake) -> bool {
        self.mistake == Some(mistake)
    }

    /// A random number from -0.5 to 0.5.
    fn draw(&mut self) -> f32 {
        let mut rng = Rng::new(self.random);
        self.random = rng.next_u64();
        rng.uniform() - 0.5
    }

    fn start(&mut self) {
        self.steps = 0;
        self.places = [self.draw(), self.draw()];
        self.are_alive = [true; AGENTS];
    }

    fn show(&self, io: &mut EnvIo) {
        io[self.parts.alive].copy_from_slice(&self.are_alive);
        for (agent, &place) in self.places.iter().enumerate() {
            io[self.parts.view][2 * agent..][..2].copy_from_slice(&[place, self.steps as f32]);
            // Nobody may stand still at the edge.
            let is_at_edge = place.abs() > EDGE - 1.0;
            let can_move = !(is_at_edge && self.has(Mistake::EmptyMask));
            io[self.parts.mask][3 * agent..][..3].copy_from_slice(&[
                can_move,
                !is_at_edge,
                can_move,
            ]);
        }
    }

    fn keep_final_view(&self, io: &mut EnvIo) {
        let (view, final_view) = io.both(self.parts.view, self.parts.final_view);
        final_view.copy_from_slice(view);
    }

    fn move_agent(&mut self, agent: usize, tilt: f32, io: &mut EnvIo) {
        let parts = self.parts;
        self.places[agent] += io[parts.stride][agent] + tilt + self.draw() / 4.0;
        let has_fallen = self.places[agent].abs() > EDGE;
        let is_late = self.steps == MAX_STEPS;
        self.are_alive[agent] = !has_fallen && !is_late;
        io[parts.reward][agent] = f32::from(!has_fallen);
        io[parts.terminal][agent] = has_fallen || (is_late && self.has(Mistake::TerminalTimeOut));
        io[parts.truncation][agent] = is_late;
    }
}

impl World for Arena {
    fn reset(&mut self, seed: u64, io: &mut EnvIo) {
        self.random = seed;
        self.start();
        self.show(io);
    }

    fn step(&mut self, io: &mut EnvIo) {
        self.steps += 1;
        io[self.parts.reward].fill(0.0);
        io[self.parts.terminal].fill(false);
        io[self.parts.truncation].fill(false);
        let pushers =
            (0..AGENTS).filter(|&agent| self.are_alive[agent] || self.has(Mistake::DeadPush));
        let tilt = pushers.map(|agent| io[self.parts.stride][agent]).sum::<f32>() / 16.0;
        for agent in 0..AGENTS {
            if self.are_alive[agent] {
                self.move_agent(agent, tilt, io);
            }
        }
        self.show(io);
        self.keep_final_view(io);
        if !self.are_alive.contains(&true) {
            self.start();
            self.show(io);
            if self.has(Mistake::LateCopy) {
                self.keep_final_view(io);
            }
        }
    }

    fn save(&self, _io: &EnvIo) -> Vec<u8> {
        let mut state = self.random.to_le_bytes().to_vec();
        state.push(self.steps as u8);
        state.extend(self.are_alive.map(u8::from));
        state.extend(self.places.map(f32::to_le_bytes).as_flattened());
        state
    }

    fn restore(&mut self, state: &[u8], _io: &mut EnvIo) {
        let (random, rest) = state.split_first_chunk().expect("it was saved");
        if !self.has(Mistake::UnsavedGenerator) {
            self.random = u64::from_le_bytes(*random);
        }
        self.steps = rest[0].into();
        let (places, _) = rest[1 + AGENTS..].as_chunks();
        for (agent, &place) in places.iter().enumerate() {
            self.are_alive[agent] = rest[1 + agent] != 0;
            self.places[agent] = f32::from_le_bytes(place);
        }
    }
}

fn build_arena(b: &mut Builder, mistake: Option<Mistake>) -> Result<Instance> {
    let worlds = from_world(move |env| {
        let parts = Parts::declare(env)?;
        let (places, are_alive) = Default::default();
        Ok(move || Arena { mistake, random: 0, steps: 0, places, are_alive, parts })
    });
    worlds.resets(Resets::SameStep).build(b)
}

fn time_out_is_terminal(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_arena(b, faulty.then_some(Mistake::TerminalTimeOut))
}

fn final_observation_follows_the_reset(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_arena(b, faulty.then_some(Mistake::LateCopy))
}

fn the_dead_still_push(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_arena(b, faulty.then_some(Mistake::DeadPush))
}

fn mask_is_empty_at_the_edge(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_arena(b, faulty.then_some(Mistake::EmptyMask))
}

fn saving_omits_the_generator(b: &mut Builder, faulty: bool) -> Result<Instance> {
    build_arena(b, faulty.then_some(Mistake::UnsavedGenerator))
}
