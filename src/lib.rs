#![doc = include_str!("../README.md")]

mod error;
mod kit;
mod library;
mod options;
mod report;
mod run;
mod target;
mod worker;

pub use error::Error;
pub use kit::Kit;
pub use library::Library;
pub use options::Options;
pub use report::{CheckResult, Report, Table, printable};
pub use scrutineer_checks::{self as checks, Check, Finding, Outcome, Status, Subject};
pub use scrutineer_host::{self as host, DeviceKind};
pub use scrutineer_sdk as sdk;
pub use target::Target;

/// Runs every check on a linked generator, with the default options of [`Kit`].
pub fn check_generator(generator: &dyn sdk::Generator) -> Report {
    Kit::new().generator(generator).unwrap_or_else(|error| panic!("the kit could not run: {error}"))
}
