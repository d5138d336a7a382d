//! Where the commands' text goes, and in what form.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use scrutineer_host::files_in;

use super::Verdict;
use crate::builtins::BUILTINS;
use crate::files::{Destination, FileKind};
use crate::report::REPORT;
use crate::{Error, Format, Library, Options, Report, Target, printable};

const COLUMNS: usize = 80;
const MAX_INDENT: usize = 24;

/// Where a report goes.
#[derive(clap::Args)]
pub(super) struct Output {
    /// The report's format [default: table, or that of each output's extension]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report to this file too, and print the table; may be repeated
    #[arg(long, short, value_name = "FILE")]
    pub(super) output: Vec<PathBuf>,
    /// Give every result a row of the table
    #[arg(long, short)]
    verbose: bool,
}

impl Output {
    /// Writes and prints the report that `run` returns. An output that cannot be written, that is
    /// one of the `inputs`, or that holds anything but a report, is refused before the run starts.
    pub(super) fn report(
        &self,
        inputs: &[PathBuf],
        run: impl FnOnce() -> Result<Report, Error>,
    ) -> Result<Verdict, Error> {
        self.report_of_kind(REPORT, inputs, run)
    }

    /// As [`report`](Self::report), for a command that may replace only reports of this `kind`.
    pub(super) fn report_of_kind(
        &self,
        kind: FileKind,
        inputs: &[PathBuf],
        run: impl FnOnce() -> Result<Report, Error>,
    ) -> Result<Verdict, Error> {
        let mut files = Vec::new();
        for path in &self.output {
            let format = self.format.map_or_else(|| Format::of(path), Ok)?;
            files.push((Destination::prepare(path, kind, inputs)?, format));
        }
        let report = run()?;
        for (file, format) in &files {
            match format {
                Format::Table => {
                    file.write(&format!("{}\n", report.table().verbose(self.verbose)))?
                }
                _ => file.write(&report.render(*format))?,
            }
        }
        if !files.iter().any(|(file, _)| file.is_standard_output()) {
            print(&self.printed_text(&report))?;
        }
        Ok(report.is_ok().into())
    }

    /// Renders `report` for standard output, which gets the table if the report goes to files.
    fn printed_text(&self, report: &Report) -> String {
        let format = self.format.unwrap_or(Format::Table);
        if format == Format::Table || !self.output.is_empty() {
            format!("{}\n", report.table().verbose(self.verbose).colour(wants_colour()))
        } else {
            report.render(format)
        }
    }
}

/// The files that a run of `targets` reads, and that no output may replace.
pub(super) fn files_read(targets: &[Target], options: &Options) -> Vec<PathBuf> {
    let mut files: Vec<_> = targets.iter().filter_map(Target::path).map(PathBuf::from).collect();
    files.extend_from_slice(&options.inputs);
    files.extend(options.against.clone());
    files.extend(files_in_folders(&options.inputs, targets, options));
    files
}

/// The files that plugins read in the folders among `inputs`. Outputs may lie beside them.
pub(super) fn files_in_folders(
    inputs: &[PathBuf],
    targets: &[Target],
    options: &Options,
) -> Vec<PathBuf> {
    let folders: Vec<_> = inputs.iter().filter(|input| input.is_dir()).collect();
    if folders.is_empty() {
        return Vec::new();
    }
    let mut files = Vec::new();
    for extension in extensions_read(targets, options) {
        for folder in &folders {
            files.extend(files_in(folder, &extension).unwrap_or_default());
        }
    }
    files
}

/// The extensions of the files that the built-ins and the plugins of `targets` read.
fn extensions_read(targets: &[Target], options: &Options) -> BTreeSet<String> {
    let mut plugins: Vec<_> = BUILTINS.plugins.iter().map(|plugin| plugin.declare()).collect();
    for target in targets {
        // The run itself reports a library that does not load.
        if let Ok(library) = options.timeout().and_then(|timeout| Library::of(target, timeout)) {
            plugins.extend_from_slice(library.plugins());
        }
    }
    plugins.into_iter().filter_map(|plugin| plugin.file_extension).collect()
}

fn wants_colour() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !is_set("NO_COLOR") && (is_set("CLICOLOR_FORCE") || io::stdout().is_terminal())
}

/// Writes `text` to standard output. A reader that stops early, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<(), Error> {
    let mut stdout = io::stdout();
    let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Path { path: "standard output".into(), cause })
        }
        _ => Ok(()),
    }
}

/// Says on standard error why the kit could not do something.
pub(super) fn print_error(error: &Error) {
    let _ = writeln!(io::stderr(), "error: {}", printable(&error.to_string()));
}

/// Says what was saved at `path`, unless that is standard output itself.
pub(super) fn print_saved(
    file: &Destination,
    path: &Path,
    what: impl Display,
) -> Result<(), Error> {
    if file.is_standard_output() {
        return Ok(());
    }
    print(&printable(&format!("{}: {what}\n", path.display())))
}

/// Wraps `text` into lines. The first starts with `lead`, and the others are indented as far.
pub(super) fn wrapped(lead: &str, text: &str) -> String {
    let indent = " ".repeat(lead.chars().count().min(MAX_INDENT));
    let lead = printable(lead);
    let options = textwrap::Options::new(COLUMNS).initial_indent(&lead).subsequent_indent(&indent);
    format!("{}\n", textwrap::fill(&printable(text), options).trim_end())
}
