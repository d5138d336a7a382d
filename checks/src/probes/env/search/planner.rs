//! Decides how each env of a round plays, by what earlier rounds have reached.

use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::archive::{Archive, Entry};
use super::cells::Cells;
use super::controller::Controller;
use super::round::{Plan, Run};
use super::scale::Scale;
use super::style::{Blind, Style, Watching, held_action, log_uniform};
use super::table::Table;
use crate::probes::env::features::Features;
use crate::probes::env::terms::Terms;
use crate::subject::Subject;
use crate::subject::play::Replay;

/// A good player who never errs does not see what follows an error.
const NOISES: [f64; 6] = [0.0, 0.0, 0.02, 0.06, 0.12, 0.25];

/// What a plan is for.
#[derive(Clone, Copy)]
enum Aim {
    Held,
    Random,
    Sticky,
    Alternating,
    Policy,
    NewController,
    BetterController,
    Learned,
    LongerLife,
    MoreReward,
    RareCell,
}

/// The aims of the first round, in turn. Nothing is known yet of what the observations mean.
const FIRST_AIMS: [Aim; 8] = {
    use Aim::*;
    [Held, Held, Policy, Sticky, Held, Random, Alternating, Sticky]
};

/// The aims of all later rounds, in turn.
const LATER_AIMS: [Aim; 16] = {
    use Aim::*;
    [
        LongerLife,
        RareCell,
        NewController,
        Held,
        Learned,
        BetterController,
        MoreReward,
        RareCell,
        LongerLife,
        Sticky,
        NewController,
        Policy,
        LongerLife,
        BetterController,
        RareCell,
        Alternating,
    ]
};

/// What a round has added.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) has_longer_life: bool,
    /// Whether there was a new observation, or more reward than ever.
    pub(super) has_new_value: bool,
}

pub(super) struct Planner<'p> {
    terms: &'p Terms,
    rng: ChaCha8Rng,
    next_seed: u64,
    /// The number of plans so far, and of those that held an action.
    planned: usize,
    held: usize,
    has_policy: bool,
    features: usize,
    /// The steps of an episode beyond which a longer life is not sought.
    full_life: usize,
    longest_life: usize,
    /// It is set by the first round.
    scale: Option<Scale>,
    table: Table,
    cells: Cells,
    lives: Archive,
    gains: Archive,
    /// The longest lives of linear controllers that played from the start.
    controllers: Archive,
    /// The shortest episode that ended before the limit.
    earliest_end: Option<Replay>,
}

impl<'p> Planner<'p> {
    pub(super) fn new(
        subject: &Subject<'_>,
        terms: &'p Terms,
        features: &Features,
        horizon: usize,
    ) -> Self {
        let first_seed = subject.batches()[0].seeds()[0];
        Self {
            terms,
            rng: ChaCha8Rng::seed_from_u64(first_seed),
            next_seed: first_seed,
            planned: 0,
            held: 0,
            has_policy: subject.upstream.fixture.has_policy() || !terms.roles().policies.is_empty(),
            features: features.len(),
            full_life: terms.limit.unwrap_or(horizon).min(horizon),
            longest_life: 0,
            scale: None,
            table: Table::new(features.len()),
            cells: Cells::default(),
            lives: Archive::default(),
            gains: Archive::default(),
            controllers: Archive::default(),
            earliest_end: None,
        }
    }

    pub(super) fn plans(&mut self, envs: usize) -> Vec<Plan> {
        let aims: &[Aim] = if self.scale.is_none() { &FIRST_AIMS } else { &LATER_AIMS };
        (0..envs).map(|_| self.plan(aims[self.planned % aims.len()])).collect()
    }

    /// The plans of a round of many episodes: the styles that did best, and the simplest.
    pub(super) fn long_plans(&mut self, envs: usize) -> Vec<Plan> {
        let space = self.terms.space();
        let held = |index| Style::Blind(Blind::Held(held_action(space, index)));
        let best_of = |archive: &Archive| Some(archive.best()?.style.clone());
        let survivor = best_of(&self.lives);
        let styles = [
            self.has_policy.then_some((Style::Policy, 0.0)),
            survivor.clone().map(|style| (style, 0.0)),
            Some((held(0), 0.0)),
            Some((held(1), 0.0)),
            best_of(&self.controllers).map(|style| (style, 0.0)),
            Some((Style::Watching(Watching::Learned), 0.0)),
            survivor.map(|style| (style, NOISES[2])),
            best_of(&self.gains).map(|style| (style, 0.0)),
            Some((held(2), 0.0)),
        ];
        let styles = styles.into_iter().flatten().take(envs);
        styles.map(|(style, noise)| Plan { noise, ..self.fresh(style) }).collect()
    }

    fn plan(&mut self, aim: Aim) -> Plan {
        self.planned += 1;
        let space = self.terms.space();
        let style = match aim {
            Aim::Held => {
                self.held += 1;
                Style::Blind(Blind::Held(held_action(space, self.held - 1)))
            }
            Aim::Policy if self.has_policy => return self.noisy(Style::Policy),
            Aim::Random | Aim::Policy => Style::Random,
            Aim::Sticky => Style::Blind(Blind::sticky(&mut self.rng)),
            Aim::Alternating => Style::Blind(Blind::alternating(space, &mut self.rng)),
            Aim::Learned => return self.noisy(Style::Watching(Watching::Learned)),
            Aim::NewController => self.new_controller(),
            Aim::BetterController => return self.better_controller(),
            Aim::LongerLife | Aim::MoreReward | Aim::RareCell => return self.branch(aim),
        };
        self.fresh(style)
    }

    /// A plan for a seed that has not been played.
    fn fresh(&mut self, style: Style) -> Plan {
        let seed = self.next_seed;
        self.next_seed = seed.wrapping_add(1);
        Plan { seed, opening: None, style, noise: 0.0, salt: self.rng.random() }
    }

    fn noisy(&mut self, style: Style) -> Plan {
        let noise = *NOISES.choose(&mut self.rng).expect("there are some");
        Plan { noise, ..self.fresh(style) }
    }

    fn new_controller(&mut self) -> Style {
        let outputs = self.terms.space().of_agents[0].len();
        Style::Watching(Watching::Linear(Controller::draw(&mut self.rng, self.features, outputs)))
    }

    fn better_controller(&mut self) -> Plan {
        let Some(Entry {
            style: style @ Style::Watching(Watching::Linear(parent)), best_at, ..
        }) = self.controllers.pick(&mut self.rng)
        else {
            let style = self.new_controller();
            return self.fresh(style);
        };
        if *best_at >= self.full_life && self.rng.random() {
            return self.noisy(style.clone());
        }
        let child = parent.mutated(&mut self.rng);
        self.fresh(Style::Watching(Watching::Linear(child)))
    }

    /// A plan that takes the start of an earlier play again, and then goes another way.
    fn branch(&mut self, aim: Aim) -> Plan {
        let rng = &mut self.rng;
        let archive = match aim {
            Aim::LongerLife if self.longest_life < self.full_life || rng.random() => {
                Some(&self.lives)
            }
            Aim::MoreReward => Some(&self.gains),
            _ => None,
        };
        let mut parent_style = None;
        let way = match archive.and_then(|archive| archive.pick(rng)) {
            Some(entry) => {
                parent_style = Some(entry.style.clone());
                let steps_back = log_uniform(rng, entry.best_at + 1) - 1;
                Some((entry.episode.clone(), entry.best_at - steps_back))
            }
            None => self.cells.pick(rng).cloned(),
        };
        let (style, noise) = match (rng.random_range(0..8), parent_style) {
            (0 | 1, Some(style)) => (style, NOISES[4]),
            (0 | 2 | 3, _) => (Style::Blind(Blind::sticky(rng)), 0.0),
            (4, _) => (Style::Blind(Blind::held(self.terms.space(), rng)), 0.0),
            _ => (Style::Random, 0.0),
        };
        let Some((Replay { seed, play }, steps)) = way else { return self.fresh(style) };
        Plan { seed, opening: Some((play, steps)), style, noise, salt: self.rng.random() }
    }

    /// Sets the numbers at `places` of an action, which are those of an agent with these features.
    pub(super) fn choose(
        &self,
        style: &Watching,
        features: &[f32],
        places: &[usize],
        action: &mut [f64],
    ) {
        let scale = self.scale.as_ref().expect("the first round does not watch");
        for (slot, &place) in places.iter().enumerate() {
            let number = &self.terms.space().numbers[place];
            action[place] = match style {
                Watching::Linear(controller) => {
                    controller.value(scale.scaled(features), slot, number)
                }
                Watching::Learned => self.table.value(scale, features, slot, number),
            };
        }
    }

    pub(super) fn learn(&mut self, runs: Vec<Run>) -> Progress {
        let scale = self.scale.take().unwrap_or_else(|| Scale::of(&runs, self.features));
        self.table.learn(&runs, &scale, self.terms.space());
        let mut progress = Progress::default();
        let earlier_gain = self.gains.best().map(|entry| entry.score[0]);
        for run in runs.iter().filter(|run| run.life > 0) {
            let episode = Replay::new(run.plan.seed, run.play.head(run.life));
            progress.has_new_value |= self.cells.visit(run, &episode, &scale, self.features);
            progress.has_longer_life |= run.life.min(self.full_life) > self.longest_life;
            self.rank(run, episode);
        }
        let best_gain = self.gains.best().map(|entry| entry.score[0]);
        progress.has_new_value |= best_gain > earlier_gain;
        self.cells.sort();
        self.scale = Some(scale);
        progress
    }

    fn rank(&mut self, run: &Run, episode: Replay) {
        let life = run.life.min(self.full_life);
        self.longest_life = self.longest_life.max(life);
        let entry = |score, best_at| Entry {
            score,
            episode: episode.clone(),
            best_at,
            style: run.plan.style.clone(),
        };
        let by_life = || entry([run.life as f64, run.gain], life);
        self.lives.offer(by_life());
        if matches!(run.plan.style, Style::Watching(Watching::Linear(_)))
            && run.plan.opening.is_none()
        {
            self.controllers.offer(by_life());
        }
        // Rewards that are all costs have no peak, and then it is the whole episode that counts.
        let (peak, peak_at) = if run.peak.1 > 0 { run.peak } else { (run.gain, life) };
        self.gains.offer(entry([peak, -(peak_at as f64)], peak_at));

        let earliest = self.earliest_end.as_ref().map_or(self.full_life, |end| end.play.steps());
        if run.has_ended && run.life < earliest {
            self.earliest_end = Some(episode);
        }
    }

    /// The plays that other checks take too. `longest_of_drive` is the longest episode that random
    /// actions ended, or 0.
    pub(super) fn highlights(&self, longest_of_drive: usize) -> Vec<Replay> {
        let is_longer = |entry: &&Entry| longest_of_drive > 0 && entry.best_at > longest_of_drive;
        let ends_early = longest_of_drive > 0 && longest_of_drive < self.full_life;
        let candidates = [
            self.lives.best().filter(is_longer).map(|entry| &entry.episode),
            self.earliest_end.as_ref().filter(|_| !ends_early),
            self.gains.best().map(|entry| &entry.episode),
            self.cells.rarest(),
        ];
        let mut highlights: Vec<Replay> = Vec::new();
        for candidate in candidates.into_iter().flatten() {
            let is_known = highlights.iter().any(|known| Arc::ptr_eq(&known.play, &candidate.play));
            if !is_known && candidate.play.steps() > 0 {
                highlights.push(candidate.clone());
            }
        }
        highlights
    }
}
