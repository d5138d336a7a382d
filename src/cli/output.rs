//! Where the commands' text goes, and in what form.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use scrutineer::{Destination, Error, Format, Report, Target, printable};

use super::Verdict;

/// Where a report goes.
#[derive(clap::Args)]
pub(super) struct Output {
    /// The report's format [default: table, or that of each output's extension]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report to this file too, and print the table; may be repeated
    #[arg(long, short, value_name = "FILE")]
    pub(super) output: Vec<PathBuf>,
}

impl Output {
    /// Shows what `run` gives. A bad path, or one of what the run reads, is refused before it.
    pub(super) fn report(
        &self,
        targets: &[Target],
        inputs: &[PathBuf],
        run: impl FnOnce() -> Result<Report, Error>,
    ) -> Result<Verdict, Error> {
        let files = self.output.iter().map(|path| Destination::prepare(path, targets, inputs));
        let (files, report) = (files.collect::<Result<Vec<_>, _>>()?, run()?);
        for (file, path) in files.into_iter().zip(&self.output) {
            file.write(&report.render(self.format.unwrap_or(Format::of(path))))?;
        }
        print(&match self.format.filter(|&it| self.output.is_empty() && it != Format::Table) {
            Some(format) => report.render(format),
            None => format!("{}\n", report.table().colour(wants_colour())),
        })?;
        Ok(report.is_ok().into())
    }
}

pub(super) fn wants_colour() -> bool {
    let set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !set("NO_COLOR") && (set("CLICOLOR_FORCE") || io::stdout().is_terminal())
}

/// A reader that stops early, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<(), Error> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Path { path: "standard output".into(), cause })
        }
        _ => Ok(()),
    }
}

/// `text` in lines of 80 columns, the first after `lead` and the others as far in.
pub(super) fn wrapped(lead: &str, text: &str) -> String {
    let (lead, indent) = (printable(lead), " ".repeat(lead.chars().count().min(24)));
    let options = textwrap::Options::new(80).initial_indent(&lead).subsequent_indent(&indent);
    format!("{}\n", textwrap::fill(&printable(text), options).trim_end())
}
