//! The versions of a program's channels, and the rules for reading and writing them.

use scrutineer_sdk::{Domain, ElementType};

use super::Outputs;
use crate::{Buffer, ChannelLayout, Count, Device, Error, Result, SourceProblem, Unknown};

const FIRST_PLUGIN_BIT: usize = 16;
const LAST_PLUGIN_BIT: usize = 30;

/// What one unit wrote to a channel, or what its input stands in for.
pub(super) struct Version {
    pub(super) layout: ChannelLayout,
    pub(super) buffer: Buffer,
    /// The unit's place in the program.
    pub(super) unit: usize,
    pub(super) is_input: bool,
    /// The version that counts it.
    pub(super) count: Option<usize>,
}

/// A bit of a pipeline's fail mask.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FailBit {
    /// What it stands for.
    pub name: String,
    /// The bit, as a mask.
    pub mask: u32,
    /// The unit that claimed it.
    pub unit: String,
}

/// What the units so far have written and claimed. The last of `units` is the one being built.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) units: Vec<String>,
    pub(super) versions: Vec<Version>,
    pub(super) fail_bits: Vec<FailBit>,
}

impl Plan {
    /// A plan whose first unit stands for whatever wrote these channels.
    pub(super) fn on(channels: &Outputs, device: &Device, envs: usize) -> Result<Self> {
        let mut plan = Self { units: vec!["the source".to_owned()], ..Self::default() };
        for (layout, buffer) in channels.iter() {
            layout.require_held_by(buffer, device, envs)?;
            let counts =
                |count: &Count| channels.iter().position(|(it, _)| it.name == count.channel);
            let (count, layout, buffer) =
                (layout.count.as_ref().and_then(counts), layout.clone(), buffer.read_only());
            plan.versions.push(Version { layout, buffer, unit: 0, is_input: false, count });
        }
        Ok(plan)
    }

    pub(super) fn building(&self) -> usize {
        self.units.len() - 1
    }

    /// The error of the unit being built.
    pub(super) fn refusal(&self, problem: impl Into<String>) -> Error {
        Error::Plan { unit: self.units[self.building()].clone(), problem: problem.into() }
    }

    /// The error of the unit being built, when it cannot read what it asks for.
    pub(super) fn unreadable(&self, problem: SourceProblem) -> Error {
        Error::Source { unit: self.units[self.building()].clone(), problem }
    }

    /// The latest version of each channel as it stands before `unit` writes, oldest first.
    pub(super) fn before(&self, unit: usize) -> impl Iterator<Item = usize> + Clone {
        let is_visible = move |it: &Version| it.unit < unit || it.unit == unit && it.is_input;
        (0..self.versions.len()).filter(move |&i| {
            let (version, later) = (&self.versions[i], &self.versions[i + 1..]);
            let replaces = |it: &Version| is_visible(it) && it.layout.name == version.layout.name;
            is_visible(version) && !later.iter().any(replaces)
        })
    }

    pub(super) fn latest(&self, channel: &str, unit: usize) -> Option<usize> {
        self.before(unit).find(|&i| self.versions[i].layout.name == channel)
    }

    /// Says why a version no longer lines up with its points, if they were resampled without it.
    pub(super) fn staleness(&self, version: usize, unit: usize) -> Option<String> {
        let count = self.versions[version].count?;
        let name = &self.versions[count].layout.name;
        let now = self.latest(name, unit).filter(|&now| now != count)?;
        let resampler = &self.units[self.versions[now].unit];
        Some(format!("`{resampler}` has since replaced its count `{name}`: declare it `carried`"))
    }

    pub(super) fn read(&self, version: usize, element: ElementType) -> Result<Buffer> {
        let Version { layout: ChannelLayout { name, element: held, .. }, buffer, .. } =
            &self.versions[version];
        if let Some(cause) = self.staleness(version, self.building()) {
            let problem = format!("reads `{name}`, but {cause}");
            return Err(self.unreadable(SourceProblem::Other(problem)));
        }
        if *held != element {
            let problem = format!("reads `{name}` as {element}, but it holds {held}");
            return Err(self.unreadable(SourceProblem::Other(problem)));
        }
        Ok(buffer.read_only())
    }

    /// Refuses a second writer, unless it is among those that have `read` and it keeps the shape.
    pub(super) fn require_writable(&self, layout: &ChannelLayout, read: &[usize]) -> Result<()> {
        let name = &layout.name;
        let Some(version) = self.latest(name, self.building()) else { return Ok(()) };
        let Version { layout: old, unit, is_input, .. } = &self.versions[version];
        let origin = if *is_input { "its input" } else { &format!("`{}`", self.units[*unit]) };
        if !read.contains(&version) {
            return Err(self.refusal(format!(
                "writes `{name}` over that of {origin}: read it first, or write another channel"
            )));
        }
        if (old.element, &old.shape) != (layout.element, &layout.shape) {
            return Err(self.refusal(format!(
                "rewrites `{name}` as {} of shape {:?}, but that of {origin} is {} of shape {:?}",
                layout.element, layout.shape, old.element, old.shape
            )));
        }
        Ok(())
    }

    pub(super) fn claim_fail_bit(&mut self, name: &str, domain: Option<&Domain>) -> Result<u32> {
        if let Some(FailBit { unit, .. }) = self.fail_bits.iter().find(|bit| bit.name == name) {
            return Err(self.refusal(format!("claims `{unit}`'s fail bit `{name}`: rename it")));
        }
        let reserved = domain.and_then(|it| it.fail_bits.iter().position(|bit| bit == name));
        let is_free = |bit: &usize| self.fail_bits.iter().all(|taken| taken.mask != 1 << bit);
        let bit = reserved.filter(|&bit| bit < FIRST_PLUGIN_BIT);
        let bit = bit.or_else(|| (FIRST_PLUGIN_BIT..=LAST_PLUGIN_BIT).find(is_free));
        let none_left =
            || self.refusal(format!("claims the fail bit `{name}`, but all 15 are taken"));
        let (mask, unit) = (1 << bit.ok_or_else(none_left)?, self.units[self.building()].clone());
        self.fail_bits.push(FailBit { name: name.to_owned(), mask, unit });
        Ok(mask)
    }

    pub(super) fn find_unit(&self, name: &str) -> Result<usize> {
        let found = self.units.iter().position(|unit| unit == name);
        found.ok_or_else(|| Unknown::new("unit", name, &self.units).into())
    }
}
