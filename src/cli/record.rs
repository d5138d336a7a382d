//! `scrutineer record`

use std::ffi::OsString;
use std::path::PathBuf;

use super::flags::{FlagGroup, Flags, help};
use super::{Verdict, output};
use crate::files::Destination;
use crate::options::Commands;
use crate::{Digests, Error, Kit, Options, Target};

/// Save a digest of what each seed gives, for `check --against`
#[derive(clap::Args)]
#[command(mut_arg("envs", help("How many seeds to record [default: 256]")))]
pub(super) struct Record {
    /// Built-ins by name, libraries, or folders of libraries
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<OsString>,
    /// Where to save the digests; those of other plugins in the file are kept
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Steps of an environment to record [default: enough for whole episodes]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: Option<usize>,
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
        let destination = Destination::prepare(&self.output, Digests::FILE_KIND, &inputs)?;
        let options = Options { steps: self.steps, ..self.flags.options };
        let digests = Kit::from(options).record_targets(&targets)?;
        digests.save(&self.output)?;
        output::print_saved(&destination, &self.output, digests)?;
        Ok(Verdict::Held)
    }
}
