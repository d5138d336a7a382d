//! An environment's inputs as one list of numbers, which is an action.

use std::ops::Range;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use scrutineer_host::ChannelLayout;
use scrutineer_host::device::Value;
use scrutineer_sdk::ScalarType;

use crate::registry::{Finding, counted};
use crate::subject::play::Play;

/// One number of an action.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) is_whole: bool,
    /// The agent that chooses it, unless they all share it.
    pub(crate) agent: Option<usize>,
    scalar: ScalarType,
}

impl Number {
    /// The number of its values, which is infinite unless it is whole.
    pub(crate) fn values(&self) -> f64 {
        if self.is_whole { values_between([self.low, self.high]) } else { f64::INFINITY }
    }

    /// Its value at a `share` of the way from its least to its greatest.
    pub(crate) fn at(&self, share: f64) -> f64 {
        self.nearest(self.low + share * (self.high - self.low))
    }

    /// How far `value` is on the way from its least to its greatest.
    pub(crate) fn share(&self, value: f64) -> f64 {
        if self.high > self.low { (value - self.low) / (self.high - self.low) } else { 0.0 }
    }

    /// Its value that is nearest to 0.
    pub(crate) fn rest(&self) -> f64 {
        self.nearest(0.0)
    }

    /// The nearest to `value` of its ends and its rest.
    pub(crate) fn nearest_plain_value(&self, value: f64) -> f64 {
        let nearer = |one: f64, other: f64| {
            if (other - value).abs() < (one - value).abs() { other } else { one }
        };
        nearer(nearer(self.rest(), self.low), self.high)
    }

    /// Any of its values, each as likely as the others.
    pub(crate) fn draw(&self, rng: &mut ChaCha8Rng) -> f64 {
        let share: f64 = rng.random();
        if self.is_whole {
            self.nearest(self.low + (share * self.values()).floor())
        } else {
            self.at(share)
        }
    }

    /// The nearest value that it can have and its type can hold.
    fn nearest(&self, value: f64) -> f64 {
        let value = if self.is_whole { value.round() } else { value };
        // Unlike `clamp`, this gives a number for NaN too. Adding 0 takes the sign from a zero.
        let value = value.max(self.low).min(self.high) + 0.0;
        if self.scalar == ScalarType::F32 { f64::from(value as f32) } else { value }
    }
}

/// The number of whole numbers in a range.
pub(super) fn values_between([low, high]: [f64; 2]) -> f64 {
    high.floor() - low.ceil() + 1.0
}

/// The range of each lane of an input, unless one has none that can be drawn from.
pub(super) fn drawable_ranges(layout: &ChannelLayout) -> Option<Vec<[f64; 2]>> {
    let range_of = |lane| {
        let [low, high] = layout.bounds(lane).filter(|[low, high]| (high - low).is_finite())?;
        let [low, high] = if layout.is_whole() { [low.ceil(), high.floor()] } else { [low, high] };
        Some([low, high])
    };
    (0..layout.row_len() * layout.element.lanes()).map(range_of).collect()
}

/// The numbers of all inputs that have a range.
#[derive(Debug)]
pub(crate) struct ActionSpace {
    pub(crate) numbers: Vec<Number>,
    pub(crate) inputs: Vec<Input>,
    /// The places of each agent's numbers. Those that they share count as the first agent's.
    pub(crate) of_agents: Vec<Vec<usize>>,
}

/// An input's part of an action.
#[derive(Debug)]
pub(crate) struct Input {
    pub(crate) name: String,
    scalar: ScalarType,
    /// Its numbers. An input with no range has none.
    pub(crate) numbers: Range<usize>,
}

impl ActionSpace {
    pub(super) fn of(layouts: &[ChannelLayout], agents: usize) -> Self {
        let of_agents = vec![Vec::new(); agents];
        let mut space = Self { numbers: Vec::new(), inputs: Vec::new(), of_agents };
        for layout in layouts {
            let first = space.numbers.len();
            let scalar = layout.element.scalar();
            let ranges = drawable_ranges(layout).unwrap_or_default();
            let has_agents = agents > 1 && layout.shape.first() == Some(&agents);
            for (lane, &[low, high]) in ranges.iter().enumerate() {
                let agent = has_agents.then(|| lane / (ranges.len() / agents));
                let is_whole = layout.is_whole();
                space.of_agents[agent.unwrap_or(0)].push(space.numbers.len());
                space.numbers.push(Number { low, high: high.max(low), is_whole, agent, scalar });
            }
            let name = layout.name.clone();
            let numbers = first..space.numbers.len();
            space.inputs.push(Input { name, scalar, numbers });
        }
        space
    }

    pub(crate) fn width(&self) -> usize {
        self.numbers.len()
    }

    /// A random action.
    pub(crate) fn draw(&self, rng: &mut ChaCha8Rng) -> Vec<f64> {
        let mut action = vec![0.0; self.width()];
        self.draw_into(rng, &mut action);
        action
    }

    pub(crate) fn draw_into(&self, rng: &mut ChaCha8Rng, action: &mut [f64]) {
        for (value, number) in action.iter_mut().zip(&self.numbers) {
            *value = number.draw(rng);
        }
    }

    /// Gives an error unless every action of the user's replay is one of these.
    pub(crate) fn require_fits(&self, play: &Play) -> Result<(), Finding> {
        let misfit =
            |cause| Err(Finding::Error(format!("the replay is not this environment's: {cause}")));
        if play.steps() > 0 && play.width() != self.width() {
            return misfit(format!(
                "its actions have {}, not {}",
                counted(play.width(), "number"),
                self.width()
            ));
        }
        for (&value, number) in play.actions().flat_map(|action| action.iter().zip(&self.numbers)) {
            let stored =
                Value::number(number.scalar, Value::of_number(number.scalar, value).bytes());
            if number.nearest(value) != stored || (number.is_whole && stored != value) {
                let Number { low, high, .. } = number;
                return misfit(format!("{value} is no action from {low} to {high}"));
            }
        }
        Ok(())
    }

    /// Whether an action has a value for every input.
    pub(super) fn is_complete(&self) -> bool {
        self.inputs.iter().all(|input| !input.numbers.is_empty())
    }

    /// Appends an input's part of `action` to `bytes`.
    pub(super) fn encode(&self, input: usize, action: &[f64], bytes: &mut Vec<u8>) {
        let Input { scalar, numbers, .. } = &self.inputs[input];
        for &number in &action[numbers.clone()] {
            bytes.extend_from_slice(Value::of_number(*scalar, number).bytes());
        }
    }

    /// Sets an input's part of `action` to what its `row` holds, as far as that is in range.
    pub(crate) fn decode(&self, input: usize, row: &[u8], action: &mut [f64]) {
        let Input { scalar, numbers, .. } = &self.inputs[input];
        for (index, lane) in numbers.clone().zip(row.chunks_exact(scalar.size())) {
            action[index] = self.numbers[index].nearest(Value::number(*scalar, lane));
        }
    }

    /// Sets the first numbers of `action` to `values`, as far as those are in range.
    pub(super) fn copy_in_range(&self, values: &[f64], action: &mut [f64]) {
        for ((slot, &value), number) in action.iter_mut().zip(values).zip(&self.numbers) {
            *slot = number.nearest(value);
        }
    }

    /// Each number of an input, with its part of that input's `mask`.
    pub(crate) fn split_mask<'m>(
        &self,
        input: usize,
        mut mask: &'m [u8],
    ) -> impl Iterator<Item = (Number, &'m [u8])> {
        self.numbers[self.inputs[input].numbers.clone()].iter().map(move |&number| {
            let flags = mask.split_off(..number.values() as usize).expect("the mask fits");
            (number, flags)
        })
    }

    /// Replaces each illegal number in an input's `row` with a legal one, if there is one. Which one
    /// depends only on the number and the mask, so equal runs stay equal.
    pub(super) fn obey_mask(&self, input: usize, mask: &[u8], row: &mut [u8]) {
        let scalar = self.inputs[input].scalar;
        let lanes = row.chunks_exact_mut(scalar.size());
        for ((number, flags), lane) in self.split_mask(input, mask).zip(lanes) {
            let wanted = (Value::number(scalar, lane) - number.low) as usize;
            let mut legal = (0..flags.len()).filter(|&value| flags[value] != 0);
            let count = legal.clone().count();
            if count == 0 || flags.get(wanted).is_some_and(|&flag| flag != 0) {
                continue;
            }
            let taken = legal.nth(wanted % count).expect("there are so many");
            lane.copy_from_slice(Value::of_number(scalar, number.low + taken as f64).bytes());
        }
    }
}
