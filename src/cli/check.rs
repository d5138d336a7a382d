//! `scrutineer check`

use std::ffi::OsString;

use scrutineer::{Error, Kit, Target};

use super::output::Output;
use super::run::{PATTERNS, Run};
use super::{Verdict, progress};

/// Check plugins against their contract
#[derive(clap::Args)]
#[command(after_help = PATTERNS)]
pub(crate) struct Check {
    /// Built-ins by name, libraries, or folders of libraries [default: every built-in]
    #[arg(value_name = "TARGET")]
    targets: Vec<OsString>,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    output: Output,
}

impl Check {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let (targets, options) = (Target::resolve(&self.targets)?, self.run.options());
        let inputs = [&options.inputs[..], options.against.as_slice()].concat();
        self.output.report(&targets, &inputs, || {
            progress::of_checks(Kit::from(options), |kit| kit.targets(&targets))
        })
    }
}
