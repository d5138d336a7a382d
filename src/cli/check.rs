//! `scrutineer check`

use std::ffi::OsString;

use super::flags::{FlagGroup, Flags, PATTERNS_HELP};
use super::output::{Output, files_read};
use super::{Verdict, progress};
use crate::options::Commands;
use crate::{Error, Kit, Target};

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
        let targets = Target::resolve(&self.targets)?;
        let inputs = files_read(&targets, &self.flags.options);
        let kit = Kit::from(self.flags.options);
        self.output.report(&inputs, || progress::of_checks(kit, |kit| kit.targets(&targets)))
    }
}
