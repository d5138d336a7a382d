//! The devices that a run checks on.

use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Backend, Cpu, Order};

use crate::Error;

/// The devices that were `asked` for, which must be present, or else all that are.
pub(super) fn choose(asked: &[DeviceKind]) -> Result<Vec<DeviceKind>, Error> {
    match asked.iter().find(|&&device| device != DeviceKind::Cpu) {
        Some(&device) => {
            Err(Error::NoDevice { device, reason: "this version has only the CPU".into() })
        }
        None => Ok(vec![DeviceKind::Cpu]),
    }
}

pub(super) fn backend() -> Box<dyn Backend> {
    Box::new(Cpu::checking(Order::Forwards))
}
