//! `scrutineer generate`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use scrutineer_host::OnInvalid;

use super::flags::{FlagGroup, Flags, help};
use super::{Verdict, output};
use crate::files::Destination;
use crate::options::Commands;
use crate::{BatchFile, BatchFormat, Error, Kit, Target};

/// Run a plugin through its pipeline, and save the batch
#[derive(clap::Args)]
#[command(mut_arg("envs", help("Envs in the batch [default: 16, or one for each input file]")))]
pub(super) struct Generate {
    /// A built-in by name, or a library
    target: OsString,
    /// Where to save it: .npz for NumPy, or .svg for a contact sheet
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Replace the data of invalid envs by NaN and 0
    #[arg(long)]
    poison: bool,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl FlagGroup for Generate {
    const COMMANDS: Commands = Commands::All;
}

impl Generate {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let targets = Target::resolve(&[self.target])?;
        let [target] = targets.as_slice() else {
            return Err(Error::usage("the folder holds several libraries: name one"));
        };
        let format = format_of(&self.output)?;
        let on_invalid = if self.poison { OnInvalid::Poison } else { OnInvalid::Keep };
        let inputs = output::files_read(&targets, &self.flags.options);
        let kit = Kit::from(self.flags.options);
        let destination = Destination::prepare(&self.output, format.file_kind(), &inputs)?;
        let file = BatchFile { path: self.output, format, on_invalid };
        let generated = kit.generate(target, &file)?;
        output::print_saved(&destination, &file.path, generated)?;
        Ok(Verdict::Held)
    }
}

fn format_of(path: &Path) -> Result<BatchFormat, Error> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("npz") => Ok(BatchFormat::Npz),
        Some("svg") => Ok(BatchFormat::Svg),
        _ => Err(Error::usage(format!("{} must end in .npz or .svg", path.display()))),
    }
}
