//! `scrutineer explain`

use scrutineer::Error;
use scrutineer::checks::{About, catalogue, expand_pattern};

use super::Verdict;
use super::output::{self, wrapped};

/// Show the manual entry of a check
#[derive(clap::Args)]
pub(crate) struct Explain {
    /// A check's name, or a group such as `hot_path`
    check: String,
}

impl Explain {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let catalogue = catalogue();
        let known: Vec<_> = catalogue.iter().map(|about| about.name.as_str()).collect();
        let wanted = expand_pattern(&self.check, &known)?;
        let entries = catalogue.iter().filter(|about| wanted.contains(&about.name.as_str()));
        output::print(&entries.map(entry).collect::<Vec<_>>().join("\n"))?;
        Ok(Verdict::Held)
    }
}

fn entry(about: &About) -> String {
    let sections =
        about.sections().map(|(heading, text)| wrapped(&format!("  {heading:<9}"), text));
    format!("{}\n{}", about.name, sections.collect::<String>())
}
