//! An RL environment with continuous actions, written for one env.

use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{Environment, Spaces, Transition, from_env};

const MAX_STEPS: u32 = 50;
const TABLE_RADIUS: f32 = 1.2;

/// A game in which the agent pushes a puck to the middle of a round table before it slides off.
#[derive(Default)]
struct Puck {
    position: Vec2,
    velocity: Vec2,
    steps: u32,
}

impl Environment for Puck {
    type Observation = Vec2;
    type Action = f32;

    fn reset(&mut self, seed: u64, observation: &mut [Vec2]) {
        let mut rng = Rng::new(seed);
        let position = vec2(rng.range(-0.8, 0.8), rng.range(-0.8, 0.8));
        // Replacing the whole state leaves nothing behind from the last episode.
        *self = Self { position, velocity: Vec2::ZERO, steps: 0 };
        observation.copy_from_slice(&[self.position, self.velocity]);
    }

    fn step(&mut self, push: &mut [f32], observation: &mut [Vec2]) -> Transition {
        for force in push.iter_mut() {
            *force = force.clamp(-1.0, 1.0);
        }
        self.velocity = self.velocity * 0.9 + vec2(push[0], push[1]) * 0.02;
        self.position += self.velocity;
        self.steps += 1;
        observation.copy_from_slice(&[self.position, self.velocity]);
        let distance = self.position.length();
        let terminal = distance > TABLE_RADIUS || self.steps == MAX_STEPS;
        Transition { reward: -distance, terminal }
    }
}

/// Returns the puck game as a plugin.
pub fn puck() -> impl Component {
    let spaces = Spaces {
        observation: Channel::new("state").shape([2]).within(vec2(-1.5, -1.5), vec2(1.5, 1.5)),
        action: Channel::new("push").shape([2]).within(-2.0, 2.0),
        rewards: -1.5..=0.0,
        max_steps: Some(MAX_STEPS),
    };
    from_env(spaces, Puck::default).named("puck")
}
