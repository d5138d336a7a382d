//! `scrutineer explain`

use crate::Error;
use scrutineer_checks::About;
use scrutineer_checks::internal::expand_pattern;

use crate::catalogue;

use super::Verdict;
use super::output::{self, wrapped};

/// Show the manual entry of a check
#[derive(clap::Args)]
pub(super) struct Explain {
    /// A check's name, or a group such as `hot_path`
    check: String,
}

impl Explain {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let catalogue = catalogue();
        let known: Vec<_> = catalogue.iter().map(|about| about.name.as_str()).collect();
        let wanted = expand_pattern(&self.check, &known)?;
        let entries: Vec<String> = catalogue
            .iter()
            .filter(|about| wanted.contains(&about.name.as_str()))
            .map(entry)
            .collect();
        output::print(&entries.join("\n"))?;
        Ok(Verdict::Held)
    }
}

fn entry(about: &About) -> String {
    let mut entry = format!("{}\n", about.name);
    for (heading, text) in about.sections() {
        entry += &wrapped(&format!("  {heading:<9}"), text);
    }
    entry
}
