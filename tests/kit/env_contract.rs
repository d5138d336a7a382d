//! The parts of an environment's contract, with faults of each and correct code that looks alike.

use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{EnvIo, Part, Resets, Role, World};
use scrutineer::{Status, from_world};

use crate::games::*;
use crate::support::*;

const TEAM: Setup = Setup { agents: 3, agents_leave: true, ..SOLO };
const SAME_STEP: Setup = Setup { resets: Resets::SameStep, has_final_view: true, ..SOLO };
const EDGE: f32 = 5.0;

/// Each agent walks until it falls off the edge or time runs out.
fn walk_to_the_edge(game: &mut Game) {
    game.walk();
    for agent in game.living() {
        game.terminal[agent] = game.places[agent].abs() > EDGE;
        game.truncation[agent] = game.steps == LIMIT;
        game.rewards[agent] = f32::from(game.places[agent] > 0.0);
    }
}

fn has_ended(game: &Game, agent: usize) -> bool {
    game.terminal[agent] || game.truncation[agent]
}

/// As `walk_to_the_edge`, and those that end leave.
fn walk_and_leave(game: &mut Game) {
    walk_to_the_edge(game);
    for agent in game.living() {
        game.alive[agent] = !has_ended(game, agent);
    }
}

#[test]
fn each_way_to_reset_is_green() {
    let required = ["env.episodes", "env.truncation", "env.final_observation", "env.actions"];
    assert_green(&required, &game(SOLO, walk_to_the_edge));
    let in_the_same_step = |game: &mut Game| {
        walk_to_the_edge(game);
        if has_ended(game, 0) {
            game.final_view = game.view();
            game.start();
        }
    };
    assert_green(&required, &game(SAME_STEP, in_the_same_step));
    for resets in [Resets::NextStep, Resets::BeforeNextStep] {
        let by_its_last_flag = move |game: &mut Game| {
            if has_ended(game, 0) {
                game.start();
                (game.terminal[0], game.truncation[0]) = (false, false);
                if resets == Resets::NextStep {
                    return;
                }
            }
            walk_to_the_edge(game);
        };
        assert_green(&required, &game(Setup { resets, ..SOLO }, by_its_last_flag));
    }
}

#[test]
fn a_flag_that_sticks_is_found_even_if_only_a_search_ever_sets_it() {
    let setup = Setup { resets: Resets::SameStep, limit: None, ..SOLO };
    let never_clears = |game: &mut Game| {
        game.walk();
        if game.places[0] > 500.0 {
            game.terminal[0] = true;
            game.start();
        }
    };
    let stuck = judged("env.episodes", &game(setup, never_clears));
    assert_contains(&stuck.message, "no episode has started since one ended at step 499");
    assert_contains(stuck.repeat.as_ref().unwrap(), ":1x500\")");
}

#[test]
fn a_time_out_must_not_be_terminal() {
    let for_the_last_agent = |game: &mut Game| {
        walk_and_leave(game);
        game.terminal[2] |= game.truncation[2];
    };
    assert_fails("env.truncation", "agent 2's `terminal` is set", &game(TEAM, for_the_last_agent));
    let in_place_of_truncation = |game: &mut Game| {
        walk_to_the_edge(game);
        game.terminal[0] |= std::mem::take(&mut game.truncation[0]);
    };
    assert_fails("env.truncation", "run out of time", &game(SOLO, in_place_of_truncation));

    let always_over_early = |game: &mut Game| {
        game.walk();
        game.terminal[0] = game.steps == LIMIT / 2;
    };
    let early = judged("env.truncation", &game(SOLO, always_over_early));
    assert_eq!(early.status, Status::Skip);
    assert_contains(&early.message, "no episode lasted over 10 of its 20 steps");
}

#[test]
fn the_last_observation_must_be_the_episodes_own() {
    let check = "env.final_observation";
    let resets_too_soon = |game: &mut Game| {
        walk_to_the_edge(game);
        if has_ended(game, 0) {
            game.start();
        }
    };
    assert_fails(check, "like an episode's first", &game(SOLO, resets_too_soon));
    assert_fails(check, "is the same, whatever came before", &game(SAME_STEP, resets_too_soon));
    let copies_late_after_a_fall = |game: &mut Game| {
        walk_to_the_edge(game);
        game.final_view = game.view();
        if has_ended(game, 0) {
            game.start();
        }
        if game.terminal[0] {
            game.final_view = game.view();
        }
    };
    assert_fails(check, "is an episode's first", &game(SAME_STEP, copies_late_after_a_fall));

    let blank_after_a_fall = |game: &mut Game| {
        walk_to_the_edge(game);
        if game.terminal[0] {
            (game.places[0], game.steps) = (0.0, 0);
        }
    };
    assert_green(&[check], &game(SOLO, blank_after_a_fall));
}

#[test]
fn agents_must_end_by_a_flag_and_stay_out() {
    let check = "env.agents";
    let notes = assert_green(&[check], &game(TEAM, walk_and_leave));
    assert_contains(&notes, "the dead had no effect in");

    let vanishes = |game: &mut Game| {
        walk_and_leave(game);
        game.terminal[1] = false;
    };
    assert_fails(check, "agent 1 leaves with no flag", &game(TEAM, vanishes));
    assert_fails(check, "has ended, but is still alive", &game(TEAM, walk_to_the_edge));
    let returns = |game: &mut Game| {
        walk_and_leave(game);
        game.alive[0] |= game.steps == LIMIT - 2;
    };
    assert_fails(check, "agent 0 is back", &game(TEAM, returns));
    let only_the_first_times_out = |game: &mut Game| {
        game.walk();
        game.truncation[0] = game.steps.is_multiple_of(LIMIT);
    };
    let crowd = Setup { agents: 3, ..SOLO };
    assert_fails(check, "but not agent 1", &game(crowd, only_the_first_times_out));
}

#[test]
fn one_agent_must_not_get_every_reward_though_all_may_share_one() {
    let to_the_first = |game: &mut Game| {
        walk_and_leave(game);
        game.rewards = vec![game.rewards.iter().sum::<f32>() / 3.0, 0.0, 0.0];
    };
    assert_fails("env.agents", "agent 0 gets every reward", &game(TEAM, to_the_first));
    let shared = |game: &mut Game| {
        walk_and_leave(game);
        game.rewards = vec![game.rewards.iter().sum::<f32>() / 3.0; 3];
    };
    assert_green(&["env.agents"], &game(TEAM, shared));
}

#[test]
fn agents_may_start_again_on_their_own() {
    let respawns = |game: &mut Game| {
        walk_to_the_edge(game);
        for agent in (0..3).filter(|&agent| game.terminal[agent]) {
            game.places[agent] = 0.0;
        }
    };
    assert_green(&["env.agents", "env.episodes"], &game(Setup { agents: 3, ..SOLO }, respawns));
}

#[test]
fn each_action_must_change_something() {
    let ignored = |game: &mut Game| {
        game.strides[0] = game.rng.uniform();
        walk_to_the_edge(game);
    };
    assert_fails("env.actions", "`stride` changes nothing", &game(SOLO, ignored));
    let last_reads_the_first = |game: &mut Game| {
        game.strides[2] = game.strides[0];
        walk_and_leave(game);
    };
    assert_fails("env.actions", "of agent 2 changes nothing", &game(TEAM, last_reads_the_first));
}

#[test]
fn a_bandit_an_endless_task_and_a_sparse_reward_are_green() {
    let bandit = |game: &mut Game| {
        game.rewards[0] = f32::from(game.rng.uniform() < 0.5 + game.strides[0] / 4.0);
        game.terminal[0] = true;
    };
    let notes = assert_green(&["env.actions"], &game(Setup { limit: Some(1), ..SOLO }, bandit));
    assert_contains(&notes, "128 of 128 seeds end at once");
    assert_contains(&notes, "`view` never changed at [1]");

    assert_green(&["env.actions"], &game(Setup { limit: None, ..SOLO }, Game::walk));
    let sparse = |game: &mut Game| {
        game.walk();
        game.terminal[0] = game.places[0] > 18.0;
        game.truncation[0] = game.steps == LIMIT;
        game.rewards[0] = f32::from(game.terminal[0]);
    };
    let notes = assert_green(&["env.truncation"], &game(SOLO, sparse));
    assert_contains(&notes, "`reward` in [0, 1] of [0, 1]");
}

/// Takes one of `cards` cards in each step. It panics at an illegal action.
#[derive(Clone, Copy)]
struct Deck {
    hand: u64,
    turns: usize,
    taken: usize,
    card: Part<f32>,
    bet: Part<i32>,
    left: Part<bool>,
    score: Part<u64>,
    terminal: Part<bool>,
}

impl World for Deck {
    fn reset(&mut self, seed: u64, io: &mut EnvIo) {
        (self.hand, self.taken) = (Rng::new(seed).next_u64(), 0);
        io[self.left].fill(true);
        io[self.score][0] = self.hand;
    }

    fn step(&mut self, io: &mut EnvIo) {
        let card = io[self.card][0];
        assert!(card.fract() == 0.0 && std::mem::take(&mut io[self.left][card as usize]));
        assert!((0..=1).contains(&io[self.bet][0]) && (10..=20).contains(&io[self.bet][1]));
        self.taken += 1;
        io[self.score][0] = self.hand.rotate_left(card as u32) ^ io[self.bet][1] as u64;
        io[self.terminal][0] = self.taken == self.turns;
    }
}

fn deck(most_turns: i64) -> impl Component {
    let deck = from_world(|env| {
        let card = env.action(Channel::new("card").within(0.0, 4.0).discrete())?;
        env.reward(0.0..=0.0)?;
        let deck = Deck {
            hand: 0,
            turns: env.param("turns")?,
            taken: 0,
            card,
            bet: env.action(Channel::new("bet").shape([2]).within_each([0..=1, 10..=20]))?,
            left: env.mask(card, 5)?,
            score: env.observation(Channel::new("score"))?,
            terminal: env.terminal()?,
        };
        Ok(move || deck)
    });
    deck.param(Param::int("turns", 3).range(1.0, most_turns as f64).step_limit())
}

#[test]
fn actions_keep_to_their_masks_and_their_ranges_and_a_parameter_may_be_the_limit() {
    kit().require("env.actions").require("params.sweep").component(&deck(5)).unwrap().assert_ok();
    let kit = kit().only("env").param("turns", 6);
    let report = kit.component(&deck(6)).unwrap();
    assert_eq!(result(&report, "env.episodes").status, Status::Fail, "{report}");
}

/// A batched environment that counts its steps, and must be reset after an end.
fn batched_timer(is_time_out_terminal: bool) -> impl Component {
    let declaration = Declaration::new("timer").environment(Some(LIMIT)).resets(Resets::ByCaller);
    part(declaration.cpu_only(), move |b| {
        let push = b.bound_input(Channel::<u32>::new("push").within(0, 1))?;
        let state = b.output(Channel::<u32>::new("state").shape([2]))?;
        let terminal = b.output(Channel::<bool>::new("terminal"))?;
        let late = b.output(Channel::<bool>::new("late").role(Role::Truncation))?;
        let step = move |push: &u32, state: &mut [u32], terminal: &mut bool, late: &mut bool| {
            assert!(!*late, "it is stepped after its end");
            state[0] += 1;
            state[1] += push;
            *late = state[0] == LIMIT;
            *terminal = *late && is_time_out_terminal;
        };
        let reset = |mask: &bool, state: &mut [u32], terminal: &mut bool, late: &mut bool| {
            if *mask {
                state.fill(0);
                (*terminal, *late) = (false, false);
            }
        };
        let (step, reset) = (b.per_env("step", step)?, b.per_env("reset", reset)?);
        let threads = Threads::per_env(1);
        let instance =
            Instance::new(move |ctx| ctx.launch(step, threads, (push, state, terminal, late)));
        Ok(instance
            .with_reset(move |ctx, mask| ctx.launch(reset, threads, (mask, state, terminal, late))))
    })
}

#[test]
fn a_batched_environment_is_reset_by_the_kit_and_its_fields_have_roles() {
    assert_green(&["env.episodes", "env.truncation", "env.actions"], &batched_timer(false));
    assert_fails("env.truncation", "run out of time", &batched_timer(true));
}
