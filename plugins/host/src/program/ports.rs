//! Serves a unit's reads and writes of channels while it builds.

use scrutineer_sdk::{ElementType, Kind};

use super::Assembly;
use super::plan::{Plan, Version};
use crate::abi::AllocateOutput;
use crate::{Buffer, ChannelLayout, Error, Result, SourceProblem, Unknown};

impl Assembly {
    /// The channel that a port leads to.
    pub(super) fn resolve(&mut self, port: &str) -> String {
        self.ports.push(port.to_owned());
        let of_slot = self.seat.iter().flat_map(|seat| &seat.slot().wires);
        let wire = self.wires.iter().chain(of_slot).find(|(from, _)| from == port);
        wire.map_or(port, |(_, channel)| channel).to_owned()
    }

    /// The channels that there are to read: those of earlier units, and the inputs that stand in.
    pub(crate) fn readable(&self) -> Vec<&ChannelLayout> {
        let (plan, unit) = (&self.plan, self.plan.building());
        let written = plan
            .before(unit)
            .filter(|&it| !plan.versions[it].is_input || plan.versions[it].unit < unit);
        let mut layouts: Vec<_> = written.map(|version| &plan.versions[version].layout).collect();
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
        self.read.push(version);
        Ok(version)
    }

    /// Says why there is nothing to read at `port`, which leads to `channel`.
    fn why_missing(&self, port: &str, channel: &str) -> SourceProblem {
        if channel.is_empty() {
            return SourceProblem::Other(format!("reads the port `{port}`, which leads nowhere"));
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
        if let found @ Some(_) = self.plan.latest(channel, unit) {
            return Ok(found);
        }
        let Ok(input) = self.find_input(channel) else { return Ok(None) };
        let layout = self.inputs[input].layout.clone();
        let count = layout.count.as_ref().map(|count| self.find_or_stand_in(&count.channel));
        let (count, buffer) =
            (count.transpose()?.flatten(), self.latch_input(input)?.in_effect.clone());
        self.plan.versions.push(Version { layout, buffer, unit, is_input: true, count });
        Ok(Some(self.plan.versions.len() - 1))
    }

    /// `layout` is named after its port, and is counted by the version that `count` is the buffer
    /// of.
    pub(crate) fn output(
        &mut self,
        mut layout: ChannelLayout,
        count: Option<Buffer>,
        allocate: &AllocateOutput<'_>,
    ) -> Result<Buffer> {
        // A component's result is apart from its source, and the two may share names.
        let is_apart = self.declaration.kind == Kind::Component;
        if !is_apart {
            layout.name = self.resolve(&layout.name);
        }
        let count = count.map(|count| self.version_of(&count)).transpose()?;
        let counter = count.map(|count| &self.plan.versions[count].layout);
        if let (Some(count), Some(counter)) = (&mut layout.count, counter) {
            count.channel.clone_from(&counter.name);
        }
        layout.validate(&self.written().collect::<Vec<_>>(), counter)?;
        self.require_allowed(&layout)?;
        if self.declaration.kind == Kind::Stage {
            let earlier = self.find_or_stand_in(&layout.name)?;
            // Only a plugin that the user chose is built when what it provides is already there.
            let provided = self.seat.as_ref().and_then(|seat| seat.slot().provides.as_ref());
            self.read.extend(earlier.filter(|_| provided == Some(&layout.name)));
        }
        if !is_apart {
            self.plan.require_writable(&layout, &self.read)?;
        }
        let (buffer, unit) = (allocate(&layout, self.envs())?, self.plan.building());
        self.plan.versions.push(Version {
            layout,
            buffer: buffer.clone(),
            unit,
            is_input: false,
            count,
        });
        Ok(buffer)
    }

    pub(crate) fn fail_bit(&mut self, name: &str) -> Result<u32> {
        self.plan.claim_fail_bit(name, self.seat.as_ref().map(|seat| &*seat.domain))
    }

    /// Ends the unit's build, and gives the plan back.
    pub(super) fn finish(&mut self) -> Result<Plan> {
        if self.written().next().is_none() {
            return Err(self.plan.refusal("has no output: declare one in `build`"));
        }
        if let Some((port, channel)) =
            self.wires.iter().find(|(port, _)| !self.ports.contains(port))
        {
            let unknown = Unknown::new("port", port, &self.ports);
            return Err(self.plan.refusal(format!("has a wire to `{channel}`, but {unknown}")));
        }
        Ok(std::mem::take(&mut self.plan))
    }

    pub(super) fn written(&self) -> impl Iterator<Item = &ChannelLayout> {
        let is_ours = |it: &&Version| it.unit == self.plan.building() && !it.is_input;
        self.plan.versions.iter().filter(is_ours).map(|version| &version.layout)
    }

    fn version_of(&self, count: &Buffer) -> Result<usize> {
        self.plan.versions.iter().position(|version| version.buffer == *count).ok_or_else(|| {
            Error::Invalid(format!("a count must be a channel, and `{}` is not", count.label()))
        })
    }

    fn require_allowed(&self, layout: &ChannelLayout) -> Result<()> {
        let (Some(seat), ChannelLayout { name, element, .. }) = (&self.seat, layout) else {
            return Ok(());
        };
        let slot = seat.slot();
        if !slot.writes.iter().any(|pattern| matches(pattern, name)) {
            let (slot, allowed) = (&slot.name, slot.writes.join("`, `"));
            let problem =
                format!("writes `{name}`, but the slot `{slot}` may write only `{allowed}`");
            return Err(self.plan.refusal(problem));
        }
        let model = seat.domain.shapes.iter().find(|(channel, _)| channel == name);
        let model = model.and_then(|(_, model)| {
            self.written().chain(self.readable()).find(|it| it.name == *model)
        });
        if let Some(ChannelLayout { name: model, shape, .. }) =
            model.filter(|it| it.shape != layout.shape)
        {
            let problem = format!(
                "writes `{name}` in the shape {:?}, but `{model}` has {shape:?}",
                layout.shape
            );
            return Err(self.plan.refusal(problem));
        }
        match seat.domain.channels.iter().find(|(channel, _)| channel == name) {
            Some((_, fixed)) if fixed != element => Err(self
                .plan
                .refusal(format!("writes `{name}` as {element}, but the domain's is {fixed}"))),
            _ => Ok(()),
        }
    }
}

/// Whether `name` is `pattern` with some text for each `*`.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let rest = name.strip_prefix(head);
    rest.is_some_and(|rest| {
        (1..=rest.len()).filter_map(|i| rest.get(i..)).any(|it| matches(tail, it))
    })
}
