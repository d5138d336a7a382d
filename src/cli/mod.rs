//! The `scrutineer` command, with one file for each subcommand.

mod check;
mod earlier;
mod explain;
mod flags;
mod generate;
mod list;
mod merge;
mod new;
mod output;
mod pipes;
mod progress;
mod record;
mod scan;
mod soak;
mod test;

use std::ffi::OsString;
use std::process::ExitCode;
use std::{env, iter};

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::Error;
use earlier::EarlierReports;
use flags::with_one_seed_and_device;

const EXIT_HELD: u8 = 0;
const EXIT_FAILED: u8 = 1;
const EXIT_COULD_NOT_RUN: u8 = 2;
const EXIT_HELP: &str = "Exit status:
  0  All held
  1  A plugin failed, could not be judged or would not load, or a run is incomplete
  2  The kit could not run";

/// A conformance kit for batched, seeded CPU and CUDA plugins.
#[derive(Parser)]
#[command(
    name = "scrutineer",
    version,
    after_help = EXIT_HELP,
    mut_subcommand("soak", with_one_seed_and_device),
    mut_subcommand("generate", with_one_seed_and_device),
    mut_subcommand("record", with_one_seed_and_device)
)]
enum Command {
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
        shell: Shell,
    },
}

/// What a command that could run found.
enum Verdict {
    Held,
    Failed,
}

impl From<bool> for Verdict {
    fn from(held: bool) -> Self {
        if held { Self::Held } else { Self::Failed }
    }
}

/// Runs the command that this program's arguments give.
pub fn main() -> ExitCode {
    ExitCode::from(run(env::args_os().skip(1).collect()))
}

/// Runs the command with these arguments, and gives its exit status.
pub fn run(words: Vec<OsString>) -> u8 {
    let earlier_reports = EarlierReports::named_in(&words);
    let line = iter::once("scrutineer".into()).chain(words);
    let command = Command::try_parse_from(line).unwrap_or_else(|mistake| {
        // A request for help is an error to the parser too.
        if mistake.use_stderr() {
            earlier_reports.supersede("the command line has a mistake");
        }
        mistake.exit()
    });
    match command.run() {
        Ok(Verdict::Held) => EXIT_HELD,
        Ok(Verdict::Failed) => EXIT_FAILED,
        Err(error) => end_with_error(&error, earlier_reports),
    }
}

/// Gives the exit status.
fn end_with_error(error: &Error, mut earlier_reports: EarlierReports) -> u8 {
    output::print_error(error);
    if let Error::ReplacesInput { path } = error {
        earlier_reports.add_input(path.clone());
    }
    earlier_reports.supersede(&error.to_string());
    let is_fault_of_plugin = matches!(error, Error::Generate { .. });
    if is_fault_of_plugin { EXIT_FAILED } else { EXIT_COULD_NOT_RUN }
}

impl Command {
    fn run(self) -> Result<Verdict, Error> {
        match self {
            Self::Check(command) => command.run(),
            Self::Test(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Soak(command) => command.run(),
            Self::Scan(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::Record(command) => command.run(),
            Self::New(command) => command.run(),
            Self::List(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Header => output::print(scrutineer_sdk::C_HEADER).map(|()| Verdict::Held),
            Self::Completions { shell } => print_completions(shell),
        }
    }
}

fn print_completions(shell: Shell) -> Result<Verdict, Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "scrutineer", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Verdict::Held)
}
