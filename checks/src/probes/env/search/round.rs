//! Plays one batch of plans from their resets.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::planner::Planner;
use super::style::Style;
use super::{Searcher, Stop};
use crate::probes::env::endings::Watcher;
use crate::probes::env::game::Game;
use crate::probes::env::record::Turn;
use crate::probes::env::referee::Referee;
use crate::registry::Finding;
use crate::subject::batch::Batch;
use crate::subject::play::{Play, Replay};

/// The least steps of a round, so that short episodes do not cost a new batch each.
const MIN_STEPS: usize = 32;

/// How one env plays.
#[derive(Clone)]
pub(super) struct Plan {
    pub(super) seed: u64,
    /// An earlier play, and the number of its steps that are taken again first.
    pub(super) opening: Option<(Arc<Play>, usize)>,
    pub(super) style: Style,
    /// The share of the steps after the opening whose actions are random instead.
    pub(super) noise: f64,
    /// The seed of the plan's own random choices.
    pub(super) salt: u64,
}

/// When a round stops.
#[derive(Clone, Copy)]
pub(super) enum Length {
    /// When every env has ended an episode, or else at the horizon. Its steps are kept.
    OneEpisode {
        horizon: usize,
    },
    Exactly(usize),
}

/// One step, as the first agent had it.
pub(super) struct Step {
    pub(super) reward: f32,
    pub(super) is_terminal: bool,
    pub(super) has_ended: bool,
    /// Whether its action was drawn from all, with no regard to anything.
    pub(super) is_random: bool,
}

/// What one plan led to.
pub(super) struct Run {
    pub(super) plan: Plan,
    pub(super) play: Play,
    pub(super) steps: Vec<Step>,
    /// The features before each of those steps, and after the last.
    pub(super) features: Vec<f32>,
    /// The steps of the first episode.
    pub(super) life: usize,
    pub(super) has_ended: bool,
    /// The sum of all rewards of that episode.
    pub(super) gain: f64,
    /// The greatest that sum has been, and after how many steps.
    pub(super) peak: (f64, usize),
}

/// An env in the middle of a round.
struct Lane {
    run: Run,
    rng: ChaCha8Rng,
    action: Vec<f64>,
    is_random: bool,
    referee: Referee,
    watcher: Watcher,
}

impl Searcher<'_> {
    pub(super) fn play(
        &mut self,
        plans: Vec<Plan>,
        length: Length,
        planner: &Planner<'_>,
    ) -> Result<Vec<Run>, Stop> {
        let mut lanes = Vec::new();
        let played = self.play_lanes(plans, length, planner, &mut lanes);
        let has_restarted =
            |lane: &Lane| lane.referee.lengths.iter().skip(1).any(|&steps| steps > 1);
        self.search.has_restarted |= lanes.iter().any(has_restarted);
        let runs: Vec<_> = lanes.into_iter().map(|lane| lane.run).collect();
        let replay_of =
            |env: usize| runs.get(env).map(|run| Replay::new(run.plan.seed, run.play.clone()));
        played.map_err(|finding| Stop::new(finding, replay_of))?;
        Ok(runs)
    }

    fn play_lanes(
        &mut self,
        plans: Vec<Plan>,
        length: Length,
        planner: &Planner<'_>,
        lanes: &mut Vec<Lane>,
    ) -> Result<(), Finding> {
        let batch = Batch::by_seed(plans.iter().map(|plan| plan.seed));
        let mut game = Game::start(self.subject, &batch)?;
        for (env, plan) in plans.into_iter().enumerate() {
            lanes.push(self.start_lane(&game, env, plan));
        }
        while !length.is_reached(&game, lanes) {
            for (env, lane) in lanes.iter_mut().enumerate() {
                self.choose_action(&game, env, lane, planner)?;
                lane.run.play.push(&lane.action);
                game.choose(env, &lane.action);
            }
            game.step()?;
            self.search.env_steps += lanes.len();
            for env in game.frame.valid_envs() {
                self.follow_step(&game, env, &mut lanes[env], length);
                (self.invariant)(game.frame.sample(env))?;
            }
        }
        Ok(())
    }

    fn start_lane(&mut self, game: &Game<'_>, env: usize, plan: Plan) -> Lane {
        let search = &mut *self.search;
        let play = Play::default();
        let turn = Turn { frame: &game.frame, env, play: &play };
        let referee = search.record.start(self.subject, turn, usize::MAX);
        let watcher = search.endings.watch(&search.record.terms, &game.frame, env);
        let mut rng = ChaCha8Rng::seed_from_u64(plan.salt);
        let action = search.record.terms.space().draw(&mut rng);
        let features = watcher.now.clone();
        let (steps, peak) = (Vec::new(), (0.0, 0));
        let run = Run { plan, play, steps, features, life: 0, has_ended: false, gain: 0.0, peak };
        Lane { run, rng, action, is_random: false, referee, watcher }
    }

    fn choose_action(
        &self,
        game: &Game<'_>,
        env: usize,
        lane: &mut Lane,
        planner: &Planner<'_>,
    ) -> Result<(), Finding> {
        let Lane { run: Run { plan, .. }, rng, action, .. } = lane;
        let space = self.search.record.terms.space();
        lane.is_random = false;
        if let Some((play, steps)) = &plan.opening
            && let Some(earlier) = play.at(game.steps).filter(|_| game.steps < *steps)
        {
            action.copy_from_slice(earlier);
            return Ok(());
        }
        let is_noise = plan.noise > 0.0 && rng.random_bool(plan.noise);
        match if is_noise { &Style::Random } else { &plan.style } {
            Style::Random => {
                space.draw_into(rng, action);
                lane.is_random = true;
            }
            Style::Blind(blind) => blind.choose(space, game.steps, rng, action),
            Style::Policy => game.player.ask_policy(game.frame.sample(env), game.steps, action)?,
            Style::Watching(watching) => {
                let mut features = Vec::new();
                for (agent, numbers) in space.of_agents.iter().enumerate() {
                    self.search.endings.features.read(&game.frame, env, agent, &mut features);
                    planner.choose(watching, &features, numbers, action);
                }
            }
        }
        Ok(())
    }

    fn follow_step(&mut self, game: &Game<'_>, env: usize, lane: &mut Lane, length: Length) {
        let Lane { run, referee, watcher, .. } = lane;
        let search = &mut *self.search;
        let frame = &game.frame;
        search.record.step(self.subject, referee, Turn { frame, env, play: &run.play });
        let terms = &search.record.terms;
        search.endings.follow(self.subject, terms, (watcher, referee), (frame, env));

        let row = terms.roles().reward.map(|field| frame.row_at(field, env));
        let rewards =
            || row.iter().flat_map(|row| row.numbers()).filter(|reward| reward.is_finite());
        if !run.has_ended {
            run.life = game.steps;
            run.has_ended = !referee.lengths.is_empty();
            run.gain += rewards().sum::<f64>();
            if run.gain > run.peak.0 {
                run.peak = (run.gain, game.steps);
            }
        }
        if let Length::OneEpisode { .. } = length {
            let flags = terms.roles().flags(frame, env);
            run.steps.push(Step {
                reward: rewards().next().unwrap_or(0.0) as f32,
                is_terminal: flags.is_terminal(0),
                has_ended: flags.has_ended(0),
                is_random: lane.is_random && referee.agents[0].has_acted,
            });
            run.features.extend_from_slice(&watcher.now);
        }
    }
}

impl Length {
    fn is_reached(self, game: &Game<'_>, lanes: &[Lane]) -> bool {
        match self {
            Self::Exactly(steps) => game.steps >= steps,
            Self::OneEpisode { horizon } => {
                // The step after an end shows how the next episode starts.
                let is_past_end = |env: usize| lanes[env].run.life < game.steps;
                game.steps >= horizon
                    || (game.steps >= MIN_STEPS && (0..lanes.len()).all(is_past_end))
            }
        }
    }
}
