//! The devices that checks run the subject on.

use scrutineer_host::device::{Backend, Cpu, Lowering, Order, Settings};
use scrutineer_host::{Device, DeviceKind};

use crate::check::skip;
use crate::{Finding, Subject};

/// Turns an absurd size into a quick finding instead of a machine that swaps.
pub(crate) const MEMORY_LIMIT: usize = 4 << 30;

/// Makes the backend of each device that a check uses.
pub type Backends = dyn Fn() -> scrutineer_host::Result<Box<dyn Backend>> + Sync;

/// The CPU as the checks use it.
pub fn checking_cpu() -> scrutineer_host::Result<Box<dyn Backend>> {
    Ok(Box::new(Cpu::checking(Order::Forwards)))
}

impl Subject<'_> {
    /// Work runs at once, between fences.
    pub(crate) fn settings(&self) -> Settings {
        let (memory_limit, lowering) = (Some(self.memory_limit), Some(Lowering::Unrolled));
        Settings { blocking: true, fenced: true, memory_limit, lowering, ..Settings::default() }
    }

    /// A device on which work runs late, as on a GPU.
    pub(crate) fn late_device(&self) -> Result<Device, Finding> {
        self.device(false, Lowering::Unrolled)
    }

    /// A device that runs work at once.
    pub(crate) fn blocking_device(&self) -> Result<Device, Finding> {
        self.device(true, Lowering::Unrolled)
    }

    /// Only the checks of bounded loops let one stop early, so that only they fail if it must not.
    pub(crate) fn device(&self, blocking: bool, lowering: Lowering) -> Result<Device, Finding> {
        self.device_with(Settings { blocking, lowering: Some(lowering), ..self.settings() })
    }

    pub(crate) fn device_with(&self, settings: Settings) -> Result<Device, Finding> {
        let backend = (self.backend)()?;
        let is_spread = self.is_spread && backend.kind() == DeviceKind::Cpu;
        let spread = || Box::new(Cpu::checking(Order::Forwards).spreading(true));
        Ok(Device::new(if is_spread { spread() } else { backend }, settings))
    }

    pub(crate) fn device_kind(&self) -> Result<DeviceKind, Finding> {
        Ok((self.backend)()?.kind())
    }

    pub(crate) fn require_cpu(&self) -> Result<(), Finding> {
        if self.device_kind()? != DeviceKind::Cpu {
            skip!("needs the CPU device");
        }
        Ok(())
    }

    /// The CPU, running each launch's threads in `order`.
    pub(crate) fn ordered(&self, order: Order) -> Result<Device, Finding> {
        self.require_cpu()?;
        Ok(Device::new(Box::new(Cpu::checking(order).spreading(self.is_spread)), self.settings()))
    }
}
