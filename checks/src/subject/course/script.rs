//! The calls that a component is taken through, and how a message lists them.

use std::ops::Range;
use std::sync::Arc;

use crate::registry::Finding;
use crate::subject::batch::Batch;

const MAX_ENVS_SHOWN: usize = 8;
const MAX_CALLS_SHOWN: usize = 12;

/// For each env, whether it is selected.
type Mask = Vec<bool>;

/// One thing that the kit does with a component.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Move {
    /// Attaches it. A used instance has all envs put back at their first source and reset.
    Start,
    /// Takes the step with this number.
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
    /// The number of the step that it takes, if it takes one.
    pub(super) fn step(&self) -> Option<usize> {
        match self {
            Self::Step(step) | Self::Cycle(_, step) => Some(*step),
            _ => None,
        }
    }

    /// The number of its step, if it does nothing else. A cycle may select no env.
    pub(super) fn bare_step(&self) -> Option<usize> {
        match self {
            Self::Cycle(mask, _) if mask.contains(&true) => None,
            _ => self.step(),
        }
    }
}

/// One move of a script.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Line {
    pub(super) action: Move,
    /// Whether the result is read after the move.
    pub(super) is_read: bool,
}

/// A list of moves, after some of which the result is read.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Script(pub(super) Vec<Line>);

impl Script {
    /// A script that begins with [`Move::Start`]. The default one goes on from earlier moves.
    pub(crate) fn start() -> Self {
        Self::default().then(Move::Start)
    }

    /// Steps with a reset and a regeneration among them. An env's seed decides whether it is
    /// selected, so that it has the same history in any batch.
    pub(crate) fn usual(batch: &Batch, steps: usize) -> Self {
        let reset = batch.seeds().iter().map(|seed| seed % 3 == 0).collect();
        let regenerated = batch.seeds().iter().map(|seed| seed % 2 == 1).collect();
        let half = steps / 2;
        let late = steps * 3 / 4;
        Self::start()
            .steps(0..half)
            .then(Move::Reset(reset))
            .steps(half..late)
            .then(Move::Regenerate(regenerated))
            .steps(late..steps)
    }

    /// Adds a move, after which the result is not read.
    pub(crate) fn then(mut self, action: Move) -> Self {
        self.0.push(Line { action, is_read: false });
        self
    }

    /// Reads the result after the last move.
    pub(crate) fn look(mut self) -> Self {
        if let Some(last) = self.0.last_mut() {
            last.is_read = true;
        }
        self
    }

    /// Adds steps, and reads the result after each.
    pub(crate) fn steps(self, steps: Range<usize>) -> Self {
        steps.fold(self, |script, step| script.then(Move::Step(step)).look())
    }

    /// Adds steps, after which the result is not read.
    pub(crate) fn unseen(self, steps: Range<usize>) -> Self {
        steps.fold(self, |script, step| script.then(Move::Step(step)))
    }

    /// The first half of its moves, and the rest.
    pub(crate) fn halves(mut self) -> [Self; 2] {
        let rest = self.0.split_off(self.0.len() / 2);
        [self, Self(rest)]
    }

    /// What is left of a script once its first step has been made.
    pub(crate) fn after_step_0(&self) -> Self {
        match self.0.iter().position(|line| line.action.step().is_some()) {
            Some(first_step) => Self(self.0[first_step + 1..].to_vec()),
            None => self.clone(),
        }
    }
}

/// When a frame was read.
#[derive(Clone, Debug)]
pub(crate) struct Moment {
    /// All moves of the run, which its frames share.
    pub(super) moves: Arc<[Move]>,
    /// How many of the moves had been made.
    pub(super) made: usize,
    /// For each env, whether the producer accepted it.
    pub(crate) has_valid_source: Vec<bool>,
    /// For each field, whether it is an alias that no step has just brought up to date.
    pub(super) stale_fields: Vec<bool>,
}

impl Moment {
    /// Whether a field is an alias that no step has just brought up to date.
    pub(crate) fn is_stale(&self, field: usize) -> bool {
        self.stale_fields.get(field) == Some(&true)
    }

    /// The moves that led to it.
    pub(crate) fn history(&self) -> History<'_> {
        History(&self.moves[..self.made])
    }
}

/// The moves that an instance has been taken through.
#[derive(Clone, Copy)]
pub(crate) struct History<'m>(pub(super) &'m [Move]);

impl History<'_> {
    fn last_step(self) -> Option<usize> {
        self.0.iter().rev().find_map(Move::step)
    }

    /// Says when its end is, as in "at step 3".
    pub(crate) fn when(self) -> String {
        let ends_with_step = self.0.last().and_then(Move::step).is_some();
        match self.last_step() {
            Some(step) if ends_with_step => format!("at step {step}"),
            Some(step) => format!("between step {step} and the next"),
            None => "before any step".to_owned(),
        }
    }

    /// Gives a finding the last step, and a failure a sentence that lists the calls.
    pub(crate) fn add_to(self, finding: Finding) -> Finding {
        finding
            .reword_failure(|message| format!("{message}. Calls: {}", self.list_calls()))
            .relocate(|at| at.at_step(self.last_step()))
    }

    /// Lists the calls, as in "attach, steps 0 to 15, reset of envs [0, 2], step 16".
    fn list_calls(self) -> String {
        let mut calls = Vec::new();
        for run in self.0.chunk_by(is_next_step) {
            if let Some(call) = describe_before_step(&run[0], calls.is_empty()) {
                calls.push(call);
            }
            match run[0].step() {
                Some(step) if run.len() == 1 => calls.push(format!("step {step}")),
                Some(first) => calls.push(format!("steps {first} to {}", first + run.len() - 1)),
                None => {}
            }
        }
        let left_out = calls.len().saturating_sub(MAX_CALLS_SHOWN);
        if left_out >= 2 {
            calls.splice(1..=left_out, [format!("{left_out} more calls")]);
        }
        calls.join(", ")
    }
}

/// Whether `next` does nothing but take the step after that of `previous`.
fn is_next_step(previous: &Move, next: &Move) -> bool {
    previous.step().is_some_and(|step| next.bare_step() == Some(step + 1))
}

/// Says what a move does apart from taking a step.
fn describe_before_step(action: &Move, is_first: bool) -> Option<String> {
    Some(match action {
        Move::Step(_) => return None,
        Move::Start if is_first => "attach".to_owned(),
        Move::Start => "on_generate and reset of all envs".to_owned(),
        Move::Set(name, value) => format!("set `{name}` to {value}"),
        Move::Reset(mask) => format!("reset of {}", describe_mask(mask)),
        Move::Regenerate(mask) | Move::Cycle(mask, _) => {
            format!("regenerate {}", describe_mask(mask))
        }
        Move::RegenerateWithoutReset(mask) => {
            format!("regenerate {} with no reset", describe_mask(mask))
        }
    })
}

fn describe_mask(mask: &[bool]) -> String {
    let envs: Vec<_> = (0..mask.len()).filter(|&env| mask[env]).collect();
    match envs.len() {
        0 => "no env".to_owned(),
        1 => format!("env {}", envs[0]),
        count if count == mask.len() => "all envs".to_owned(),
        2..=MAX_ENVS_SHOWN => format!("envs {envs:?}"),
        count => format!("{count} envs from {:?} on", &envs[..MAX_ENVS_SHOWN]),
    }
}
