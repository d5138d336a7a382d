//! `scrutineer check`

use std::ffi::OsString;

use super::flags::{FlagGroup, Flags, PATTERNS_HELP};
use super::output::{Output, files_read};
use super::{Verdict, progress};
use crate::check::check_targets;
use crate::options::Commands;
use crate::target::Resolved;
use crate::{Error, Kit, KitConfig, Report};

/// Check plugins against their contract
#[derive(clap::Args)]
#[command(after_help = PATTERNS_HELP)]
pub(super) struct Check {
    /// Built-ins by name, libraries, or folders of libraries [default: every built-in]
    #[arg(value_name = "TARGET")]
    targets: Vec<OsString>,
    #[command(flatten)]
    flags: Flags<Self>,
    #[command(flatten)]
    output: Output,
}

impl FlagGroup for Check {
    const COMMANDS: Commands = Commands::Check;
}

impl Check {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let resolved = Resolved::of(&self.targets)?;
        let inputs = files_read(&resolved.targets, &self.flags.options);
        let kit = Kit::from(self.flags.options);
        self.output.report(&inputs, || progress::of_checks(kit, |kit| check(kit, &resolved)))
    }
}

fn check(kit: Kit, resolved: &Resolved) -> Result<Report, Error> {
    let config = KitConfig { target_folders: resolved.folders.clone(), ..kit.into() };
    let report = check_targets(&config, &resolved.targets)?;
    Ok(report.with_notes(resolved.note()).collected())
}
