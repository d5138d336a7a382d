//! Builds the subject for a batch that need not fit in memory, and sees what it would launch.

use std::sync::Arc;

use scrutineer_host::device::{Backend, Event, Handle, Queue, Settings, Unseen, Work};
use scrutineer_host::{
    Action, Buffer, ChannelLayout, Course, Device, DeviceKind, Generation, Outputs, Program, Result,
};

use crate::{Finding, Subject};

/// More than any GPU has.
const MOST_MEMORY: usize = 256 << 30;

/// A device that holds nothing and runs nothing. What is read from it is zeros.
struct Dry(DeviceKind);

impl Backend for Dry {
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

impl Queue for Dry {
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
        body().map(|()| (Arc::new(()) as Handle, Vec::new()))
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

impl Subject<'_> {
    /// How a build and a call of each hot method end for `envs` envs, and what they asked for.
    pub(crate) fn plan(&self, envs: usize) -> Result<(Result<()>, Vec<Event>), Finding> {
        let settings = Settings {
            planning: true,
            fenced: false,
            memory_limit: Some(MOST_MEMORY),
            ..self.settings()
        };
        let device = Device::new(Box::new(Dry(self.device_kind()?)), settings);
        let (outcome, events) = device.watch(|| self.enqueue_once(&device, envs));
        Ok((outcome, self.own_events(events)))
    }

    fn enqueue_once(&self, device: &Device, envs: usize) -> Result<()> {
        let builder = Program::builder(device, &vec![0; envs]);
        if !self.is_component() {
            let mut program = builder.unit(self.unit.clone()).build()?;
            return program.enqueue(&program.stream().clone(), Generation::REPEAT);
        }
        let field = |it: &ChannelLayout| {
            Ok((it.clone(), device.alloc(&it.name, it.element, envs, it.row_len())?))
        };
        let source: Outputs = self.rig.recording.layouts().map(field).collect::<Result<_>>()?;
        let mut course = Course::new(builder.given(source).build()?)?;
        course.attach(self.rig.components.iter().chain([&self.unit]).cloned())?;
        let (inputs, stream) = (course.inputs(), course.stream().clone());
        course.bind(inputs.iter().map(|(layout, buffer)| (&*layout.name, buffer)))?;
        course.enqueue(&stream, Action::Step)
    }
}
