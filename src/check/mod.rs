//! Checks plugins: plans which checks run, has the runner run them, and shrinks what fails.

mod capture;
mod causes;
mod config;
mod device_run;
mod digests;
mod execute;
#[cfg(feature = "harness")]
mod harness;
mod job;
mod missed;
mod notice;
mod placement;
mod plan;
mod selected;
mod shrink;
mod source;
mod subjects;
mod unrun;

pub use capture::check_capture;
pub use config::KitConfig;
pub(crate) use config::PlanListener;
pub(crate) use device_run::Case;
pub use digests::Digests;
#[cfg(feature = "harness")]
pub use harness::Harness;
pub(crate) use job::CheckJob;
pub(crate) use notice::with_notice_if_long;
pub(crate) use plan::CheckPlan;
pub(crate) use selected::{SelectedChecks, registry};
pub use selected::{catalogue, checks_of};
pub(crate) use subjects::{check_library, check_linked, check_targets};
