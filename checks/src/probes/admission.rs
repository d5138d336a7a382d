//! Lets a plugin's own calls of the CUDA driver reach the emulator from a thread that a check starts.

use scrutineer_host::DeviceKind;
use scrutineer_host::device::emulation;

use crate::registry::Finding;

/// Runs plugin code for a `device` on a new thread. Such a thread does not see the emulator by
/// itself, unless the process is a worker.
pub(crate) fn seeing<T>(
    device: DeviceKind,
    body: impl FnOnce() -> Result<T, Finding>,
) -> Result<T, Finding> {
    if device == DeviceKind::Emulated { emulation::admitting(body)? } else { body() }
}
