//! The `scrutineer` command.

mod cli;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match cli::Command::parse().run() {
        Ok(cli::Verdict::Held) => ExitCode::SUCCESS,
        Ok(cli::Verdict::Failed) => ExitCode::from(1),
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", scrutineer::printable(&error.to_string()));
            ExitCode::from(if matches!(error, scrutineer::Error::Generate { .. }) { 1 } else { 2 })
        }
    }
}
