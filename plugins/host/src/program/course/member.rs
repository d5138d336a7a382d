//! One component of a course, and what the host serves it while it builds.

use scrutineer_sdk::{Context, Instance, Kind};

use super::Bindings;
use crate::abi::Running;
use crate::device::{Call, Value};
use crate::error::require;
use crate::program::plan::{Plan, Version};
use crate::program::{Assembly, Outputs};
use crate::scope::Phase;
use crate::{Buffer, ChannelLayout, Program, Result, Stream, Unit};

pub(super) struct Member {
    pub(super) name: String,
    running: Running,
    pub(super) assembly: Assembly,
    mask: scrutineer_sdk::Buffer<bool>,
    pub(super) source: Outputs,
    pub(super) ports: Vec<String>,
    pub(super) result: Outputs,
}

impl Member {
    pub(super) fn build(
        unit: &Unit<'_>,
        producer: &Program,
        source: Outputs,
        bindings: &mut Bindings,
    ) -> Result<Self> {
        let name = unit.name().to_owned();
        let stream = producer.stream();
        unit.require_runs_on(stream.device().kind())?;
        let plan = Plan::from_source(&source, stream.device(), producer.envs())?;
        let mut assembly = Assembly::new(unit, stream, &producer.seeding.effective, &[], plan)?;
        let reads = &unit.declaration().reads;
        for port in &reads.requires {
            assembly.find_to_read(port)?;
        }
        // Only the ports that the component itself names count as read.
        assembly.ports.clear();
        assembly.bindings = bindings.clone();
        let (running, mut assembly) =
            announced(stream, &name, "build", || unit.plugin.instantiate(stream, assembly))?;
        let ports = assembly.ports.clone();
        // A wire may also start at a declared field or a bound input.
        assembly.ports.extend(reads.fields().map(str::to_owned));
        assembly.ports.append(&mut assembly.input_ports);
        let result = result_of(&assembly.finish()?);
        *bindings = std::mem::take(&mut assembly.bindings);
        let mask = running.lend_mask(producer.mask());
        Ok(Self { name, running, assembly, mask, source, ports, result })
    }

    pub(super) fn bind(&mut self, stream: &Stream, bindings: &Bindings) -> Result<()> {
        self.running.rebind(|name| bindings.buffer(name))?;
        self.call(Phase::Cold, "bind", stream, Instance::bind)
    }

    pub(super) fn on_generate(&mut self, stream: &Stream) -> Result<()> {
        let mask = self.mask;
        self.call(Phase::Hot, "on_generate", stream, |instance, ctx| {
            instance.on_generate(ctx, mask)
        })
    }

    pub(super) fn reset(&mut self, stream: &Stream) -> Result<()> {
        let mask = self.mask;
        self.call(Phase::Hot, "reset", stream, |instance, ctx| instance.reset(ctx, mask))
    }

    pub(super) fn can_save(&self) -> bool {
        self.running.can_save()
    }

    pub(super) fn save(&mut self, stream: &Stream) -> Result<()> {
        let mask = self.mask;
        self.call(Phase::Hot, "save", stream, |instance, ctx| instance.save(ctx, mask))
    }

    pub(super) fn restore(&mut self, stream: &Stream) -> Result<()> {
        let mask = self.mask;
        self.call(Phase::Hot, "restore", stream, |instance, ctx| instance.restore(ctx, mask))
    }

    pub(super) fn step(&mut self, stream: &Stream) -> Result<()> {
        self.call(Phase::Hot, "step", stream, Instance::step)
    }

    pub(super) fn backward(&mut self, stream: &Stream) -> Result<()> {
        self.call(Phase::Hot, "backward", stream, Instance::backward)
    }

    pub(super) fn close(&mut self) -> Result<()> {
        self.running.close()
    }

    fn call(
        &mut self,
        phase: Phase,
        method: &'static str,
        stream: &Stream,
        code: impl FnOnce(&mut Instance, &Context) -> scrutineer_sdk::Result<()>,
    ) -> Result<()> {
        let Self { name, running, .. } = self;
        announced(stream, name, method, || {
            running.call(phase, &format_args!("`{method}` of `{name}`"), method, stream, code)
        })
    }
}

/// Runs `code`, and tells those who watch the device when the component's method starts and ends.
fn announced<T>(
    stream: &Stream,
    component: &str,
    method: &'static str,
    code: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let device = stream.device();
    let id = Some(stream.id());
    device.announce(id, || Call::Enter { component: component.to_owned(), method })?;
    let _end = scopeguard::guard((), |()| _ = device.announce(id, || Call::Return));
    code()
}

/// The fields of the unit that built last, and any count of its source that they need.
fn result_of(plan: &Plan) -> Outputs {
    let own: Vec<&Version> =
        plan.versions.iter().filter(|version| version.unit == plan.building()).collect();
    let mut fields: Vec<_> =
        own.iter().map(|version| (version.layout.clone(), version.buffer.clone())).collect();
    for (index, version) in own.iter().enumerate() {
        let Some(counter) = version.count else { continue };
        let counter_name = find_or_add_counter(&mut fields, &plan.versions[counter]);
        let (layout, _) = &mut fields[index];
        if let Some(count) = &mut layout.count {
            count.channel = counter_name;
        }
    }
    fields.into_iter().collect()
}

/// Returns the name that `counter` has among `fields`. If it is not there, it is added under a name
/// that is free.
fn find_or_add_counter(fields: &mut Vec<(ChannelLayout, Buffer)>, counter: &Version) -> String {
    if let Some((layout, _)) = fields.iter().find(|(_, buffer)| *buffer == counter.buffer) {
        return layout.name.clone();
    }
    let mut layout = counter.layout.clone();
    while fields.iter().any(|(taken, _)| taken.name == layout.name) {
        layout.name.insert_str(0, "source.");
    }
    let name = layout.name.clone();
    fields.push((layout, counter.buffer.clone()));
    name
}

impl Assembly {
    /// Gives the input's name in the course, and its buffer.
    pub(crate) fn bound_input(
        &mut self,
        mut layout: ChannelLayout,
        fallback: Option<Value>,
    ) -> Result<(String, Buffer)> {
        self.require_component()?;
        require!(
            layout.count.is_none(),
            "a bound input cannot have a count: bind that as another input"
        );
        layout.validate(&[], None)?;
        let name = self.channel_at(&layout.name).to_owned();
        let port = std::mem::replace(&mut layout.name, name.clone());
        self.input_ports.push(port);
        let envs = self.envs();
        let user = self.plan.building_name();
        let buffer = self.bindings.request(user, layout, fallback, &self.stream, envs)?;
        Ok((name, buffer))
    }

    /// Puts the source's field at `port` in the result as `name`, without a copy.
    pub(crate) fn alias(&mut self, name: String, port: &str) -> Result<()> {
        self.require_component()?;
        let original = self.find_to_read(port)?;
        let Version { layout, buffer, count, .. } = &self.plan.versions[original];
        let layout = ChannelLayout { name, ..layout.clone() };
        let counter = count.map(|count| &self.plan.versions[count].layout);
        let earlier: Vec<_> = self.written().collect();
        layout.validate(&earlier, counter)?;
        self.plan.add_output(layout, buffer.clone(), *count);
        Ok(())
    }

    fn require_component(&self) -> Result<()> {
        let kind = self.declaration.kind;
        require!(kind == Kind::Component, "only a component may call it, and this is a {kind}");
        Ok(())
    }
}
