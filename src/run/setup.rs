//! Makes a subject of a plugin, in whichever process runs its checks.

use scrutineer_checks::{Finding, Subject};
use scrutineer_host::{self as host, DeviceKind, Unit, parse_value};
use scrutineer_sdk::Generator;
use serde::{Deserialize, Serialize};

use super::devices;
use crate::Options;

/// Why there is no subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Unready {
    /// The user's options or files are at fault.
    Usage(String),
    /// The plugin is.
    Plugin(Finding),
}

/// `options` must be [those for this plugin](Options::for_plugin).
pub(crate) fn subject<'a>(
    generator: &'a dyn Generator,
    options: &Options,
    device: DeviceKind,
) -> Result<Subject<'a>, Unready> {
    let usage = |cause: &dyn std::error::Error| Unready::Usage(cause.to_string());
    let mut unit = Unit::with_files(generator, &options.inputs).map_err(|error| match error {
        host::Error::Refused(reason) if !options.inputs.is_empty() => Unready::Usage(reason),
        host::Error::Input { .. } => usage(&error),
        _ => Unready::Plugin(error.into()),
    })?;
    for param in unit.declaration().params.clone() {
        if let Some(text) = options.params.get(&param.name) {
            (parse_value(&param, text).and_then(|value| unit.set_param(&param.name, value)))
                .map_err(|cause| usage(&cause))?;
        }
    }
    let (envs, seeds) = options.batches(unit.files().len()).map_err(|cause| usage(&cause))?;
    Ok(Subject::new(unit, devices::backends(device), envs, seeds))
}
