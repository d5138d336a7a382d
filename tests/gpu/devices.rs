//! The two devices that run CUDA code.

use scrutineer::host::Device;
use scrutineer::host::device::{Settings, emulation};
use scrutineer::{CheckResult, DeviceKind, Kit, Report};

use crate::support::kit;

/// Makes the tests `NAME::emulated` and `NAME::real_hardware` of each function that takes a device.
macro_rules! on_both_devices {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            #[ignore = "needs NVRTC"]
            fn emulated() {
                super::$test(scrutineer::DeviceKind::Emulated);
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn real_hardware() {
                super::$test(scrutineer::DeviceKind::Cuda);
            }
        }
    )+};
}

pub(crate) fn open(device: DeviceKind) -> Device {
    match device {
        DeviceKind::Cpu => Device::cpu(),
        DeviceKind::Cuda => Device::cuda(0).unwrap(),
        DeviceKind::Emulated => {
            let backend = emulation::backend(emulation::Settings::PLAIN).unwrap();
            Device::new(backend, Settings::default())
        }
    }
}

/// Runs `body`, whose own calls of the driver are meant for `device`.
pub(crate) fn calling_the_driver<T>(device: DeviceKind, body: impl FnOnce() -> T) -> T {
    if device == DeviceKind::Emulated { emulation::admitting(body).unwrap() } else { body() }
}

/// A kit that checks on the CPU and on `device`.
pub(crate) fn cpu_and(device: DeviceKind) -> Kit {
    kit().device(device)
}

#[track_caller]
pub(crate) fn result_on<'a>(
    report: &'a Report,
    check: &str,
    device: DeviceKind,
) -> &'a CheckResult {
    report.get(check, device).unwrap_or_else(|| panic!("no {check} on {device} in\n{report}"))
}
