//! The devices that a run uses.

use scrutineer_checks::internal::{Backends, checking_cpu};
use scrutineer_host::device::{Cpu, Cuda, Settings, emulation};
use scrutineer_host::{Device, DeviceKind};

use crate::error::Error;

const FIRST_GPU: usize = 0;
const MAX_UNCHECKED_BYTES: usize = 8 << 30;

/// The devices of a run. There is at least one.
pub(crate) struct Devices {
    pub(crate) kinds: Vec<DeviceKind>,
    /// Why there is no GPU among them, unless the user chose that.
    pub(crate) note: Option<String>,
}

/// Gives the devices that were `asked` for, which must be present, or else all that are.
///
/// The emulator is among them only if it was asked for. Otherwise each plugin's code decides.
pub(crate) fn choose(asked: &[DeviceKind]) -> Result<Devices, Error> {
    let is_wanted = |device| asked.is_empty() || asked.contains(&device);
    let mut devices = Devices { kinds: Vec::new(), note: None };
    if is_wanted(DeviceKind::Cpu) {
        devices.kinds.push(DeviceKind::Cpu);
    }
    if is_wanted(DeviceKind::Cuda) {
        match Cuda::absence(FIRST_GPU) {
            None => devices.kinds.push(DeviceKind::Cuda),
            Some(reason) if asked.is_empty() => {
                devices.note = Some(format!("no GPU was used: {reason}"));
            }
            Some(reason) => return Err(Error::NoDevice { device: DeviceKind::Cuda, reason }),
        }
    }
    if asked.contains(&DeviceKind::Emulated) {
        if let Some(reason) = emulation::absence() {
            return Err(Error::NoDevice { device: DeviceKind::Emulated, reason });
        }
        devices.kinds.push(DeviceKind::Emulated);
    }
    Ok(devices)
}

pub(crate) fn has_gpu() -> bool {
    Cuda::absence(FIRST_GPU).is_none()
}

/// A device that runs at full speed, and watches for nothing.
pub(super) fn unchecked(device: DeviceKind) -> scrutineer_host::Result<Device> {
    let settings = Settings { memory_limit: Some(MAX_UNCHECKED_BYTES), ..Settings::default() };
    let backend = match device {
        DeviceKind::Cpu => Box::new(Cpu::fast()),
        DeviceKind::Cuda | DeviceKind::Emulated => backends(device)()?,
    };
    Ok(Device::new(backend, settings))
}

/// What makes the backends on which checks run a plugin.
pub(crate) fn backends(device: DeviceKind) -> &'static Backends {
    match device {
        DeviceKind::Cpu => &checking_cpu,
        DeviceKind::Cuda => &|| Ok(Box::new(Cuda::new(FIRST_GPU)?)),
        DeviceKind::Emulated => &|| emulation::backend(emulation::Settings::PLAIN),
    }
}
