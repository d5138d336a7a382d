//! What each field of an environment's result is.

use scrutineer_host::ChannelLayout;
use scrutineer_sdk::{Element, Role, TERMINAL};

use super::actions::values_between;
use crate::registry::{Finding, Location, fail_at};
use crate::subject::snapshot::Snapshot;

/// The name that gives a field the role of the reward.
const REWARD: &str = "reward";

/// The place of each kind of field in an environment's result.
#[derive(Debug)]
pub(crate) struct Roles {
    pub(crate) agents: usize,
    pub(crate) terminal: usize,
    pub(crate) truncation: Option<usize>,
    pub(crate) alive: Option<usize>,
    pub(crate) reward: Option<usize>,
    /// The fields that have no other role.
    pub(crate) observations: Vec<usize>,
    /// Each is about a field.
    pub(crate) finals: Vec<Link>,
    /// Each is about an input.
    pub(crate) masks: Vec<Link>,
    /// Each is about an input.
    pub(crate) policies: Vec<Link>,
}

/// A field, and the field or the input that it is about.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub(crate) field: usize,
    pub(crate) about: usize,
}

impl Roles {
    /// Fails if a field does not fit its role.
    pub(crate) fn of(fields: &[ChannelLayout], inputs: &[ChannelLayout]) -> Result<Self, Finding> {
        let is_flags = |layout: &ChannelLayout| layout.element == bool::TYPE;
        let terminal = fields.iter().position(|field| field.name == TERMINAL && is_flags(field));
        let Some(terminal) = terminal else {
            fail_at!(
                Location::default().in_channel(TERMINAL),
                "an environment needs one `bool` for each agent as its field `{TERMINAL}`"
            );
        };
        let agents = fields[terminal].row_len();
        let mut roles = Self {
            agents,
            terminal,
            truncation: None,
            alive: None,
            reward: None,
            observations: Vec::new(),
            finals: Vec::new(),
            masks: Vec::new(),
            policies: Vec::new(),
        };
        for (field, layout) in fields.iter().enumerate() {
            match &layout.role {
                None if field == terminal || layout.is_validity => {}
                None if layout.name == REWARD => roles.reward = roles.reward.or(Some(field)),
                None => roles.observations.push(field),
                Some(Role::Reward) => roles.reward = Some(field),
                Some(Role::Truncation) => roles.truncation = Some(flags(layout, field, agents)?),
                Some(Role::Alive) => roles.alive = Some(flags(layout, field, agents)?),
                Some(Role::FinalOf(name)) => {
                    let about = find_alike(layout, name, fields)?;
                    roles.finals.push(Link { field, about });
                }
                Some(Role::PolicyFor(name)) => {
                    let about = find_alike(layout, name, inputs)?;
                    roles.policies.push(Link { field, about });
                }
                Some(Role::MaskOf(name)) => {
                    let about = find(layout, name, inputs)?;
                    require_mask_fits(layout, &inputs[about])?;
                    roles.masks.push(Link { field, about });
                }
                Some(_) => {}
            }
        }
        Ok(roles)
    }

    /// The flags of one env.
    pub(crate) fn flags<'f>(&self, frame: &'f Snapshot, env: usize) -> Flags<'f> {
        self.flags_from(|field| frame.row_at(field, env).bytes)
    }

    /// The flags of one env, whose row of each field `row_of` gives.
    pub(super) fn flags_from<'f>(&self, row_of: impl Fn(usize) -> &'f [u8]) -> Flags<'f> {
        Flags {
            terminal: row_of(self.terminal),
            truncation: self.truncation.map(&row_of),
            alive: self.alive.map(&row_of),
        }
    }

    /// The number of agents among which a row is divided. It is 1 if they all share the row.
    pub(crate) fn owners_of(&self, layout: &ChannelLayout) -> usize {
        if layout.shape.first() == Some(&self.agents) { self.agents } else { 1 }
    }
}

/// The flags of each agent of one env, after one step.
#[derive(Clone, Copy)]
pub(crate) struct Flags<'f> {
    terminal: &'f [u8],
    truncation: Option<&'f [u8]>,
    alive: Option<&'f [u8]>,
}

impl Flags<'_> {
    pub(crate) fn is_terminal(&self, agent: usize) -> bool {
        self.terminal[agent] != 0
    }

    pub(crate) fn has_ended(&self, agent: usize) -> bool {
        self.is_terminal(agent) || self.truncation.is_some_and(|flags| flags[agent] != 0)
    }

    pub(crate) fn has_any_ended(&self) -> bool {
        (0..self.terminal.len()).any(|agent| self.has_ended(agent))
    }

    /// Every agent is alive in an environment that does not say.
    pub(crate) fn is_alive(&self, agent: usize) -> bool {
        self.alive.is_none_or(|flags| flags[agent] != 0)
    }

    /// Whether no agent goes on.
    pub(crate) fn is_over(&self) -> bool {
        (0..self.terminal.len()).all(|agent| self.has_ended(agent) || !self.is_alive(agent))
    }
}

fn at(layout: &ChannelLayout) -> Location {
    Location::default().in_channel(&layout.name)
}

/// Gives `field` back if it has a flag for each agent.
fn flags(layout: &ChannelLayout, field: usize, agents: usize) -> Result<usize, Finding> {
    if layout.element != bool::TYPE || layout.row_len() != agents {
        fail_at!(at(layout), "`{}` needs a `bool` for each one of `{TERMINAL}`", layout.name);
    }
    Ok(field)
}

fn find(layout: &ChannelLayout, name: &str, all: &[ChannelLayout]) -> Result<usize, Finding> {
    let Some(found) = all.iter().position(|other| other.name == name) else {
        fail_at!(at(layout), "`{}` is about `{name}`, which is not declared", layout.name);
    };
    Ok(found)
}

/// Finds the channel called `name`, which must have the type and the length of `layout`.
fn find_alike(layout: &ChannelLayout, name: &str, all: &[ChannelLayout]) -> Result<usize, Finding> {
    let found = find(layout, name, all)?;
    if all[found].element != layout.element || all[found].row_len() != layout.row_len() {
        fail_at!(at(layout), "`{}` needs the type and the shape of `{name}`", layout.name);
    }
    Ok(found)
}

fn require_mask_fits(mask: &ChannelLayout, action: &ChannelLayout) -> Result<(), Finding> {
    let lanes = action.row_len() * action.element.lanes();
    let values = (0..lanes).map(|lane| action.bounds(lane).map(values_between));
    let name = &mask.name;
    let Some(values) = values.sum::<Option<f64>>().filter(|_| action.is_whole()) else {
        fail_at!(
            at(mask),
            "`{name}` masks `{}`, which must be discrete and have a range",
            action.name
        );
    };
    if mask.element != bool::TYPE || mask.row_len() as f64 != values {
        fail_at!(
            at(mask),
            "`{name}` needs {values} `bool`s: one for each value of each element of `{}`",
            action.name
        );
    }
    Ok(())
}
