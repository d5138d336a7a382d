//! `scrutineer test`

use std::path::PathBuf;

use super::flags::{FlagGroup, Flags, PATTERNS_HELP};
use super::output::{Output, files_in_folders, files_read};
use super::pipes::PipeCopies;
use super::{Verdict, progress};
use crate::folder::is_library;
use crate::options::Commands;
use crate::{Error, Kit, Suites, Target};

/// Run suite files: their subjects' checks and inline tests
#[derive(clap::Args)]
#[command(
    after_help = format!("{PATTERNS_HELP} `test` is all inline tests, and `test.ID` one of them.")
)]
pub(super) struct Test {
    /// Suite files, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags<Self>,
    #[command(flatten)]
    output: Output,
}

impl FlagGroup for Test {
    const COMMANDS: Commands = Commands::Check;
}

impl Test {
    pub(super) fn run(mut self) -> Result<Verdict, Error> {
        let _copies = PipeCopies::of(&mut self.paths)?;
        let inputs = self.files_read()?;
        let kit = Kit::from(self.flags.options);
        let run_suites = |kit| Suites::new(kit).run(&self.paths);
        self.output.report(&inputs, || progress::of_checks(kit, run_suites))
    }

    fn files_read(&self) -> Result<Vec<PathBuf>, Error> {
        let options = &self.flags.options;
        let mut files = Suites::files(&self.paths)?;
        files.extend(files_read(&[], options));
        let libraries = files.iter().filter(|file| is_library(file));
        let libraries: Vec<_> = libraries.cloned().map(Target::Library).collect();
        files.extend(files_in_folders(&files, &libraries, options));
        Ok(files)
    }
}
