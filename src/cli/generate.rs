//! `scrutineer generate`

use std::ffi::OsString;
use std::path::PathBuf;

use scrutineer::host::OnInvalid;
use scrutineer::{BatchFile, BatchFormat, Destination, DeviceKind, Error, Kit, Target, printable};

use super::setup::{Setup, device};
use super::{Verdict, output};

/// Run a plugin through its pipeline, and save the batch
#[derive(clap::Args)]
pub(crate) struct Generate {
    /// A built-in by name, or a library
    target: OsString,
    /// Where to save it: .npz for NumPy, or .svg for a contact sheet
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Envs in the batch [default: 16, or one for each input file]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    envs: Option<usize>,
    /// The first env's seed [default: 0]
    #[arg(long, allow_negative_numbers = true)]
    seed: Option<u64>,
    /// The device to run on [default: cpu]
    #[arg(long, value_parser = device())]
    device: Option<DeviceKind>,
    /// Replace the data of invalid envs by NaN and 0
    #[arg(long)]
    poison: bool,
    #[command(flatten)]
    setup: Setup,
}

impl Generate {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let [target] = &Target::resolve(&[self.target])?[..] else {
            return Err(Error::Usage("the folder holds several libraries: name one".to_owned()));
        };
        let format = match self.output.extension().map(|it| it.to_ascii_lowercase()) {
            Some(extension) if extension == "npz" => BatchFormat::Npz,
            Some(extension) if extension == "svg" => BatchFormat::Svg,
            _ => {
                return Err(Error::Usage(format!(
                    "{} must end in .npz or .svg",
                    self.output.display()
                )));
            }
        };
        let destination =
            Destination::prepare(&self.output, std::slice::from_ref(target), &self.setup.input)?;
        let on_invalid = if self.poison { OnInvalid::Poison } else { OnInvalid::Keep };
        let mut options = self.setup.options();
        (options.envs, options.seeds, options.devices) =
            (self.envs, Vec::from_iter(self.seed), Vec::from_iter(self.device));
        let generated = destination.replace(|draft| {
            Kit::from(options)
                .generate(target, &BatchFile { path: draft.to_owned(), format, on_invalid })
        })?;
        output::print(&printable(&format!("{}: {generated}\n", self.output.display())))?;
        Ok(Verdict::Held)
    }
}
