//! The versions of a program's channels, and the rules for reading and writing them.

use scrutineer_sdk::{Domain, ElementType};

use super::Outputs;
use crate::{Buffer, ChannelLayout, Device, Error, Result, SourceProblem, Unknown};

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

impl Version {
    pub(super) fn is_written_by(&self, unit: usize) -> bool {
        self.unit == unit && !self.is_input
    }

    /// Whether the version is there before `unit` writes anything.
    fn is_visible_to(&self, unit: usize) -> bool {
        self.unit < unit || (self.unit == unit && self.is_input)
    }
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
    pub(super) fn from_source(channels: &Outputs, device: &Device, envs: usize) -> Result<Self> {
        let mut plan = Self { units: vec!["the source".to_owned()], ..Self::default() };
        for (layout, buffer) in channels.iter() {
            layout.require_held_by(buffer, device, envs)?;
            let count = match &layout.count {
                Some(count) => channels.iter().position(|(other, _)| other.name == count.channel),
                None => None,
            };
            plan.add_output(layout.clone(), buffer.read_only(), count);
        }
        Ok(plan)
    }

    /// Makes the unit called `name` the one being built. Fails if an earlier unit has that name.
    pub(super) fn start_unit(&mut self, name: &str) -> Result<()> {
        let is_taken = self.units.iter().any(|earlier| earlier == name);
        self.units.push(name.to_owned());
        if is_taken {
            return Err(self.refusal("is in the program twice: give one another name with `named`"));
        }
        Ok(())
    }

    /// The place of the unit being built.
    pub(super) fn building(&self) -> usize {
        self.units.len() - 1
    }

    /// The name of the unit being built.
    pub(super) fn building_name(&self) -> &str {
        &self.units[self.building()]
    }

    /// Adds a version that the unit being built writes.
    pub(super) fn add_output(
        &mut self,
        layout: ChannelLayout,
        buffer: Buffer,
        count: Option<usize>,
    ) {
        let unit = self.building();
        self.versions.push(Version { layout, buffer, unit, is_input: false, count });
    }

    /// The error of the unit being built.
    pub(super) fn refusal(&self, problem: impl Into<String>) -> Error {
        Error::Plan { unit: self.building_name().to_owned(), problem: problem.into() }
    }

    /// The error of the unit being built, when it cannot read what it asks for.
    pub(super) fn unreadable(&self, problem: SourceProblem) -> Error {
        Error::Source { unit: self.building_name().to_owned(), problem }
    }

    /// The latest version of each channel as it stands before `unit` writes, oldest first.
    pub(super) fn before(&self, unit: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.versions.len()).filter(move |&index| self.is_latest(index, unit))
    }

    /// Whether `unit` sees the version at `index`, and no later version of the same channel.
    fn is_latest(&self, index: usize, unit: usize) -> bool {
        let version = &self.versions[index];
        let replaces_it =
            |later: &Version| later.is_visible_to(unit) && later.layout.name == version.layout.name;
        version.is_visible_to(unit) && !self.versions[index + 1..].iter().any(replaces_it)
    }

    /// The latest version of `channel` as it stands before `unit` writes.
    pub(super) fn latest(&self, channel: &str, unit: usize) -> Option<usize> {
        self.before(unit).find(|&index| self.versions[index].layout.name == channel)
    }

    /// Says why a version no longer lines up with its points, if they were resampled without it.
    pub(super) fn staleness(&self, version: usize, unit: usize) -> Option<String> {
        let count = self.versions[version].count?;
        let name = &self.versions[count].layout.name;
        let latest_count = self.latest(name, unit)?;
        if latest_count == count {
            return None;
        }
        let resampler = &self.units[self.versions[latest_count].unit];
        Some(format!("`{resampler}` has since replaced its count `{name}`: declare it `carried`"))
    }

    pub(super) fn read(&self, version: usize, element: ElementType) -> Result<Buffer> {
        let Version { layout, buffer, .. } = &self.versions[version];
        let ChannelLayout { name, element: held, .. } = layout;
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

    /// Refuses to write a channel that exists, unless its latest version is among those that the
    /// unit has `read`, and `layout` keeps its element type and shape.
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
        if old.element != layout.element || old.shape != layout.shape {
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
        let Some(bit) = reserved_bit(name, domain).or_else(|| self.free_plugin_bit()) else {
            return Err(self.refusal(format!("claims the fail bit `{name}`, but all 15 are taken")));
        };
        let mask = 1 << bit;
        let unit = self.building_name().to_owned();
        self.fail_bits.push(FailBit { name: name.to_owned(), mask, unit });
        Ok(mask)
    }

    fn free_plugin_bit(&self) -> Option<usize> {
        let is_free = |bit: &usize| self.fail_bits.iter().all(|taken| taken.mask != 1 << bit);
        (FIRST_PLUGIN_BIT..=LAST_PLUGIN_BIT).find(is_free)
    }

    pub(super) fn find_unit(&self, name: &str) -> Result<usize> {
        let found = self.units.iter().position(|unit| unit == name);
        found.ok_or_else(|| Unknown::new("unit", name, &self.units).into())
    }
}

/// The bit that `domain` keeps for the failure called `name`.
fn reserved_bit(name: &str, domain: Option<&Domain>) -> Option<usize> {
    domain?.fail_bits.iter().take(FIRST_PLUGIN_BIT).position(|reserved| reserved == name)
}
