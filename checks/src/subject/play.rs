//! The actions that one env takes after its reset, and how they are written down.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The most numbers in a replay that is read.
const MAX_NUMBERS: usize = 1 << 24;
/// The most runs of equal actions that a message shows.
const MAX_RUNS_SHOWN: usize = 12;
/// The most numbers of one action that a message shows.
const MAX_NUMBERS_SHOWN: usize = 8;

/// An action for each of the first steps. An action is the numbers of all inputs in turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Play {
    /// The numbers in each action.
    width: usize,
    numbers: Vec<f64>,
}

// Every number is finite.
impl Eq for Play {}

impl Play {
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn steps(&self) -> usize {
        self.numbers.len().checked_div(self.width).unwrap_or(0)
    }

    pub(crate) fn at(&self, step: usize) -> Option<&[f64]> {
        self.actions().nth(step)
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.numbers.chunks_exact(self.width.max(1))
    }

    pub(crate) fn push(&mut self, action: &[f64]) {
        self.width = action.len();
        self.numbers.extend_from_slice(action);
    }

    /// Its first `steps` steps, or all if it has fewer.
    pub(crate) fn head(&self, steps: usize) -> Self {
        let len = steps.min(self.steps()) * self.width;
        Self { width: self.width, numbers: self.numbers[..len].to_vec() }
    }

    /// Each action, with the number of steps in a row that take it.
    pub(crate) fn runs(&self) -> Vec<(&[f64], usize)> {
        let mut runs: Vec<(&[f64], usize)> = Vec::new();
        for action in self.actions() {
            match runs.last_mut() {
                Some((last, steps)) if *last == action => *steps += 1,
                _ => runs.push((action, 1)),
            }
        }
        runs
    }

    /// Its first runs, for a message.
    pub(crate) fn summary(&self) -> String {
        let runs = self.runs();
        let mut words = Vec::new();
        for &(action, steps) in runs.iter().take(MAX_RUNS_SHOWN) {
            let mut word = join_numbers(&action[..action.len().min(MAX_NUMBERS_SHOWN)]);
            if action.len() > MAX_NUMBERS_SHOWN {
                word += "/...";
            }
            words.push(if steps == 1 { word } else { format!("{word} for {steps} steps") });
        }
        let left_out: usize = runs.iter().skip(MAX_RUNS_SHOWN).map(|(_, steps)| steps).sum();
        if left_out > 0 {
            words.push(format!("and {left_out} more"));
        }
        if words.is_empty() { "none".to_owned() } else { words.join(", ") }
    }
}

impl<'a> FromIterator<&'a [f64]> for Play {
    fn from_iter<I: IntoIterator<Item = &'a [f64]>>(actions: I) -> Self {
        let mut play = Self::default();
        actions.into_iter().for_each(|action| play.push(action));
        play
    }
}

fn join_numbers(action: &[f64]) -> String {
    // Most floats that are actions are `f32`s, which need fewer digits.
    let write = |&number: &f64| match number as f32 {
        short if f64::from(short) == number && number.fract() != 0.0 => short.to_string(),
        _ => number.to_string(),
    };
    action.iter().map(write).collect::<Vec<_>>().join("/")
}

/// A seed, and the actions that lead an environment from its reset to a failure.
///
/// Its text is as in `11:1x70,0,-1`. After the seed come the actions, where `x70` repeats one. An
/// action of several numbers has `/` between them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Replay {
    pub(crate) seed: u64,
    pub(crate) play: Arc<Play>,
}

impl Replay {
    pub(crate) fn new(seed: u64, play: Play) -> Self {
        Self { seed, play: Arc::new(play) }
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write = |(action, steps)| match steps {
            1 => join_numbers(action),
            _ => format!("{}x{steps}", join_numbers(action)),
        };
        let runs: Vec<_> = self.play.runs().into_iter().map(write).collect();
        write!(f, "{}:{}", self.seed, runs.join(","))
    }
}

/// Why a text is no [`Replay`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}: write a seed and then its actions, as in 11:1x70,0,-1")]
pub struct ReplayError(String);

impl FromStr for Replay {
    type Err = ReplayError;

    fn from_str(text: &str) -> Result<Self, ReplayError> {
        let refusal = |cause: &str| ReplayError(cause.to_owned());
        let (seed, runs) = text.split_once(':').ok_or_else(|| refusal("it has no `:`"))?;
        let seed = read(seed, "seed")?;
        let mut play = Play::default();
        for run in runs.trim().split_terminator(',') {
            let (action, steps) = run.split_once('x').unwrap_or((run, "1"));
            let steps: usize = read(steps, "number of steps")?;
            let action = action.split('/').map(|number| read(number, "number"));
            let action: Vec<f64> = action.collect::<Result<_, _>>()?;
            if !action.iter().all(|number| number.is_finite()) {
                return Err(refusal("an action is not finite"));
            }
            if play.steps() > 0 && action.len() != play.width {
                return Err(refusal("its actions differ in length"));
            }
            if steps > (MAX_NUMBERS - play.numbers.len()) / action.len() {
                return Err(ReplayError(format!("it has more than {MAX_NUMBERS} numbers")));
            }
            (0..steps).for_each(|_| play.push(&action));
        }
        Ok(Self::new(seed, play))
    }
}

fn read<T: FromStr>(word: &str, what: &str) -> Result<T, ReplayError> {
    let word = word.trim();
    word.parse().map_err(|_| ReplayError(format!("`{word:.20}` is no {what}")))
}

impl TryFrom<String> for Replay {
    type Error = ReplayError;

    fn try_from(text: String) -> Result<Self, ReplayError> {
        text.parse()
    }
}

impl From<Replay> for String {
    fn from(replay: Replay) -> Self {
        replay.to_string()
    }
}
