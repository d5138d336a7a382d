//! The calls that a component is taken through, and how a message spells them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::Batch;

const MOST_ENVS_SHOWN: usize = 8;
const MOST_CALLS_SHOWN: usize = 12;

type Mask = Vec<bool>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Move {
    /// Attaching, or for a used instance putting all envs back at their first source and resetting
    /// them.
    Start,
    Step(usize),
    /// Gives all envs this value of a dynamic parameter.
    Set(String, f64),
    Reset(Mask),
    Regenerate(Mask),
    /// The producer generates and `on_generate` is called, but the subject alone is not reset.
    RegenerateWithoutReset(Mask),
    /// A regeneration and a step, as the one graph of a training loop has them.
    Cycle(Mask, usize),
}

impl Move {
    pub(super) fn mask(&self) -> Option<&[bool]> {
        match self {
            Self::Start | Self::Step(_) | Self::Set(..) => None,
            Self::Reset(mask)
            | Self::Regenerate(mask)
            | Self::RegenerateWithoutReset(mask)
            | Self::Cycle(mask, _) => Some(mask),
        }
    }

    pub(super) fn step(&self) -> Option<usize> {
        if let Self::Step(step) | Self::Cycle(_, step) = self { Some(*step) } else { None }
    }
}

/// Moves, each with whether the result is read after it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Script(pub(super) Vec<(Move, bool)>);

impl Script {
    pub(crate) fn start() -> Self {
        Self(vec![(Move::Start, false)])
    }

    /// Steps with a reset and a regeneration among them. An env's seed decides whether it is
    /// selected, so that it has the same history in any batch.
    pub(crate) fn usual(batch: &Batch, steps: usize) -> Self {
        let every =
            |period, phase| batch.seeds().iter().map(|seed| seed % period == phase).collect();
        let (half, late) = (steps / 2, steps * 3 / 4);
        let reset = Self::start().steps(0..half).then(Move::Reset(every(3, 0))).steps(half..late);
        reset.then(Move::Regenerate(every(2, 1))).steps(late..steps)
    }

    /// The first half of its moves, and the rest.
    pub(crate) fn halves(mut self) -> [Self; 2] {
        let rest = self.0.split_off(self.0.len() / 2);
        [self, Self(rest)]
    }

    /// What is left of a script once its first step has been made.
    pub(crate) fn after_step_0(&self) -> Self {
        let made =
            self.0.iter().position(|(it, _)| it.step().is_some()).map_or(0, |first| first + 1);
        Self(self.0[made..].to_vec())
    }

    pub(crate) fn then(mut self, next: Move) -> Self {
        self.0.push((next, false));
        self
    }

    /// Reads the result after the last move.
    pub(crate) fn look(mut self) -> Self {
        self.0.last_mut().into_iter().for_each(|(_, is_read)| *is_read = true);
        self
    }

    pub(crate) fn steps(self, steps: Range<usize>) -> Self {
        steps.fold(self, |script, step| script.then(Move::Step(step)).look())
    }

    pub(crate) fn unseen(self, steps: Range<usize>) -> Self {
        steps.map(Move::Step).fold(self, Self::then)
    }
}

/// When a frame was read.
#[derive(Clone, Debug)]
pub(crate) struct Moment {
    pub(super) moves: Arc<[Move]>,
    /// How many of them had been made.
    pub(super) made: usize,
    pub(crate) has_valid_source: Vec<bool>,
    /// For each field, whether it is an alias that no step has just brought up to date.
    pub(crate) is_stale: Vec<bool>,
}

impl Moment {
    /// "at step 3"
    pub(crate) fn when(&self) -> String {
        let made = &self.moves[..self.made];
        match (made.last().and_then(Move::step), made.iter().rev().find_map(Move::step)) {
            (Some(step), _) => format!("at step {step}"),
            (None, Some(step)) => format!("between step {step} and the next"),
            (None, None) => "before any step".to_owned(),
        }
    }

    pub(crate) fn calls(&self) -> String {
        spell(&self.moves[..self.made])
    }
}

/// "Calls: attach, steps 0 to 15, reset of envs [0, 2], step 16"
pub(super) fn spell(moves: &[Move]) -> String {
    let is_run = |one: &Move, next: &Move| {
        next.mask().is_none_or(|mask| matches!(next, Move::Cycle(..)) && !mask.contains(&true))
            && one.step().is_some_and(|step| next.step() == Some(step + 1))
    };
    let mut calls = Vec::new();
    for run in moves.chunk_by(is_run) {
        let envs = Selected(run[0].mask().unwrap_or_default());
        calls.extend(match run[0] {
            Move::Start if calls.is_empty() => Some("attach".to_owned()),
            Move::Start => Some("on_generate and reset of all envs".to_owned()),
            Move::Set(ref name, value) => Some(format!("set `{name}` to {value}")),
            Move::Reset(_) => Some(format!("reset of {envs}")),
            Move::Regenerate(_) | Move::Cycle(..) => Some(format!("regenerate {envs}")),
            Move::RegenerateWithoutReset(_) => Some(format!("regenerate {envs} with no reset")),
            Move::Step(_) => None,
        });
        calls.extend(run[0].step().map(|first| match run.len() {
            1 => format!("step {first}"),
            len => format!("steps {first} to {}", first + len - 1),
        }));
    }
    if let Some(left_out @ 2..) = calls.len().checked_sub(MOST_CALLS_SHOWN) {
        calls.splice(1..=left_out, [format!("{left_out} more calls")]);
    }
    format!("Calls: {}", calls.join(", "))
}

struct Selected<'a>(&'a [bool]);

impl fmt::Display for Selected<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let envs = Vec::from_iter((0..self.0.len()).filter(|&env| self.0[env]));
        match envs.len() {
            0 => f.write_str("no env"),
            1 => write!(f, "env {}", envs[0]),
            count if count == self.0.len() => f.write_str("all envs"),
            2..=MOST_ENVS_SHOWN => write!(f, "envs {envs:?}"),
            count => write!(f, "{count} envs from {:?} on", &envs[..MOST_ENVS_SHOWN]),
        }
    }
}
