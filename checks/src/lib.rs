//! The checks of the Scrutineer conformance kit, and the registry that runs them.
//!
//! A [`Contract`] names a kind of subject, a [`Check`] is one rule for it, and a [`Registry`] runs
//! a list of them under a [`Selection`]. [`Units`] is the contract of plugins, whose checks are
//! given a [`Subject`]. A check that does not pass gives a [`Finding`].

// A module uses only those that are in an earlier group.
mod registry;
#[allow(unsafe_code)]
#[allow(dead_code, reason = "only the hooks call some of it, and not every platform has them")]
mod system;

mod gradient;
mod subject;

mod probes;

mod rules;

mod domains;
mod soak;
pub mod testing;

#[allow(
    unreachable_pub,
    unused_imports,
    reason = "each domain is a cargo feature, so there may be none"
)]
pub use domains::*;
pub use gradient::{GradientAgreement, GradientCheck, GradientError};
pub use probes::yields::Yield;
pub use registry::{
    About, AuthorLanguage, Check, Comparison, Consequence, Contract, ElementIndex, Evidence,
    Finding, FindingKind, Judgement, Location, Outcome, Pass, Picture, Registry, Selection,
    SoakRole, Status, Symptom, Verdict,
};
pub use rules::Units;
pub use subject::Subject;
pub use subject::batch::Batch;
pub use subject::config::Baseline;
pub use subject::course::drive::{Drive, DrivenEnv, Policy};
pub use subject::play::{Replay, ReplayError};
pub use subject::sample::Sample;
pub use subject::snapshot::Snapshot;

/// What the kit needs of this package and its users do not. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::probes::bisect::fewest_envs;
    pub use crate::probes::course::stepped;
    pub use crate::probes::cuda_use::{CudaUse, cuda_use};
    pub use crate::probes::env::complaints::{play_watched, require_no_complaint};
    pub use crate::probes::fingerprint::fingerprints;
    pub use crate::probes::heap::run::{heap_run, prepare_heap_run};
    pub use crate::probes::long_runs::{COMPONENT_STEPS, makes_long_runs};
    pub use crate::probes::statistics::{Rate, SIGNIFICANCE};
    pub use crate::probes::upstream::{after_upstream, among, in_pipeline, on_batches};
    pub use crate::probes::valid_seeds::with_valid_seeds;
    pub use crate::registry::{Coverage, Failure, Scorer, counted, expand_pattern, root_causes};
    pub use crate::rules::Libraries;
    pub use crate::rules::construct::NAME as CONSTRUCT;
    pub use crate::rules::determinism::NAME as DETERMINISM;
    pub use crate::rules::drift::{NAME as DRIFT, Recording, drift_check};
    pub use crate::rules::enqueuer::Enqueuers;
    pub use crate::rules::memory::background::{run_over_watched_heap, watch_heap_of_worker};
    pub use crate::soak::tally::{Idle, Tally};
    pub use crate::soak::{BatchFailure, BatchPass, SoakChecks};
    pub use crate::subject::course::fixture::Surroundings;
    pub use crate::subject::course::witness::{Complaint, Witness, WitnessedEnvs};
    pub use crate::subject::devices::{Backends, checking_cpu};
    pub use crate::subject::effort::Effort;
    pub use crate::subject::heap_run::{HeapReport, HeapRequest};
    pub use crate::subject::process::{Fingerprint, FingerprintRequest, Isolation};
    pub use crate::system::are_hooks_live;
    pub use crate::system::calls::unwatched;
    pub use crate::system::crash::{Crash, ask_for_stacks, record_crashes};
    pub use crate::system::libraries::loaded_libraries;
    pub use crate::system::loading::{
        LoadingEffects, Variation, load_without_traps, prepare_for_library,
    };
    pub use crate::system::sanitizer::has_address_sanitizer;
    pub use crate::system::symbols::Place;
}
