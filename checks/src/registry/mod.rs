//! Checks, what they find, and the rules for running a list of them. Nothing here knows plugins
//! beyond their declarations.

mod causes;
mod check;
mod evidence;
mod finding;
mod host_error;
mod list;
mod location;
mod scoring;
mod selection;
mod verdict;

pub use causes::{Consequence, Failure, root_causes};
pub(crate) use check::SweepRole;
pub use check::{About, AuthorLanguage, Check, Contract, SoakRole};
pub use evidence::{Comparison, Evidence, Picture, Symptom};
pub use finding::{Finding, FindingKind, Judgement, Outcome, Pass};
pub(crate) use finding::{LoggedRun, fail_at};
pub use list::Registry;
pub use location::{ElementIndex, Location};
pub use scoring::{Coverage, Scorer};
pub use selection::{Selection, expand_pattern};
pub use verdict::{Status, Verdict};

/// Writes a count with its noun, as in "1 env" or "8 envs".
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural}")
}
