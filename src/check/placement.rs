//! Which devices get which checks of one plugin.

use scrutineer_checks::internal::CudaUse;
use scrutineer_checks::{Check, Units};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::emulation;

const AGREEMENT: &str = "device.agreement";

/// The devices of one plugin's checks.
pub(super) struct Placement {
    /// The devices that get all the checks, in the order of the report.
    full: Vec<DeviceKind>,
    /// What the emulator gets if it is not among those.
    emulated: EmulatedChecks,
    /// Why the emulator cannot run here, if it was wanted.
    pub(super) emulator_absence: Option<String>,
    /// Whether the plugin has hand-written CUDA code that only the emulator could run.
    pub(super) depends_on_emulator: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum EmulatedChecks {
    Nothing,
    /// Only the comparison with the CPU.
    Agreement,
    /// Only those that see more there than on a GPU.
    ItsOwn,
}

impl Placement {
    /// All checks on each of `devices`.
    pub(super) fn on(devices: &[DeviceKind]) -> Self {
        Self {
            full: devices.to_vec(),
            emulated: EmulatedChecks::Nothing,
            emulator_absence: None,
            depends_on_emulator: false,
        }
    }

    /// What a plugin gets by default, on a machine that has the `real` devices.
    pub(super) fn by_default(real: &[DeviceKind], cuda: CudaUse) -> Self {
        let mut placement = Self::on(real);
        let has_gpu = real.contains(&DeviceKind::Cuda);
        if cuda == CudaUse::Nothing || (cuda == CudaUse::Translated && has_gpu) {
            return placement;
        }
        placement.emulator_absence = emulation::absence();
        placement.depends_on_emulator =
            !has_gpu && matches!(cuda, CudaUse::WithTwin | CudaUse::WithoutTwin);
        if cuda == CudaUse::WithoutTwin {
            placement.full.retain(|&device| device != DeviceKind::Cpu);
        }
        let has_emulator = placement.emulator_absence.is_none();
        match (cuda, has_emulator, has_gpu) {
            // With no emulator this is a skip, which says what to install.
            (CudaUse::Translated, ..) | (CudaUse::Unknown, false, false) => {
                placement.emulated = EmulatedChecks::Agreement;
            }
            (_, true, true) => placement.emulated = EmulatedChecks::ItsOwn,
            (_, true, false) => placement.full.push(DeviceKind::Emulated),
            (_, false, _) => {}
        }
        placement
    }

    /// The devices that get any check, in the order of the report.
    pub(super) fn devices(&self) -> impl Iterator<Item = DeviceKind> {
        let has_part = self.emulated != EmulatedChecks::Nothing;
        self.full.iter().copied().chain(has_part.then_some(DeviceKind::Emulated))
    }

    pub(super) fn uses_emulator(&self) -> bool {
        self.devices().any(|device| device == DeviceKind::Emulated)
    }

    pub(super) fn has_all_checks_on(&self, device: DeviceKind) -> bool {
        self.full.contains(&device)
    }

    /// Whether `check` has a result on `device`, which is one of the [devices](Self::devices).
    pub(super) fn has(&self, check: &Check<Units>, device: DeviceKind) -> bool {
        let is_emulated = device == DeviceKind::Emulated;
        if self.emulated == EmulatedChecks::Agreement && (is_emulated || check.name() == AGREEMENT)
        {
            return is_emulated && check.name() == AGREEMENT;
        }
        check.belongs_on(device, &self.full)
    }
}
