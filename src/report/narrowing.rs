//! The ways in which a run did less than the kit does by default.

use std::collections::BTreeSet;
use std::ops::AddAssign;

use scrutineer_checks::internal::{COMPONENT_STEPS, are_hooks_live};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::Cuda;
use scrutineer_sdk::{Declaration, Kind};
use serde::{Deserialize, Serialize};

use crate::options::{Options, Shard};

/// The options that narrowed a run. A shard is not among them, since a merge makes its run whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Narrowing {
    #[serde(skip_serializing_if = "is_false")]
    quick: bool,
    /// The fewest steps that any plugin was held to.
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<usize>,
    #[serde(skip_serializing_if = "is_false")]
    replay: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    skip: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    only: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    devices: BTreeSet<DeviceKind>,
    #[serde(skip_serializing_if = "is_false")]
    hooks_off: bool,
    #[serde(skip_serializing_if = "is_false")]
    in_process: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Narrowing {
    /// How `options` narrow the checks of `plugin`. With `has_other_hooks`, those of this process say
    /// nothing of those that the plugin ran with.
    pub(crate) fn of_checks(
        options: &Options,
        plugin: &Declaration,
        has_other_hooks: bool,
    ) -> Self {
        let mut devices: BTreeSet<_> = options.devices.iter().copied().collect();
        if devices.is_superset(&[DeviceKind::Cpu, DeviceKind::Emulated].into())
            && (devices.contains(&DeviceKind::Cuda) || Cuda::absence(0).is_some())
        {
            devices.clear();
        }
        let of_options = Self::of_options(options, plugin, COMPONENT_STEPS);
        if plugin.interpreted {
            return of_options;
        }
        let has_hooks = if has_other_hooks {
            cfg!(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))
        } else {
            are_hooks_live()
        };
        Self { devices, hooks_off: !has_hooks, ..of_options }
    }

    /// How `options` narrow a soak of `plugin`. A soak always has one device, and needs no hooks.
    #[cfg(feature = "soak")]
    pub(crate) fn of_soak(options: &Options, plugin: &Declaration) -> Self {
        Self::of_options(options, plugin, scrutineer_checks::internal::Surroundings::DEFAULT_STEPS)
    }

    /// `usual_steps` are the most that a component takes by default.
    fn of_options(options: &Options, plugin: &Declaration, usual_steps: usize) -> Self {
        // For an environment, any number of steps is a limit.
        let cuts_short = |&steps: &usize| {
            plugin.is_environment || (plugin.kind == Kind::Component && steps < usual_steps)
        };
        Self {
            quick: options.quick,
            in_process: options.in_process,
            steps: options.steps.filter(cuts_short),
            replay: options.replay.is_some() && plugin.is_environment,
            skip: options.checks.skip.keys().cloned().collect(),
            only: options.checks.only.iter().cloned().collect(),
            ..Self::default()
        }
    }

    pub(super) fn is_none(&self) -> bool {
        *self == Self::default()
    }

    /// Names the causes, as in "--quick, --shard 1/2", if there are any.
    pub(super) fn describe(&self, shard: Option<Shard>) -> Option<String> {
        let flags = [
            (self.quick, "--quick"),
            (self.steps.is_some(), "--steps"),
            (self.replay, "--replay"),
            (!self.skip.is_empty(), "--skip"),
            (!self.only.is_empty(), "--only"),
            (!self.devices.is_empty(), "--device"),
            (self.in_process, "--in-process"),
            (self.hooks_off, "hooks that are off"),
        ];
        let given = flags.into_iter().filter(|&(is_given, _)| is_given);
        let mut causes: Vec<_> = given.map(|(_, flag)| flag.to_owned()).collect();
        causes.extend(shard.map(|shard| format!("--shard {shard}")));
        (!causes.is_empty()).then(|| causes.join(", "))
    }
}

impl AddAssign for Narrowing {
    fn add_assign(&mut self, other: Self) {
        self.quick |= other.quick;
        self.steps = self.steps.into_iter().chain(other.steps).min();
        self.replay |= other.replay;
        self.skip.extend(other.skip);
        self.only.extend(other.only);
        self.devices.extend(other.devices);
        self.in_process |= other.in_process;
        self.hooks_off |= other.hooks_off;
    }
}
