//! What a run will check, and on which devices.

use scrutineer_checks::{Check, Units};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Declaration;

use super::{KitConfig, SelectedChecks};
use crate::error::Error;
use crate::runner::devices::{self, Devices};

/// A kit whose options have been found usable, with its checks and its devices.
pub(crate) struct CheckPlan<'a> {
    pub(super) config: &'a KitConfig,
    pub(crate) checks: SelectedChecks,
    pub(super) devices: Devices,
}

impl<'a> CheckPlan<'a> {
    pub(crate) fn new(config: &'a KitConfig) -> Result<Self, Error> {
        config.options.validate()?;
        let checks = SelectedChecks::new(config)?;
        let devices = devices::choose(&config.options.devices)?;
        Ok(Self { config, checks, devices })
    }

    /// The checks that a report of `plugin` has on `device`.
    pub(super) fn checks_on(&self, plugin: &Declaration, device: DeviceKind) -> Vec<&Check<Units>> {
        let mut checks = self.checks.of(plugin);
        checks.retain(|check| check.belongs_on(device, &self.devices.kinds));
        checks
    }

    /// The number of results that `plugin` gets if all goes well.
    pub(crate) fn result_count(&self, plugin: &Declaration) -> usize {
        self.devices.kinds.iter().map(|&device| self.checks_on(plugin, device).len()).sum()
    }
}
