//! What a run will check, and on which devices.

use std::panic::Location;

use scrutineer_checks::{Check, Units};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Declaration;

use super::placement::Placement;
use super::{KitConfig, SelectedChecks};
use crate::error::Error;
use crate::runner::devices::{self, Devices};

/// A kit whose options have been found usable, with its checks and its devices.
pub(crate) struct CheckPlan<'a> {
    pub(super) config: &'a KitConfig,
    pub(crate) checks: SelectedChecks,
    pub(super) devices: Devices,
    /// The call in the user's source that has asked for the checks of a linked plugin.
    pub(super) call: Option<&'static Location<'static>>,
}

impl<'a> CheckPlan<'a> {
    pub(crate) fn new(config: &'a KitConfig) -> Result<Self, Error> {
        config.options.validate()?;
        let checks = SelectedChecks::new(config)?;
        let devices = devices::choose(&config.options.devices)?;
        Ok(Self { config, checks, devices, call: None })
    }

    /// Whether the user has left the devices to the kit.
    pub(super) fn has_default_devices(&self) -> bool {
        self.config.options.devices.is_empty()
    }

    /// The checks that a report of `plugin` has on `device`.
    pub(super) fn checks_on(
        &self,
        plugin: &Declaration,
        placement: &Placement,
        device: DeviceKind,
    ) -> Vec<&Check<Units>> {
        let is_homeless = |check| !placement.devices().any(|other| placement.has(check, other));
        let is_first = placement.devices().next() == Some(device);
        let mut checks = self.checks.of(plugin);
        checks.retain(|&check| {
            // A plugin must not escape a check that is required by name for lack of its device.
            let is_owed = self.checks.is_required_by_name(check) && is_homeless(check);
            placement.has(check, device) || (is_owed && is_first)
        });
        checks
    }

    /// The number of results that `plugin` gets if all goes well, unless it has CUDA code.
    pub(crate) fn result_count(&self, plugin: &Declaration) -> usize {
        self.count_results(plugin, &Placement::on(&self.devices.kinds))
    }

    pub(super) fn count_results(&self, plugin: &Declaration, placement: &Placement) -> usize {
        placement.devices().map(|device| self.checks_on(plugin, placement, device).len()).sum()
    }
}
