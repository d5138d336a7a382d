//! `scrutineer merge`

use std::path::{Path, PathBuf};

use crate::report::WHOLE_REPORT;
use crate::{Error, Format, Report, files};

use super::Verdict;
use super::output::Output;

/// Join JSON reports, and judge whether every shard is there
#[derive(clap::Args)]
pub(super) struct Merge {
    /// JSON reports, or folders of them
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Merge {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        if let Some(path) = self.output.output.iter().find(|path| self.would_read(path)) {
            return Err(Error::Usage(format!(
                "the next merge of its folder would read {}: write it elsewhere",
                path.display()
            )));
        }
        let inputs = files_read(&self.reports);
        self.output.report_of_kind(WHOLE_REPORT, &inputs, || Report::merge(&self.reports))
    }

    /// Whether a report that is written to `output` would be read by this merge, if it ran again.
    fn would_read(&self, output: &Path) -> bool {
        if !matches!(Format::of(output), Ok(Format::Json)) {
            return false;
        }
        let Some(folder) = canonical_parent(output) else { return false };
        let mut merged_paths = self.reports.iter().filter_map(|path| path.canonicalize().ok());
        merged_paths.any(|merged| folder.starts_with(merged))
    }
}

/// The files that a merge of `paths` reads.
pub(super) fn files_read(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().flat_map(|path| files::walk([path], &["json"])).flatten().collect()
}

fn canonical_parent(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.parent()?.canonicalize().ok()
}
