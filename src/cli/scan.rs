//! `scrutineer scan`

use std::path::PathBuf;

use crate::Error;

use super::Verdict;
use super::output::Output;

/// Find process-wide state in a plugin's Rust source and documents, without building it
#[derive(clap::Args)]
#[command(
    after_help = "A comment `// scrutineer: allow` on a line, or just above it, allows what is there."
)]
pub(super) struct Scan {
    /// Rust and Markdown files, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Scan {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        self.output.report(&self.paths, || crate::scan(&self.paths))
    }
}
