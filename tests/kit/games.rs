//! A world whose rules are a closure, for the tests of environments.

use std::sync::Arc;

use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{EnvIo, Part, Resets, World};
use scrutineer::{CheckResult, Kit, Status, from_world};

use crate::support::*;

/// The buffers and the state of one env. An agent's observation is its place and the clock.
pub(crate) struct Game {
    pub(crate) rng: Rng,
    pub(crate) steps: u32,
    /// Each is -1, 0 or 1.
    pub(crate) strides: Vec<f32>,
    pub(crate) places: Vec<f32>,
    pub(crate) rewards: Vec<f32>,
    pub(crate) terminal: Vec<bool>,
    pub(crate) truncation: Vec<bool>,
    pub(crate) alive: Vec<bool>,
    pub(crate) final_view: Vec<f32>,
}

impl Game {
    /// Starts an episode, and leaves the rewards and the flags alone.
    pub(crate) fn start(&mut self) {
        self.steps = 0;
        self.places.fill_with(|| self.rng.uniform());
        self.alive.fill(true);
    }

    /// Takes a step in which the living move.
    pub(crate) fn walk(&mut self) {
        self.steps += 1;
        for agent in self.living() {
            self.places[agent] += self.strides[agent];
        }
    }

    pub(crate) fn living(&self) -> Vec<usize> {
        (0..self.alive.len()).filter(|&agent| self.alive[agent]).collect()
    }

    pub(crate) fn view(&self) -> Vec<f32> {
        self.places.iter().flat_map(|&place| [place, self.steps as f32]).collect()
    }
}

/// What a game declares.
#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) agents: usize,
    pub(crate) limit: Option<u32>,
    pub(crate) resets: Resets,
    pub(crate) agents_leave: bool,
    pub(crate) has_final_view: bool,
}

pub(crate) const LIMIT: u32 = 20;

pub(crate) const SOLO: Setup = Setup {
    agents: 1,
    limit: Some(LIMIT),
    resets: Resets::ByCaller,
    agents_leave: false,
    has_final_view: false,
};

#[derive(Clone, Copy)]
struct Parts {
    stride: Part<f32>,
    view: Part<f32>,
    reward: Part<f32>,
    terminal: Part<bool>,
    truncation: Part<bool>,
    alive: Option<Part<bool>>,
    final_view: Option<Part<f32>>,
}

struct Scripted {
    game: Game,
    parts: Parts,
    rules: Arc<dyn Fn(&mut Game) + Send + Sync>,
}

impl Scripted {
    fn read(&mut self, io: &EnvIo) {
        self.game.strides.copy_from_slice(&io[self.parts.stride]);
        self.game.rewards.copy_from_slice(&io[self.parts.reward]);
        self.game.terminal.copy_from_slice(&io[self.parts.terminal]);
        self.game.truncation.copy_from_slice(&io[self.parts.truncation]);
    }

    fn write(&self, io: &mut EnvIo) {
        let Self { game, parts, .. } = self;
        io[parts.view].copy_from_slice(&game.view());
        io[parts.reward].copy_from_slice(&game.rewards);
        io[parts.terminal].copy_from_slice(&game.terminal);
        io[parts.truncation].copy_from_slice(&game.truncation);
        if let Some(alive) = parts.alive {
            io[alive].copy_from_slice(&game.alive);
        }
        if let Some(final_view) = parts.final_view {
            io[final_view].copy_from_slice(&game.final_view);
        }
    }
}

impl World for Scripted {
    fn reset(&mut self, seed: u64, io: &mut EnvIo) {
        self.game.rng = Rng::new(seed);
        self.game.start();
        self.write(io);
    }

    fn step(&mut self, io: &mut EnvIo) {
        self.read(io);
        (self.rules)(&mut self.game);
        self.write(io);
    }
}

/// An environment whose step is `rules`.
pub(crate) fn game(
    setup: Setup,
    rules: impl Fn(&mut Game) + Send + Sync + 'static,
) -> impl Component {
    let rules = Arc::new(rules);
    let agents = setup.agents;
    let worlds = from_world(move |env| {
        env.agents(agents)?;
        let view = Channel::new("view").shape([2]);
        let view = env.observation(view.within_each([-1e5..=1e5, 0.0..=f32::INFINITY]))?;
        let parts = Parts {
            stride: env.action(Channel::new("stride").within(-1.0, 1.0).discrete())?,
            view,
            reward: env.reward(0.0..=1.0)?,
            terminal: env.terminal()?,
            truncation: env.truncation()?,
            alive: setup.agents_leave.then(|| env.alive()).transpose()?,
            final_view: setup.has_final_view.then(|| env.final_observation(view)).transpose()?,
        };
        let rules = Arc::clone(&rules);
        Ok(move || Scripted { game: new_game(agents), parts, rules: rules.clone() })
    });
    let worlds = worlds.named("game").resets(setup.resets);
    match setup.limit {
        Some(limit) => worlds.max_steps(limit),
        None => worlds,
    }
}

fn new_game(agents: usize) -> Game {
    Game {
        rng: Rng::new(0),
        steps: 0,
        strides: vec![0.0; agents],
        places: vec![0.0; agents],
        rewards: vec![0.0; agents],
        terminal: vec![false; agents],
        truncation: vec![false; agents],
        alive: vec![true; agents],
        final_view: vec![0.0; 2 * agents],
    }
}

/// The result of one check, with the kit's own shrinking.
pub(crate) fn judged(check: &str, plugin: &impl Component) -> CheckResult {
    let kit = Kit::new().device(scrutineer::DeviceKind::Cpu).only(check);
    result(&kit.component(plugin).unwrap(), check).clone()
}

#[track_caller]
pub(crate) fn assert_fails(check: &str, message: &str, plugin: &impl Component) {
    let report = kit().only(check).component(plugin).unwrap();
    assert_eq!(result(&report, check).status, Status::Fail, "{report}");
    assert_contains(&result(&report, check).message, message);
}

/// Asserts that the group `env` is green, and that none of `required` is skipped. Gives all notes.
#[track_caller]
pub(crate) fn assert_green(required: &[&str], plugin: &impl Component) -> String {
    let kit = required.iter().fold(kit().only("env"), |kit, &check| kit.require(check));
    let report = kit.component(plugin).unwrap();
    report.assert_ok();
    report.iter().map(|result| format!("{}\n", result.message)).collect()
}
