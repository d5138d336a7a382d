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
        let (name, stream, envs) = (unit.name().to_owned(), producer.stream(), producer.envs());
        unit.require_runs_on(stream.device().kind())?;
        let plan = Plan::on(&source, stream.device(), envs)?;
        let mut assembly = Assembly::new(unit, stream, &producer.seeding.effective, &[], plan)?;
        let reads = &unit.declaration().reads;
        reads.requires.iter().try_for_each(|port| assembly.find_to_read(port).map(drop))?;
        assembly.ports.clear();
        assembly.bindings = bindings.clone();
        let (running, mut assembly) =
            announced(stream, &name, "build", || unit.plugin.instantiate(stream, assembly))?;
        let ports = assembly.ports.clone();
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
        let (name, running) = (&self.name, &mut self.running);
        announced(stream, name, method, || {
            running.call(phase, &format_args!("`{method}` of `{name}`"), method, stream, code)
        })
    }
}

fn announced<T>(
    stream: &Stream,
    component: &str,
    method: &'static str,
    code: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (device, id) = (stream.device(), Some(stream.id()));
    device.announce(id, || Call::Enter { component: component.to_owned(), method })?;
    let _end = scopeguard::guard((), |()| _ = device.announce(id, || Call::Return));
    code()
}

/// The fields of the unit that built last, and any count of its source that they need.
fn result_of(plan: &Plan) -> Outputs {
    let own = plan.versions.iter().filter(|version| version.unit == plan.building());
    let mut fields = Vec::from_iter(own.clone().map(|it| (it.layout.clone(), it.buffer.clone())));
    for (field, version) in own.enumerate() {
        let Some(counter) = version.count.map(|count| &plan.versions[count]) else { continue };
        let index =
            fields.iter().position(|(_, buffer)| *buffer == counter.buffer).unwrap_or_else(|| {
                let mut layout = counter.layout.clone();
                while fields.iter().any(|(taken, _)| taken.name == layout.name) {
                    layout.name.insert_str(0, "source.");
                }
                fields.push((layout, counter.buffer.clone()));
                fields.len() - 1
            });
        let name = fields[index].0.name.clone();
        fields[field].0.count.iter_mut().for_each(|count| count.channel.clone_from(&name));
    }
    fields.into_iter().collect()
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
        layout.name = self.resolve(&layout.name);
        self.input_ports.extend(self.ports.pop());
        let (name, envs, user) =
            (layout.name.clone(), self.envs(), &self.plan.units[self.plan.building()]);
        Ok((name, self.bindings.request(user, layout, fallback, &self.stream, envs)?))
    }

    pub(crate) fn alias(&mut self, name: String, port: &str) -> Result<()> {
        self.require_component()?;
        let original = self.find_to_read(port)?;
        let Version { layout, buffer, count, .. } = &self.plan.versions[original];
        let (layout, unit) = (ChannelLayout { name, ..layout.clone() }, self.plan.building());
        layout.validate(
            &Vec::from_iter(self.written()),
            count.map(|it| &self.plan.versions[it].layout),
        )?;
        self.plan.versions.push(Version {
            layout,
            buffer: buffer.clone(),
            unit,
            is_input: false,
            count: *count,
        });
        Ok(())
    }

    fn require_component(&self) -> Result<()> {
        let kind = self.declaration.kind;
        require!(kind == Kind::Component, "only a component may call it, and this is a {kind}");
        Ok(())
    }
}
