//! Serves a unit's reads and writes of channels while it builds.

use scrutineer_sdk::{Domain, ElementType, Kind, Slot};

use super::Assembly;
use super::plan::{Plan, Version};
use crate::abi::AllocateOutput;
use crate::{Buffer, ChannelLayout, Error, Result, SourceProblem, Unknown};

impl Assembly {
    /// The channel that a port leads to. The user's wires come before the slot's, and a port with
    /// no wire leads to the channel of its own name.
    pub(super) fn channel_at<'a>(&'a self, port: &'a str) -> &'a str {
        if let Some(wire) = self.wires.iter().find(|wire| wire.port == port) {
            return &wire.channel;
        }
        if let Some(slot) = self.slot()
            && let Some((_, channel)) = slot.wires.iter().find(|(from, _)| from == port)
        {
            return channel;
        }
        port
    }

    /// Notes that the unit has named `port`, and returns the channel that it leads to.
    fn resolve(&mut self, port: &str) -> String {
        self.ports.push(port.to_owned());
        self.channel_at(port).to_owned()
    }

    fn slot(&self) -> Option<&Slot> {
        Some(self.placement.as_ref()?.slot())
    }

    /// The channels that there are to read: those of earlier units, and the inputs that stand in.
    pub(crate) fn readable(&self) -> Vec<&ChannelLayout> {
        let unit = self.plan.building();
        let mut layouts = Vec::new();
        for index in self.plan.before(unit) {
            let version = &self.plan.versions[index];
            if version.unit < unit {
                layouts.push(&version.layout);
            }
        }
        for input in &self.inputs {
            if layouts.iter().all(|layout| layout.name != input.layout.name) {
                layouts.push(&input.layout);
            }
        }
        layouts
    }

    pub(crate) fn describe(&mut self, port: &str) -> Option<&ChannelLayout> {
        let channel = self.resolve(port);
        self.readable().into_iter().find(|layout| layout.name == channel)
    }

    pub(crate) fn read(&mut self, port: &str, element: ElementType) -> Result<Buffer> {
        let version = self.find_to_read(port)?;
        self.plan.read(version, element)
    }

    pub(super) fn find_to_read(&mut self, port: &str) -> Result<usize> {
        let channel = self.resolve(port);
        if self.declaration.kind == Kind::Generator {
            let problem =
                format!("reads `{channel}`, but a generator reads no channel: implement `Stage`");
            return Err(self.plan.unreadable(SourceProblem::Other(problem)));
        }
        let Some(version) = self.find_or_stand_in(&channel)? else {
            let problem = self.why_missing(port, &channel);
            return Err(self.plan.unreadable(problem));
        };
        let is_open = self.plan.versions[version].layout.is_open;
        if is_open
            && self.declaration.kind == Kind::Component
            && !self.declaration.reads.any_topology
        {
            return Err(self.plan.unreadable(SourceProblem::OpenPath { channel }));
        }
        self.versions_read.push(version);
        Ok(version)
    }

    /// Says why there is nothing to read at `port`, which leads to `channel`.
    fn why_missing(&self, port: &str, channel: &str) -> SourceProblem {
        if channel.is_empty() {
            return SourceProblem::Unwired { port: port.to_owned() };
        }
        let known = self.readable().into_iter().map(|layout| &layout.name);
        if self.declaration.kind == Kind::Component {
            let unknown = Box::new(Unknown::new("field", channel, known));
            return SourceProblem::MissingField { port: port.to_owned(), unknown };
        }
        let unknown = Unknown::new("earlier channel or input", channel, known);
        let wiring =
            if channel == port { "which no wire leads elsewhere" } else { "as it is wired" };
        SourceProblem::Other(format!("reads the port `{port}`, {wiring}, but {unknown}"))
    }

    /// The latest version of a channel or, if there is none, the input of that name as one.
    pub(super) fn find_or_stand_in(&mut self, channel: &str) -> Result<Option<usize>> {
        let unit = self.plan.building();
        if let Some(version) = self.plan.latest(channel, unit) {
            return Ok(Some(version));
        }
        let Ok(input) = self.find_input(channel) else { return Ok(None) };
        let layout = self.inputs[input].layout.clone();
        let count = match &layout.count {
            Some(count) => self.find_or_stand_in(&count.channel)?,
            None => None,
        };
        let buffer = self.latch_input(input)?.in_effect.clone();
        self.plan.versions.push(Version { layout, buffer, unit, is_input: true, count });
        Ok(Some(self.plan.versions.len() - 1))
    }

    /// Adds an output. `layout` is named after its port, and `count` is the buffer of the channel
    /// that counts it.
    pub(crate) fn output(
        &mut self,
        mut layout: ChannelLayout,
        count: Option<Buffer>,
        allocate: &AllocateOutput<'_>,
    ) -> Result<Buffer> {
        // A component's result is apart from its source, and the two may share names.
        let is_component = self.declaration.kind == Kind::Component;
        if !is_component {
            layout.name = self.resolve(&layout.name);
        }
        let count = count.map(|count| self.version_of(&count)).transpose()?;
        let counter = count.map(|count| &self.plan.versions[count].layout);
        if let Some(count) = &mut layout.count
            && let Some(counter) = counter
        {
            count.channel.clone_from(&counter.name);
        }
        let earlier: Vec<_> = self.written().collect();
        layout.validate(&earlier, counter)?;
        self.require_allowed(&layout)?;
        // Only a plugin that the user chose is built when what its slot provides is already there.
        // It may then replace that version without reading it.
        if self.declaration.kind == Kind::Stage
            && let Some(replaced) = self.find_or_stand_in(&layout.name)?
            && self.slot_provides(&layout.name)
        {
            self.versions_read.push(replaced);
        }
        if !is_component {
            self.plan.require_writable(&layout, &self.versions_read)?;
        }
        let buffer = allocate(&layout, self.envs())?;
        self.plan.add_output(layout, buffer.clone(), count);
        Ok(buffer)
    }

    fn slot_provides(&self, channel: &str) -> bool {
        self.slot().is_some_and(|slot| slot.provides.as_deref() == Some(channel))
    }

    pub(crate) fn fail_bit(&mut self, name: &str) -> Result<u32> {
        let domain = self.placement.as_ref().map(|placement| &*placement.domain);
        self.plan.claim_fail_bit(name, domain)
    }

    /// Ends the unit's build, and gives the plan back.
    pub(super) fn finish(&mut self) -> Result<Plan> {
        if self.written().next().is_none() {
            return Err(self.plan.refusal("has no output: declare one in `build`"));
        }
        if let Some(wire) = self.wires.iter().find(|wire| !self.ports.contains(&wire.port)) {
            let unknown = Unknown::new("port", &wire.port, &self.ports);
            let problem = format!("has a wire to `{}`, but {unknown}", wire.channel);
            return Err(self.plan.refusal(problem));
        }
        Ok(std::mem::take(&mut self.plan))
    }

    /// The channels that the unit has written so far.
    pub(super) fn written(&self) -> impl Iterator<Item = &ChannelLayout> {
        let unit = self.plan.building();
        let own = self.plan.versions.iter().filter(move |version| version.is_written_by(unit));
        own.map(|version| &version.layout)
    }

    fn version_of(&self, count: &Buffer) -> Result<usize> {
        self.plan.versions.iter().position(|version| version.buffer == *count).ok_or_else(|| {
            Error::Invalid(format!("a count must be a channel, and `{}` is not", count.label()))
        })
    }

    /// Fails unless the unit's slot and domain, if it has them, let it write this channel.
    fn require_allowed(&self, layout: &ChannelLayout) -> Result<()> {
        let Some(placement) = &self.placement else { return Ok(()) };
        self.require_slot_writes(placement.slot(), &layout.name)?;
        self.require_domain_shape(&placement.domain, layout)?;
        self.require_domain_element(&placement.domain, layout)
    }

    fn require_slot_writes(&self, slot: &Slot, name: &str) -> Result<()> {
        if slot.writes.iter().any(|pattern| matches_pattern(pattern, name)) {
            return Ok(());
        }
        let allowed = slot.writes.join("`, `");
        let problem =
            format!("writes `{name}`, but the slot `{}` may write only `{allowed}`", slot.name);
        Err(self.plan.refusal(problem))
    }

    /// Fails if the domain shapes this channel like another, whose shape differs.
    fn require_domain_shape(&self, domain: &Domain, layout: &ChannelLayout) -> Result<()> {
        let ChannelLayout { name, shape, .. } = layout;
        let Some((_, model_name)) = domain.shapes.iter().find(|(channel, _)| channel == name)
        else {
            return Ok(());
        };
        let mut channels = self.written().chain(self.readable());
        if let Some(model) = channels.find(|other| other.name == *model_name)
            && model.shape != *shape
        {
            return Err(self.plan.refusal(format!(
                "writes `{name}` in the shape {shape:?}, but `{model_name}` has {:?}",
                model.shape
            )));
        }
        Ok(())
    }

    /// Fails if the domain gives this channel another element type.
    fn require_domain_element(&self, domain: &Domain, layout: &ChannelLayout) -> Result<()> {
        let ChannelLayout { name, element, .. } = layout;
        if let Some((_, fixed)) = domain.channels.iter().find(|(channel, _)| channel == name)
            && fixed != element
        {
            let problem = format!("writes `{name}` as {element}, but the domain's is {fixed}");
            return Err(self.plan.refusal(problem));
        }
        Ok(())
    }
}

/// Whether `name` is `pattern` with at least one character for each `*`.
fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let Some(rest) = name.strip_prefix(head) else { return false };
    let mut suffixes = (1..=rest.len()).filter_map(|start| rest.get(start..));
    suffixes.any(|suffix| matches_pattern(tail, suffix))
}
