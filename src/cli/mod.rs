//! The commands, one to a file.

mod check;
mod explain;
mod generate;
mod list;
mod output;
mod setup;

use clap::Parser;
use scrutineer::Error;

/// A conformance kit for batched, seeded CPU and CUDA plugins.
#[derive(Parser)]
#[command(name = "scrutineer", version, after_help = EXIT_STATUS)]
pub(crate) enum Command {
    Check(Box<check::Check>),
    Generate(Box<generate::Generate>),
    List(list::List),
    Explain(explain::Explain),
}

const EXIT_STATUS: &str = "Exit status:
  0  All held
  1  A plugin failed, could not be judged or would not load
  2  The kit could not run";

/// What a command that could run found.
pub(crate) enum Verdict {
    Held,
    Failed,
}

impl From<bool> for Verdict {
    fn from(held: bool) -> Self {
        if held { Self::Held } else { Self::Failed }
    }
}

impl Command {
    pub(crate) fn run(self) -> Result<Verdict, Error> {
        match self {
            Self::Check(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::List(command) => command.run(),
            Self::Explain(command) => command.run(),
        }
    }
}
