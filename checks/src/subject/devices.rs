//! The devices that checks run the subject on.

use scrutineer_host::device::{Backend, Cpu, Lowering, Order, Settings, emulation};
use scrutineer_host::{Device, DeviceKind};

use crate::registry::Finding;
use crate::skip;

/// Turns an absurd size into a quick finding instead of a machine that swaps.
const DEFAULT_MEMORY_LIMIT: usize = 4 << 30;

/// Makes the backend of each device that a check uses.
pub type Backends = dyn Fn() -> scrutineer_host::Result<Box<dyn Backend>> + Sync;

/// The CPU as the checks use it.
pub fn checking_cpu() -> scrutineer_host::Result<Box<dyn Backend>> {
    Ok(Box::new(Cpu::checking(Order::Forwards)))
}

/// Makes fresh devices of one kind.
#[derive(Clone, Copy)]
pub(crate) struct Devices<'a> {
    backends: &'a Backends,
    pub(crate) memory_limit: usize,
    spreading: Spreading,
}

/// Whether the CPU shares plain code among its cores.
#[derive(Clone, Copy, PartialEq)]
enum Spreading {
    Forbidden,
    Off,
    On,
}

impl<'a> Devices<'a> {
    pub(super) fn new(backends: &'a Backends) -> Self {
        Self { backends, memory_limit: DEFAULT_MEMORY_LIMIT, spreading: Spreading::Off }
    }

    pub(super) fn on_cpu(self) -> Self {
        Self { backends: &checking_cpu, ..self }
    }

    pub(super) fn forbid_spreading(&mut self) {
        self.spreading = Spreading::Forbidden;
    }

    pub(super) fn spread(&mut self) {
        if self.spreading == Spreading::Off {
            self.spreading = Spreading::On;
        }
    }

    /// The usual settings, under which work runs at once and between fences.
    pub(crate) fn settings(&self) -> Settings {
        Settings {
            blocking: true,
            fenced: true,
            memory_limit: Some(self.memory_limit),
            // Only the checks of bounded loops let one stop early, so that only they fail if it
            // must not.
            lowering: Some(Lowering::Unrolled),
            ..Settings::default()
        }
    }

    /// A device that runs work at once.
    pub(crate) fn blocking(&self) -> Result<Device, Finding> {
        self.with(self.settings())
    }

    /// A device on which work runs late, as on a GPU.
    pub(crate) fn late(&self) -> Result<Device, Finding> {
        self.with(Settings { blocking: false, ..self.settings() })
    }

    /// A device with these settings.
    pub(crate) fn with(&self, settings: Settings) -> Result<Device, Finding> {
        let backend = (self.backends)()?;
        if self.spreading == Spreading::On && backend.kind() == DeviceKind::Cpu {
            return Ok(Device::new(self.cpu(Order::Forwards), settings));
        }
        Ok(Device::new(backend, settings))
    }

    /// A device that runs each launch's threads in `order`. On a GPU, the check is skipped.
    pub(crate) fn ordered(&self, order: Order) -> Result<Device, Finding> {
        self.ordered_with(order, self.settings())
    }

    /// An [ordered](Self::ordered) device with these settings.
    pub(crate) fn ordered_with(&self, order: Order, settings: Settings) -> Result<Device, Finding> {
        let order = match (self.kind()?, order) {
            (DeviceKind::Cpu, _) => return Ok(Device::new(self.cpu(order), settings)),
            (DeviceKind::Emulated, Order::Backwards) => emulation::Order::Backwards,
            (DeviceKind::Emulated, Order::Shuffled(seed)) => emulation::Order::Shuffled(seed),
            _ => skip!("needs the CPU device"),
        };
        self.emulating(emulation::Settings { order, ..Default::default() }, settings)
    }

    /// The emulator, running kernels as `emulation` says. On another device, the check is skipped.
    pub(crate) fn emulating(
        &self,
        emulation: emulation::Settings,
        settings: Settings,
    ) -> Result<Device, Finding> {
        self.require_emulator()?;
        Ok(Device::new(emulation::backend(emulation)?, settings))
    }

    pub(crate) fn is_emulated(&self) -> Result<bool, Finding> {
        Ok(self.kind()? == DeviceKind::Emulated)
    }

    /// Skips the check on any device but the emulator.
    pub(crate) fn require_emulator(&self) -> Result<(), Finding> {
        if !self.is_emulated()? {
            skip!("needs the emulator");
        }
        Ok(())
    }

    pub(crate) fn kind(&self) -> Result<DeviceKind, Finding> {
        Ok((self.backends)()?.kind())
    }

    /// Skips the check on any device but the CPU.
    pub(crate) fn require_cpu(&self) -> Result<(), Finding> {
        if self.kind()? != DeviceKind::Cpu {
            skip!("needs the CPU device");
        }
        Ok(())
    }

    fn cpu(&self, order: Order) -> Box<dyn Backend> {
        Box::new(Cpu::checking(order).spreading(self.spreading == Spreading::On))
    }
}
