//! The commands, one to a file.

mod check;
mod explain;
mod generate;
mod list;
mod merge;
mod new;
mod output;
mod progress;
mod record;
mod run;
mod scan;
mod setup;
mod soak;
mod test;

use clap::{CommandFactory, Parser};
use scrutineer::Error;

/// A conformance kit for batched, seeded CPU and CUDA plugins.
#[derive(Parser)]
#[command(name = "scrutineer", version, after_help = EXIT_STATUS)]
pub(crate) enum Command {
    Check(Box<check::Check>),
    Test(Box<test::Test>),
    Merge(merge::Merge),
    Soak(Box<soak::Soak>),
    Scan(scan::Scan),
    Generate(Box<generate::Generate>),
    Record(Box<record::Record>),
    New(new::New),
    List(list::List),
    Explain(explain::Explain),
    /// Print scrutineer.h, which is all that a plugin or an environment in C needs
    Header,
    /// Print the script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

const EXIT_STATUS: &str = "Exit status:
  0  All held
  1  A plugin failed, could not be judged or would not load, or a run is incomplete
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
            Self::Test(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Soak(command) => command.run(),
            Self::Scan(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::Record(command) => command.run(),
            Self::Header => output::print(scrutineer::sdk::C_HEADER).map(|()| Verdict::Held),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "scrutineer", &mut script);
                output::print(&String::from_utf8_lossy(&script)).map(|()| Verdict::Held)
            }
            Self::New(command) => command.run(),
            Self::List(command) => command.run(),
            Self::Explain(command) => command.run(),
        }
    }
}
