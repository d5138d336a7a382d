//! The calls that a component has been taken through, and how a message lists them.

use std::sync::{Arc, Weak};

use super::script::Move;
use super::witness::{Complaint, WitnessedEnvs};
use crate::registry::Finding;
use crate::subject::snapshot::Snapshot;

const MAX_ENVS_SHOWN: usize = 8;
const MAX_CALLS_SHOWN: usize = 12;

/// When a frame was read.
#[derive(Clone, Debug)]
pub(crate) struct Moment {
    pub(super) history: History,
    /// For each env, whether the producer accepted it.
    pub(crate) has_valid_source: Vec<bool>,
    /// For each field, whether it is an alias that no step has just brought up to date.
    pub(super) stale_fields: Vec<bool>,
    /// The actions of an environment's last step.
    pub(in crate::subject) actions: Option<Arc<Snapshot>>,
    /// The envs of an interpreted environment, for as long as their instance lives.
    pub(super) witnessed: Option<Weak<dyn WitnessedEnvs>>,
}

impl Moment {
    /// What the adapter has against an env. Ask before the instance takes another step.
    pub(crate) fn take_complaints(&self, env: usize) -> Vec<Complaint> {
        let envs = self.witnessed.as_ref().and_then(Weak::upgrade);
        envs.map(|envs| envs.take_complaints(env)).unwrap_or_default()
    }

    /// Whether a field is an alias that no step has just brought up to date.
    pub(crate) fn is_stale(&self, field: usize) -> bool {
        self.stale_fields.get(field) == Some(&true)
    }

    /// The moves that led to it.
    pub(crate) fn history(&self) -> &History {
        &self.history
    }
}

/// The moves that an instance has been taken through. Its size does not grow with plain steps.
#[derive(Clone, Debug, Default)]
pub(crate) struct History(Vec<Stretch>);

/// A move, and the plain steps that follow its own step.
#[derive(Clone, Debug)]
struct Stretch {
    first: Move,
    /// The number of its moves, with the first.
    len: usize,
}

impl Stretch {
    fn last_step(&self) -> Option<usize> {
        Some(self.first.step()? + self.len - 1)
    }
}

impl History {
    pub(super) fn push(&mut self, action: &Move) {
        if let Some(last) = self.0.last_mut()
            && let Some(step) = last.last_step()
            && action.bare_step() == Some(step + 1)
        {
            last.len += 1;
            return;
        }
        self.0.push(Stretch { first: action.clone(), len: 1 });
    }

    /// The number of its moves.
    pub(crate) fn moves(&self) -> usize {
        self.0.iter().map(|stretch| stretch.len).sum()
    }

    /// The history as it was after its first `moves` moves.
    pub(crate) fn up_to(&self, moves: usize) -> Self {
        let mut stretches = Vec::new();
        let mut left = moves;
        for stretch in &self.0 {
            if left == 0 {
                break;
            }
            let len = stretch.len.min(left);
            stretches.push(Stretch { first: stretch.first.clone(), len });
            left -= len;
        }
        Self(stretches)
    }

    pub(crate) fn last_step(&self) -> Option<usize> {
        self.0.iter().rev().find_map(Stretch::last_step)
    }

    pub(crate) fn ends_with_step(&self) -> bool {
        self.0.last().and_then(Stretch::last_step).is_some()
    }

    /// Says when its end is, as in "at step 3".
    pub(crate) fn when(&self) -> String {
        match self.last_step() {
            Some(step) if self.ends_with_step() => format!("at step {step}"),
            Some(step) => format!("between step {step} and the next"),
            None => "before any step".to_owned(),
        }
    }

    /// Gives a finding the last step, and a failure a sentence that lists the calls.
    pub(crate) fn add_to(&self, finding: Finding) -> Finding {
        finding
            .with_sentence(format_args!("Calls: {}", self.list_calls()))
            .relocate(|at| at.at_step(self.last_step()))
    }

    /// Lists the calls, as in "attach, steps 0 to 15, reset of envs [0, 2], step 16".
    fn list_calls(&self) -> String {
        let mut calls = Vec::new();
        for Stretch { first, len } in &self.0 {
            if let Some(call) = describe_before_step(first, calls.is_empty()) {
                calls.push(call);
            }
            match first.step() {
                Some(step) if *len == 1 => calls.push(format!("step {step}")),
                Some(step) => calls.push(format!("steps {step} to {}", step + len - 1)),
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

/// Says what a move does apart from taking a step.
fn describe_before_step(action: &Move, is_first: bool) -> Option<String> {
    Some(match action {
        Move::Step(_) => return None,
        Move::Start if is_first => "attach".to_owned(),
        Move::Start => "on_generate and reset of all envs".to_owned(),
        Move::Set(name, value) => format!("set `{name}` to {value}"),
        Move::Reset(mask) => format!("reset of {}", describe_mask(mask)),
        Move::Save(mask) => format!("save {}", describe_mask(mask)),
        Move::Restore(mask) => format!("restore {}", describe_mask(mask)),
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
