//! Builds the subject for a batch that need not fit in memory, and sees what it would launch.

use std::sync::Arc;

use scrutineer_host::device::{Backend, Event, Handle, Queue, Settings, Unseen, Work};
use scrutineer_host::{Action, Buffer, Course, Device, DeviceKind, Generation, Program, Result};

use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::events::own_events;

/// More than any GPU has.
const MAX_MEMORY: usize = 256 << 30;

/// A device that holds nothing and runs nothing. What is read from it is zeros.
struct DryDevice(DeviceKind);

impl Backend for DryDevice {
    fn kind(&self) -> DeviceKind {
        self.0
    }

    fn alloc(&self, _: usize) -> Result<Option<Handle>> {
        Ok(Some(Arc::new(())))
    }

    fn queue(&self, _: bool) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Self(self.0)))
    }
}

impl Queue for DryDevice {
    fn submit(&self, _: Work) -> Result<()> {
        Ok(())
    }

    fn upload(&self, _: &Buffer, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn read(&self, _: &Buffer, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn capture(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<(Handle, Vec<Unseen>)> {
        body()?;
        Ok((Arc::new(()), Vec::new()))
    }

    fn is_capturing(&self) -> Result<bool> {
        Ok(false)
    }

    fn launch_graph(&self, _: &Handle) -> Result<()> {
        Ok(())
    }

    fn skip_unless(&self, _: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        body()
    }
}

/// A build and a call of each hot method, on a device that runs nothing.
pub(crate) struct DryRun {
    /// How they ended.
    pub(crate) outcome: Result<()>,
    /// What the subject asked for.
    pub(crate) events: Vec<Event>,
}

/// Makes a dry run of the subject for `envs` envs.
pub(crate) fn dry_run(subject: &Subject<'_>, envs: usize) -> Result<DryRun, Finding> {
    Ok(dry_run_as(subject.devices.kind()?, subject, envs))
}

/// Makes a dry run in which the subject takes the device for one of this `kind`.
pub(crate) fn dry_run_as(kind: DeviceKind, subject: &Subject<'_>, envs: usize) -> DryRun {
    let settings = Settings {
        planning: true,
        fenced: false,
        memory_limit: Some(MAX_MEMORY),
        ..subject.devices.settings()
    };
    let device = Device::new(Box::new(DryDevice(kind)), settings);
    let seeds = vec![0; envs];
    let (outcome, events) = device.watch(|| {
        if subject.is_component() {
            enqueue_step(subject, &device, &seeds)
        } else {
            enqueue_generation(subject, &device, &seeds)
        }
    });
    DryRun { outcome, events: own_events(subject, events) }
}

fn enqueue_generation(subject: &Subject<'_>, device: &Device, seeds: &[u64]) -> Result<()> {
    let mut program = Program::builder(device, seeds).unit(subject.unit().clone()).build()?;
    let stream = program.stream().clone();
    program.enqueue(&stream, Generation::REPEAT)
}

fn enqueue_step(subject: &Subject<'_>, device: &Device, seeds: &[u64]) -> Result<()> {
    let fixture = &subject.upstream.fixture;
    let mut source = Vec::new();
    for layout in fixture.recording.layouts() {
        let buffer = device.alloc(&layout.name, layout.element, seeds.len(), layout.row_len())?;
        source.push((layout.clone(), buffer));
    }
    let producer = Program::builder(device, seeds).given(source.into_iter().collect()).build()?;
    let mut course = Course::new(producer)?;
    course.attach(fixture.components.iter().chain([subject.unit()]).cloned())?;
    let inputs = course.inputs();
    course.bind(inputs.iter().map(|(layout, buffer)| (&*layout.name, buffer)))?;
    let stream = course.stream().clone();
    course.enqueue(&stream, Action::Step)
}
