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
//!
//! # Features
//!
//! The default features bring every tool and the command. A test that only checks plugins builds
//! far less with `default-features = false, features = ["cuda-12040"]`, and loses no check. Add
//! what you use of `track`, `soak`, `suites`, `record`, `generate`, `scan`, `harness`, `examples`
//! and `reports`, or `full` for all of them.

#![cfg_attr(
    not(feature = "full"),
    allow(dead_code, unused_imports, reason = "the core has parts that only some tools use")
)]

mod builtins;
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod error;
mod extension;
mod files;
mod folder;
mod kit;
#[doc(hidden)]
pub mod language;
mod options;
mod process;
mod report;
mod runner;
#[allow(unsafe_code)]
mod startup;
mod target;
pub mod testing;
mod text;
mod tools;

#[allow(unreachable_pub, reason = "the built-ins are a cargo feature, so there may be none")]
pub use builtins::*;
#[cfg(feature = "harness")]
pub use check::Harness;
#[doc(hidden)]
pub use check::checks_of;
pub use check::{Digests, KitConfig, catalogue, check_capture};
pub use error::Error;
pub use kit::{Kit, check_component, check_generator, check_stage};
pub use options::{Options, Shard};
pub use report::{CheckResult, Compare, Format, Report, SweepPoint, Table};
pub use runner::Library;
pub use scrutineer_checks::{
    self as checks, AuthorLanguage, DrivenEnv, Finding, FindingKind, GradientCheck, Location,
    Outcome, Sample, Status, Subject, Symptom, fail, skip,
};
pub use scrutineer_host::{self as host, DeviceKind};
pub use scrutineer_sdk::{self as sdk, from_env, from_fn, from_world};
#[doc(hidden)]
pub use startup::serve_for_language;
pub use target::Target;
#[doc(hidden)]
pub use text::printable;
#[cfg(feature = "generate")]
pub use tools::generate::{BatchFile, BatchFormat, Generated};
#[cfg(feature = "scan")]
pub use tools::scan::scan;
#[cfg(feature = "soak")]
pub use tools::soak::{self, Soak};
#[cfg(feature = "suites")]
pub use tools::suite::{Suites, run_inline_tests};

/// One rule, with its manual entry and its body. It is about plugins unless it names another
/// [`Contract`](checks::Contract). [`checks::Check`] lists its methods.
pub type Check<C = checks::Units> = checks::Check<C>;

/// Compiles and runs the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../docs/concepts.md")]
#[doc = include_str!("../docs/adapters.md")]
#[doc = include_str!("../docs/environments.md")]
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
