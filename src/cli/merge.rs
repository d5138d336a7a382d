//! `scrutineer merge`

use std::path::PathBuf;

use scrutineer::{Error, Report};

use super::Verdict;
use super::output::Output;

/// Join JSON reports, and judge whether every shard is there
#[derive(clap::Args)]
pub(crate) struct Merge {
    /// JSON reports, or folders of them
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Merge {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        self.output.report(&[], &self.reports, || Report::merge(&self.reports))
    }
}
