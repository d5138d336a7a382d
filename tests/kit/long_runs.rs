//! Faults that show only late in a run, however large its frames are.

use std::sync::atomic::{AtomicU64, Ordering};

use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Environment, Spaces, Transition};
use scrutineer::{Check, FindingKind, Kit, Report, Status, Subject, from_env};

use crate::support::{assert_contains, kit, mapping, part, result};

/// The frames of a few dozen steps are too large to keep.
const PIXELS: usize = 16 << 10;
const MARKED_PIXEL: usize = 9_000;

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    None,
    /// The last frame of an episode has a number that all envs of the process share.
    SharedLastFrame,
    /// A flag that an end sets survives the reset, and the next step shows and clears it.
    FlagLastsOneStep,
    /// The score survives a reset, and only the last frame of an episode shows it.
    ScoreSurvives,
}

struct Game {
    mistake: Mistake,
    length: u32,
    rng: Rng,
    steps: u32,
    score: u8,
    has_just_ended: bool,
}

impl Environment for Game {
    type Observation = u8;
    type Action = bool;

    fn reset(&mut self, seed: u64, pixels: &mut [u8]) {
        self.rng = Rng::new(seed);
        self.steps = 0;
        if self.mistake != Mistake::ScoreSurvives {
            self.score = 0;
        }
        if self.mistake != Mistake::FlagLastsOneStep {
            self.has_just_ended = false;
        }
        pixels[..8].copy_from_slice(&self.rng.next_u64().to_le_bytes());
        pixels[MARKED_PIXEL] = 0;
    }

    fn step(&mut self, _: &mut [bool], pixels: &mut [u8]) -> Transition {
        static ENDS: AtomicU64 = AtomicU64::new(0);
        self.steps += 1;
        self.score = self.score.wrapping_add(1);
        pixels[..8].copy_from_slice(&self.rng.next_u64().to_le_bytes());
        pixels[MARKED_PIXEL] = u8::from(self.has_just_ended);
        self.has_just_ended = self.steps == self.length;
        if self.has_just_ended {
            pixels[MARKED_PIXEL] = match self.mistake {
                Mistake::SharedLastFrame => ENDS.fetch_add(1, Ordering::Relaxed) as u8,
                _ => self.score,
            };
        }
        Transition { reward: 0.0, terminal: self.has_just_ended }
    }
}

fn game(mistake: Mistake, length: u32, max_steps: Option<u32>) -> impl Component {
    let spaces = Spaces {
        observation: Channel::new("pixels").shape([PIXELS]),
        action: Channel::new("fire"),
        rewards: 0.0..=1.0,
        max_steps,
    };
    from_env(spaces, move || Game {
        mistake,
        length,
        rng: Rng::new(0),
        steps: 0,
        score: 0,
        has_just_ended: false,
    })
}

fn only(check: &str) -> Kit {
    kit().envs(2).only(check)
}

#[track_caller]
fn assert_fails_at(report: &Report, check: &str, step: usize) {
    let found = result(report, check);
    assert_eq!(found.status, Status::Fail, "{report}");
    assert_eq!(found.at.step, Some(step), "{report}");
    assert_contains(&found.message, &format!("`pixels[{MARKED_PIXEL}]` is "));
}

#[test]
fn the_last_frame_of_a_long_episode_is_compared_whether_or_not_a_limit_is_declared() {
    for (length, max_steps) in [(300, Some(300)), (2_500, None)] {
        let faulty = game(Mistake::SharedLastFrame, length, max_steps);
        let report = only("determinism").component(&faulty).unwrap();
        assert_fails_at(&report, "determinism", length as usize - 1);
    }
}

#[test]
fn a_reset_is_tried_just_as_an_episode_ends() {
    let faulty = game(Mistake::FlagLastsOneStep, 200, Some(200));
    for check in ["reset.exact", "regenerate.masked"] {
        assert_fails_at(&only(check).component(&faulty).unwrap(), check, 200);
    }
}

#[test]
fn a_reset_is_followed_through_a_whole_episode() {
    let faulty = game(Mistake::ScoreSurvives, 200, Some(200));
    assert_fails_at(&only("reset.exact").component(&faulty).unwrap(), "reset.exact", 399);
}

#[test]
fn a_note_says_how_far_its_check_got() {
    let correct = game(Mistake::None, 600, Some(600));
    let report = only("determinism").only("reset.exact").component(&correct).unwrap();
    report.assert_ok();
    let determinism = result(&report, "determinism");
    assert_contains(&determinism.message, "2 envs over 1280 steps, past an end");
    assert_eq!(determinism.details["long_run_steps"], 1_280);

    let narrowed = only("determinism").steps(100).component(&correct).unwrap();
    assert_contains(&result(&narrowed, "determinism").message, "100 steps, with no end");
}

#[test]
fn a_limit_that_no_drive_gets_to_is_not_green_unless_the_steps_are_given() {
    let boundless = game(Mistake::None, 20, Some(u32::MAX));
    let report = only("env.episodes").component(&boundless).unwrap();
    assert_eq!(result(&report, "env.episodes").kind, Some(FindingKind::FellShort), "{report}");
    only("env.episodes").steps(100).component(&boundless).unwrap().assert_ok();
}

#[test]
fn a_check_of_the_users_own_gets_every_frame() {
    let count_frames = Check::new("frames", |subject: &Subject<'_>| {
        let baseline = subject.baseline(&subject.batches()[0])?;
        Ok(baseline.snapshot().frames().count().to_string())
    });
    let kit = kit().check(count_frames).only("frames").only("determinism").steps(32);
    let report = kit.component(&game(Mistake::None, 20, Some(20))).unwrap();
    assert_eq!(result(&report, "frames").message, "32");
}

/// A component whose scratch counts steps, and whose result changes once the count is `threshold`.
fn ageing(threshold: u32, reset_clears_the_age: bool) -> impl Component {
    part(Declaration::new("ageing").stateful().cpu_only(), move |b| {
        let age = b.scratch::<u32>("age", 1)?;
        let level = b.output(Channel::<u32>::new("level"))?;
        let step = b.per_env("step", move |age: &mut u32, level: &mut u32| {
            *age = age.wrapping_add(1);
            *level += if *age > threshold { 2 } else { 1 };
        })?;
        let reset =
            b.per_env("reset", move |selected: &bool, age: &mut u32, level: &mut u32| {
                if *selected {
                    *level = 0;
                    *age = if reset_clears_the_age { 0 } else { *age };
                }
            })?;
        let instance =
            Instance::new(move |ctx| ctx.launch(step, Threads::per_env(1), (age, level)));
        Ok(instance.with_reset(move |ctx, mask| {
            ctx.launch(reset, Threads::per_env(1), (mask, age, level))
        }))
    })
}

#[test]
fn scratch_that_a_reset_leaves_is_followed_until_it_shows() {
    let report = only("reset.exact").component(&ageing(5_000, false)).unwrap();
    assert_eq!(result(&report, "reset.exact").at.step, Some(5_000), "{report}");

    let report = only("reset.exact").component(&ageing(5_000, true)).unwrap();
    report.assert_ok();
    assert_eq!(result(&report, "reset.exact").details["long_run_steps"], 1_024);
}

#[test]
fn state_that_is_not_declared_is_seen_when_it_shows_only_late() {
    let warms_up = part(Declaration::new("warms_up").cpu_only(), |b| {
        let calls = AtomicU64::new(0);
        let envs = b.envs() as u64;
        mapping(b, move |seed| seed + u64::from(calls.fetch_add(1, Ordering::Relaxed) > 500 * envs))
    });
    let report = only("statelessness").component(&warms_up).unwrap();
    let found = result(&report, "statelessness");
    assert_eq!((found.status, found.at.step), (Status::Fail, Some(1_024)), "{report}");
}

#[test]
fn work_that_only_every_hundredth_step_enqueues_is_seen() {
    let tidies_up = part(Declaration::new("tidies_up").stateful().cpu_only(), |b| {
        let total = b.output(Channel::<u32>::new("total"))?;
        let add = b.per_env("add", |total: &mut u32| *total += 1)?;
        let mut calls = 0;
        Ok(Instance::new(move |ctx| {
            calls += 1;
            if calls % 100 == 0 {
                ctx.fill(total, 0)?;
            }
            ctx.launch(add, Threads::per_env(1), (total,))
        })
        .with_reset(move |ctx, _| ctx.fill(total, 0)))
    });
    let report = only("hot_path.topology").component(&tidies_up).unwrap();
    let message = &result(&report, "hot_path.topology").message;
    assert_contains(message, "call 100 of `step` differs from the first");
}

#[test]
fn every_check_states_its_reach() {
    for about in scrutineer::catalogue() {
        assert!(!about.reach.is_empty(), "`{}` states no reach", about.name);
    }
}
