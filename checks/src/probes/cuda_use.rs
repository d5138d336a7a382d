//! Finds out what CUDA code a plugin has.

use scrutineer_host::device::{Call, Event, Kernel, Language};
use serde::{Deserialize, Serialize};

use super::trace::launches;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::events::own_events;
use crate::subject::trial::Trial;

/// What a plugin would run on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CudaUse {
    /// It has no CUDA code, or cannot run on a GPU.
    Nothing,
    /// All its CUDA code is translated from the Rust that the CPU runs.
    Translated,
    /// It asks which device it is on, so it may do anything there.
    Unknown,
    /// It has hand-written CUDA code, and twins of that for the CPU.
    WithTwin,
    /// The CPU cannot run it.
    WithoutTwin,
}

/// Builds and plays the subject. If the CPU cannot tell, the emulator may show that all is translated.
pub fn cuda_use(subject: &Subject<'_>) -> Result<CudaUse, Finding> {
    if !subject.declaration().runs_on_cuda {
        return Ok(CudaUse::Nothing);
    }
    let device = subject.devices.blocking()?;
    let batch = &subject.batches()[0];
    let (played, events) = device.watch(|| Trial::new(subject, &device, batch)?.play().map(drop));
    // A failure is for the checks to report. What came before it still counts.
    if played.is_err_and(|finding| finding.is_skip()) {
        return Ok(CudaUse::WithoutTwin);
    }
    let events = own_events(subject, events);
    if events.iter().any(is_hand_written) {
        return Ok(CudaUse::WithTwin);
    }
    if device.was_asked_for_kind() && !device.kind().runs_cuda() {
        return Ok(CudaUse::Unknown);
    }
    let kernels = || launches(&events).map(|(_, launch)| launch.kernel());
    if kernels().next().is_some() && kernels().all(|kernel| kernel.cuda_source().is_some()) {
        return Ok(CudaUse::Translated);
    }
    Ok(CudaUse::Nothing)
}

/// Whether the event brings CUDA code that the kit did not translate.
pub(crate) fn is_hand_written(event: &Event) -> bool {
    match &event.call {
        Call::LoadKernel(kernel) => has_hand_written_code(kernel),
        Call::RawStream => true,
        _ => false,
    }
}

/// Whether a kernel has CUDA code that the kit did not translate.
pub(crate) fn has_hand_written_code(kernel: &Kernel) -> bool {
    kernel.cuda_source().is_some_and(|source| source.language != Language::Exact)
}
