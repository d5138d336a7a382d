//! `scrutineer record`

use std::ffi::OsString;
use std::path::PathBuf;

use super::flags::{FlagGroup, Flags, help};
use super::{Verdict, output};
use crate::files::Destination;
use crate::options::Commands;
use crate::{Error, Kit, Target, printable};

/// Save a digest of what each seed gives, for `check --against`
#[derive(clap::Args)]
#[command(mut_arg("envs", help("How many seeds to record [default: 256]")))]
pub(super) struct Record {
    /// Built-ins by name, libraries, or folders of libraries
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<OsString>,
    /// Where to save the digests
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl FlagGroup for Record {
    const COMMANDS: Commands = Commands::All;
}

impl Record {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let targets = Target::resolve(&self.targets)?;
        let inputs = output::files_read(&targets, &self.flags.options);
        let destination = Destination::prepare(&self.output, &inputs)?;
        let digests = Kit::from(self.flags.options).record_targets(&targets)?;
        destination.write(&digests.to_json()?)?;
        output::print(&printable(&format!("{}: {digests}\n", self.output.display())))?;
        Ok(Verdict::Held)
    }
}
