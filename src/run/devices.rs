//! The devices that a run checks on.

use scrutineer_checks::{Backends, checking_cpu};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::Cuda;

use crate::Error;

const FIRST_GPU: usize = 0;

/// The devices that were `asked` for, which must be present, or else all that are. If that leaves
/// out the GPU, also a note that says why.
pub(crate) fn choose(asked: &[DeviceKind]) -> Result<(Vec<DeviceKind>, Option<String>), Error> {
    let wanted = |device: &DeviceKind| asked.is_empty() || asked.contains(device);
    let absence = wanted(&DeviceKind::Cuda).then(|| Cuda::absence(FIRST_GPU)).flatten();
    match absence {
        None => {
            Ok(([DeviceKind::Cpu, DeviceKind::Cuda].into_iter().filter(wanted).collect(), None))
        }
        Some(reason) if asked.is_empty() => {
            Ok((vec![DeviceKind::Cpu], Some(format!("no GPU was used: {reason}"))))
        }
        Some(reason) => Err(Error::NoDevice { device: DeviceKind::Cuda, reason }),
    }
}

pub(crate) fn backends(device: DeviceKind) -> &'static Backends {
    match device {
        DeviceKind::Cpu => &checking_cpu,
        DeviceKind::Cuda => &|| Ok(Box::new(Cuda::new(FIRST_GPU)?)),
    }
}
