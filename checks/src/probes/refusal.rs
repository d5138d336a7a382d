//! Tries to record a host-driven plugin into a graph, which the host must refuse.

use scrutineer_host::device::Call;
use scrutineer_host::{Error, Generation};
use scrutineer_sdk::CaptureClass;

use crate::check::fail;
use crate::{Finding, Subject};

impl Subject<'_> {
    pub(crate) fn is_host_driven(&self) -> bool {
        self.declaration().capture == CaptureClass::Host
    }

    /// The refusal must name the plugin, come before any work, and leave the caller's capture usable.
    pub(crate) fn expect_capture_refused(&self) -> Result<(), Finding> {
        let device = self.late_device()?;
        let (mut program, stream) =
            (self.program_on(&device, &self.batches()[0])?, device.stream()?);
        let mut enqueued = Ok(());
        let (graph, events) = device.watch(|| {
            stream.capture(|| {
                enqueued = program.enqueue(&stream, Generation::ADVANCE);
                Ok(())
            })
        });
        self.expect_refusal(enqueued.err(), "recording it into a graph")?;
        if let Some(work) = events.iter().find(|event| matches!(event.call, Call::Work(_))) {
            fail!("the refusal came after {work} was recorded");
        }
        graph.map(drop).or_else(|cause| fail!("the refusal broke the caller's capture: {cause}"))
    }

    pub(crate) fn expect_refusal(
        &self,
        error: Option<Error>,
        attempt: &str,
    ) -> Result<(), Finding> {
        match error {
            Some(Error::NotCapturable(units))
                if units.iter().any(|it| it == self.unit().name()) =>
            {
                Ok(())
            }
            Some(other) => fail!("{attempt} was not refused as host-driven, but gave: {other}"),
            None => fail!("{attempt} was not refused"),
        }
    }
}
