//! The checks of the Scrutineer conformance kit, and the registry that runs them.
//!
//! A [`Contract`] names a kind of subject, a [`Check`] is one rule for it, and a [`Registry`] runs
//! a list of them under a [`Selection`]. [`Units`] and [`Libraries`] are the built-in contracts.

mod batch;
mod check;
mod component;
mod contracts;
mod coverage;
mod drift;
mod enqueuer;
mod environment;
mod exhibit;
mod general;
mod gradient;
mod invariant;
mod probes;
mod recipe;
mod registry;
mod selection;
mod sieve;
mod subject;
#[allow(unsafe_code)]
#[allow(dead_code, reason = "only the hooks call some of it, and not every platform has them")]
mod system;
pub mod testing;
mod track;
mod verdict;

pub use batch::Batch;
pub use check::{About, Check, Contract, Finding, Outcome};
pub use contracts::{Libraries, Units, catalogue};
pub use coverage::Coverage;
pub use drift::Recording;
pub use enqueuer::Enqueuers;
pub use exhibit::{Comparison, Exhibit, Picture};
pub use gradient::{GradientAgreement, GradientCheck, GradientError};
pub use invariant::Sample;
pub use probes::bisect::fewest_envs;
pub use probes::course::{Drive, DrivenEnv, Surroundings};
pub use probes::devices::{Backends, checking_cpu};
pub use probes::process::{Errand, Fingerprint, Isolation};
pub use probes::snapshot::Snapshot;
pub use probes::yields::Yield;
pub use registry::Registry;
pub use selection::{Selection, expand_pattern};
pub use sieve::{Sieve, Sifted, Suspicion, Tally};
pub use subject::Subject;
pub use system::state::ProcessState;
pub use verdict::{Status, Verdict};

/// "1 env" or "8 envs".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
