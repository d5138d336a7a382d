//! Streams that overlap are found whatever is made of their draws, and independent ones are not.

use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Environment, Spaces, Transition};
use scrutineer::{Report, Status, from_env, from_fn};
use serde::Serialize;

use crate::support::*;

/// Counts through one stream. With a stride of 0, each seed has a stream of its own instead.
struct Stream {
    key: u64,
    position: u64,
}

impl Stream {
    fn new(seed: u64, stride: u64) -> Self {
        Self { key: if stride == 0 { seed } else { 0 }, position: seed.wrapping_mul(stride) }
    }

    fn uniform(&mut self) -> f32 {
        self.position = self.position.wrapping_add(1);
        Rng::new(self.key).fork(self.position as usize).uniform()
    }
}

fn status(report: &Report) -> Status {
    result(report, "seeds.overlap").status
}

/// Asserts that `make` fails on streams that are `stride` draws apart, and passes on separate ones.
#[track_caller]
fn assert_found<T: Serialize>(stride: u64, make: fn(&mut Stream) -> T) {
    for (stride, wanted) in [(stride, Status::Fail), (0, Status::Pass)] {
        let plugin = from_fn(|seed| make(&mut Stream::new(seed, stride)));
        let report = kit().only("seeds.overlap").generator(&plugin).unwrap();
        assert_eq!(status(&report), wanted, "{report}");
    }
}

fn smooth_walk(stream: &mut Stream) -> Vec<f32> {
    let mut place = 100.0 * stream.uniform();
    let mut speed = 0.0;
    let mut step = || {
        speed = 0.9 * speed + stream.uniform() - 0.5;
        place += speed;
        place
    };
    (0..40).map(|_| step()).collect()
}

#[test]
fn a_walk_is_found_at_any_stride() {
    for stride in [1, 3, 16] {
        assert_found(stride, smooth_walk);
    }
}

#[test]
fn fields_of_other_ranges_and_types_are_found() {
    #[derive(Serialize)]
    struct Room {
        width: u8,
        light: f32,
        has_door: bool,
    }
    fn room(stream: &mut Stream) -> Room {
        Room {
            width: 3 + (6.0 * stream.uniform()) as u8,
            light: -stream.uniform().ln(),
            has_door: stream.uniform() < 0.3,
        }
    }
    assert_found(1, room);
    assert_found(2, |stream| [room(stream), room(stream)]);
}

#[test]
fn a_low_yield_hides_nothing() {
    for (stride, wanted) in [(1, Status::Fail), (0, Status::Pass)] {
        let rare = from_fn(|seed: u64| {
            let mut stream = Stream::new(seed, stride);
            let size = (stream.uniform(), 5.0 * stream.uniform());
            if Rng::new(!seed).below(8) == 0 { Ok(size) } else { Err(()) }
        });
        let report = kit().only("seeds.overlap").generator(&rare).unwrap();
        assert_eq!(status(&report), wanted, "{report}");
    }
}

struct Drift {
    stride: u64,
    stream: Stream,
    steps: u32,
}

impl Environment for Drift {
    type Observation = f32;
    type Action = f32;

    fn reset(&mut self, seed: u64, place: &mut [f32]) {
        self.stream = Stream::new(seed, self.stride);
        self.steps = 0;
        place[0] = 0.0;
    }

    fn step(&mut self, push: &mut [f32], place: &mut [f32]) -> Transition {
        self.steps += 1;
        place[0] += push[0] + self.stream.uniform();
        Transition { reward: 0.0, terminal: self.steps == 10 }
    }
}

#[test]
fn the_noise_of_an_environment_is_found() {
    for (stride, wanted) in [(1, Status::Fail), (0, Status::Pass)] {
        let spaces = Spaces {
            observation: Channel::new("place"),
            action: Channel::new("push").within(-1.0, 1.0),
            rewards: 0.0..=1.0,
            max_steps: Some(10),
        };
        let drift = from_env(spaces, move || Drift { stride, stream: Stream::new(0, 0), steps: 0 });
        let report = kit().only("seeds.overlap").component(&drift).unwrap();
        assert_eq!(status(&report), wanted, "{report}");
    }
}

/// Their draws follow a pattern over all seeds, but are no copies of those of a neighbour.
#[test]
fn linear_generators_that_start_from_the_bare_seed_pass() {
    fn congruential(state: &mut u32) -> u32 {
        *state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
        *state >> 16
    }
    fn xorshift(state: &mut u32) -> u32 {
        *state ^= *state << 13;
        *state ^= *state >> 17;
        *state ^= *state << 5;
        *state
    }
    for next in [congruential, xorshift] {
        for range in [6, 1000, u32::MAX] {
            let draws = from_fn(|seed| {
                let mut state = seed as u32 + 1;
                (0..48).map(|_| next(&mut state) % range).collect::<Vec<_>>()
            });
            let draws = draws.seed_bits(31);
            for seed in [11, 1_234_567] {
                let report = kit().seed(seed).only("seeds.overlap").generator(&draws).unwrap();
                assert_eq!(status(&report), Status::Pass, "{report}");
            }
        }
    }
}
