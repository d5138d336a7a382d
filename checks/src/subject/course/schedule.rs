//! How far a component is stepped, and what is kept of its steps.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The steps of a run, unless others are chosen.
pub(super) const DEFAULT_STEPS: usize = 32;

/// How a component is stepped.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Schedule {
    /// The steps of one run.
    pub(crate) steps: usize,
    /// The most steps that the user allows.
    pub(crate) max_steps: Option<usize>,
    /// In a long run, the steps before the first reset. Other runs reset half way.
    pub(crate) undisturbed_steps: Option<usize>,
    /// The steps after which the inputs start again, if they do.
    pub(crate) input_period: Option<usize>,
    /// Whether all envs get the same inputs and no resets.
    pub(crate) is_driven_alike: bool,
    pub(crate) retention: Retention,
}

/// What a run keeps of the frames that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Retention {
    AllFrames,
    /// A run whose frames take too much memory keeps their digests, and few of the frames.
    Digests {
        /// The step whose frames are kept too, since an earlier run differed there.
        detailed_step: Option<usize>,
    },
}

impl Default for Schedule {
    fn default() -> Self {
        Self {
            steps: DEFAULT_STEPS,
            max_steps: None,
            undisturbed_steps: None,
            input_period: None,
            is_driven_alike: false,
            retention: Retention::AllFrames,
        }
    }
}

impl Schedule {
    /// Sets the steps of a run that is reset half way.
    pub(crate) fn set_steps(&mut self, steps: usize) {
        self.steps = steps;
        self.undisturbed_steps = None;
    }

    /// Puts `steps` steps before the first reset of a run, and keeps those after it.
    pub(crate) fn set_undisturbed_steps(&mut self, steps: usize) {
        let [_, after] = self.halves();
        self.steps = steps + after.len();
        self.undisturbed_steps = Some(steps);
    }

    /// The steps before a reset or a regeneration, and those after it.
    pub(crate) fn halves(&self) -> [Range<usize>; 2] {
        let middle = self.undisturbed_steps.unwrap_or(self.steps / 2);
        [0..middle, middle..self.steps]
    }

    /// A step near the end of a run, with a few to follow.
    pub(crate) fn late_step(&self) -> usize {
        let [_, after] = self.halves();
        after.start + after.len() * 3 / 4
    }
}
