//! `scrutineer test`

use std::path::PathBuf;

use super::flags::{FlagGroup, Flags, PATTERNS_HELP};
use super::output::{Output, files_read};
use super::{Verdict, progress};
use crate::options::Commands;
use crate::{Error, Kit, Suites};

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
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let mut inputs = Suites::files(&self.paths)?;
        inputs.extend(files_read(&[], &self.flags.options));
        let kit = Kit::from(self.flags.options);
        let run_suites = |kit| Suites::new(kit).run(&self.paths);
        self.output.report(&inputs, || progress::of_checks(kit, run_suites))
    }
}
