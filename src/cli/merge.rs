//! `scrutineer merge`

use std::path::PathBuf;

use scrutineer::{Error, Format, Report};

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
        let folders = Vec::from_iter(self.reports.iter().flat_map(|it| it.canonicalize()));
        let is_merged = |path: &&PathBuf| {
            let folder =
                std::path::absolute(path).ok().and_then(|it| it.parent()?.canonicalize().ok());
            Format::of(path) == Format::Json
                && folder.is_some_and(|it| folders.iter().any(|merged| it.starts_with(merged)))
        };
        if let Some(path) = self.output.output.iter().find(is_merged) {
            return Err(Error::Usage(format!(
                "the next merge of its folder would read {}: write it elsewhere",
                path.display()
            )));
        }
        self.output.report(&[], &self.reports, || Report::merge(&self.reports))
    }
}
