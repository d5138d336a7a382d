//! `scrutineer test`

use std::path::PathBuf;

use scrutineer::{Error, Kit, Suites};

use super::output::Output;
use super::run::{PATTERNS, Run};
use super::{Verdict, progress};

/// Run suite files: their subjects' checks and inline tests
#[derive(clap::Args)]
#[command(after_help = format!("{PATTERNS} `test` is all inline tests, and `test.ID` one of them."))]
pub(crate) struct Test {
    /// Suite files, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    output: Output,
}

impl Test {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let options = self.run.options();
        let inputs =
            [&Suites::files(&self.paths)?[..], &options.inputs, options.against.as_slice()]
                .concat();
        self.output.report(&[], &inputs, || {
            progress::of_checks(Kit::from(options), |kit| Suites::new(kit).run(&self.paths))
        })
    }
}
