//! `scrutineer record`

use std::ffi::OsString;
use std::path::PathBuf;

use scrutineer::{Destination, DeviceKind, Error, Kit, Target, printable};

use super::setup::{Setup, device};
use super::{Verdict, output};

/// Save a digest of what each seed gives, for `check --against`
#[derive(clap::Args)]
pub(crate) struct Record {
    /// Built-ins by name, libraries, or folders of libraries
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<OsString>,
    /// Where to save the digests
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// How many seeds to record [default: 256]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    envs: Option<usize>,
    /// The first of them [default: 0]
    #[arg(long, allow_negative_numbers = true)]
    seed: Option<u64>,
    /// The device to run on [default: cpu]
    #[arg(long, value_parser = device())]
    device: Option<DeviceKind>,
    #[command(flatten)]
    setup: Setup,
}

impl Record {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let targets = Target::resolve(&self.targets)?;
        let destination = Destination::prepare(&self.output, &targets, &self.setup.input)?;
        let mut options = self.setup.options();
        (options.envs, options.seeds, options.devices) =
            (self.envs, Vec::from_iter(self.seed), Vec::from_iter(self.device));
        let digests = Kit::from(options).record_targets(&targets)?;
        destination.write(&digests.to_json()?)?;
        output::print(&printable(&format!("{}: {digests}\n", self.output.display())))?;
        Ok(Verdict::Held)
    }
}
