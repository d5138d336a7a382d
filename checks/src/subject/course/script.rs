//! The calls that a component is taken through.

use std::ops::Range;

use super::schedule::Schedule;
use crate::subject::batch::Batch;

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
    Save(Mask),
    Restore(Mask),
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

/// One move of a script, or several steps in a row.
#[derive(Clone, Debug, PartialEq)]
struct Line {
    first: Move,
    /// The number of its moves. Only steps have more than one.
    len: usize,
    /// Whether the result is read after each move.
    is_read: bool,
}

impl Line {
    fn move_at(&self, index: usize) -> Move {
        match self.first {
            Move::Step(step) => Move::Step(step + index),
            _ => self.first.clone(),
        }
    }
}

/// A list of moves, after some of which the result is read.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Script(Vec<Line>);

impl Script {
    /// A script that begins with [`Move::Start`]. The default one goes on from earlier moves.
    pub(crate) fn start() -> Self {
        Self::default().then(Move::Start)
    }

    /// Steps with a reset and a regeneration among them. An env's seed decides whether it is
    /// selected, so that it has the same history in any batch.
    pub(crate) fn usual(batch: &Batch, schedule: &Schedule) -> Self {
        let reset = batch.seeds().iter().map(|seed| seed % 3 == 0).collect();
        let regenerated = batch.seeds().iter().map(|seed| seed % 2 == 1).collect();
        let [before, after] = schedule.halves();
        let late = after.start + after.len() / 2;
        Self::start()
            .steps(before)
            .then(Move::Reset(reset))
            .steps(after.start..late)
            .then(Move::Regenerate(regenerated))
            .steps(late..after.end)
    }

    /// Adds a move, after which the result is not read.
    pub(crate) fn then(mut self, action: Move) -> Self {
        self.0.push(Line { first: action, len: 1, is_read: false });
        self
    }

    /// Reads the result after the last move.
    pub(crate) fn look(mut self) -> Self {
        let Some(mut last) = self.0.pop() else { return self };
        let last_move = last.move_at(last.len - 1);
        last.len -= 1;
        self.push(last);
        self.push(Line { first: last_move, len: 1, is_read: true });
        self
    }

    /// Adds steps, and reads the result after each.
    pub(crate) fn steps(mut self, steps: Range<usize>) -> Self {
        self.push(Line { first: Move::Step(steps.start), len: steps.len(), is_read: true });
        self
    }

    /// Adds steps, after which the result is not read.
    pub(crate) fn unseen(mut self, steps: Range<usize>) -> Self {
        self.push(Line { first: Move::Step(steps.start), len: steps.len(), is_read: false });
        self
    }

    fn push(&mut self, line: Line) {
        if line.len > 0 {
            self.0.push(line);
        }
    }

    /// Each move, and whether the result is read after it.
    pub(super) fn moves(&self) -> impl DoubleEndedIterator<Item = (Move, bool)> {
        self.0
            .iter()
            .flat_map(|line| (0..line.len).map(|index| (line.move_at(index), line.is_read)))
    }

    /// The first half of its moves, and the rest.
    pub(crate) fn halves(&self) -> [Self; 2] {
        let moves: usize = self.0.iter().map(|line| line.len).sum();
        self.split_after(moves / 2)
    }

    /// What is left of a script once its first step has been made.
    pub(crate) fn after_step_0(&self) -> Self {
        let first_step = self.moves().position(|(action, _)| action.step().is_some());
        let [_, rest] = self.split_after(first_step.map_or(0, |index| index + 1));
        rest
    }

    /// Its first `moves` moves, and the rest.
    fn split_after(&self, moves: usize) -> [Self; 2] {
        let mut head = Self::default();
        let mut rest = Self::default();
        let mut left = moves;
        for line in &self.0 {
            let taken = line.len.min(left);
            head.push(Line { len: taken, ..line.clone() });
            rest.push(Line { first: line.move_at(taken), len: line.len - taken, ..*line });
            left -= taken;
        }
        [head, rest]
    }
}
