//! A conformance kit for batched, seeded CPU and CUDA plugins.
//!
//! [`check_generator`], [`check_stage`] and [`check_component`] run every check on a linked plugin.
//! [`Kit`] takes options, and also checks the plugins of a [`Library`] in worker processes. Either
//! gives a [`Report`]. Plugins are written against the [`sdk`], and [`from_fn`] and [`from_env`]
//! make them of code that you already have.
//!
//! ```no_run
//! use scrutineer::{Kit, Library};
//!
//! let library = Library::open("vendor/libacme.so")?;
//! Kit::new().envs(16).require("diversity").library(&library)?.assert_ok();
//! # Ok::<(), scrutineer::Error>(())
//! ```

mod capture;
mod compare;
mod digests;
mod error;
mod files;
mod generate;
mod harness;
mod kit;
mod library;
mod options;
mod process;
mod report;
mod run;
mod scan;
pub mod soak;
mod suite;
mod target;
pub mod testing;
mod worker;

pub use capture::check_capture;
pub use compare::Compare;
pub use digests::Digests;
pub use error::Error;
pub use files::Destination;
pub use generate::{BatchFile, BatchFormat, Generated};
pub use harness::Harness;
pub use kit::Kit;
pub use library::Library;
pub use options::Options;
pub use report::{CheckResult, Format, Report, Shard, SweepPoint, Table, printable};
pub use scan::scan;
pub use scrutineer_checks::{
    self as checks, Check, DrivenEnv, Finding, GradientCheck, Outcome, Sample, Status, Subject,
};
pub use scrutineer_host::{self as host, DeviceKind};
pub use scrutineer_sdk::{self as sdk, from_env, from_fn};
pub use scrutineer_track as track;
pub use soak::Soak;
pub use suite::{Suites, run_inline_tests};
pub use target::Target;

/// Runs every check on a linked generator, with the default options of [`Kit`].
pub fn check_generator(generator: &dyn sdk::Generator) -> Report {
    check(sdk::Plugin::Generator(generator))
}

/// Runs every check on a linked stage, with the default options of [`Kit`].
///
/// A stage that declares a slot reads what the default pipeline writes before it. Any other needs
/// samples of its own; [`Kit::array`] and [`Kit::upstream_plugin`] give it other inputs.
pub fn check_stage(stage: &dyn sdk::Stage) -> Report {
    check(sdk::Plugin::Stage(stage))
}

/// Runs every check on a linked component, with the default options of [`Kit`].
///
/// Its source is what it is [made for](sdk::Declaration::made_for). The kit drives its inputs along
/// a course, or draws them from their ranges; [`Kit::upstream_plugin`] and [`Kit::drive`] choose
/// others.
pub fn check_component(component: &dyn sdk::Component) -> Report {
    check(sdk::Plugin::Component(component))
}

fn check(plugin: sdk::Plugin<'_>) -> Report {
    Kit::new().plugin(plugin).unwrap_or_else(|error| panic!("the kit could not run: {error}"))
}

/// Compiles and runs the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../docs/adapters.md")]
#[doc = include_str!("../docs/walkthrough.md")]
#[doc = include_str!("../docs/generators.md")]
#[doc = include_str!("../docs/stages.md")]
#[doc = include_str!("../docs/components.md")]
#[doc = include_str!("../docs/gradients.md")]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/cuda.md")]
#[doc = include_str!("../docs/running.md")]
#[doc = include_str!("../docs/suites.md")]
#[doc = include_str!("../docs/reports.md")]
#[doc = include_str!("../docs/toolbox.md")]
#[doc = include_str!("../docs/soak.md")]
#[doc = include_str!("../docs/host.md")]
#[doc = include_str!("../tests/fixtures/release-0.1.0/manual.md")]
mod manual {}
