//! Keeps the report of an earlier run from standing for a run that could not be done.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{merge, output};
use crate::files::{self, Destination, FileKind};
use crate::report::{REPORT, WHOLE_REPORT};
use crate::{CheckResult, Format, Report};

/// The files that a command line would write its report to, as they were before the run.
///
/// They are taken from the words themselves, since the command line may not parse.
pub(super) struct EarlierReports {
    outputs: Vec<Output>,
    /// Every other word, as any of them may name an input.
    inputs: Vec<PathBuf>,
    kind: FileKind,
}

struct Output {
    path: PathBuf,
    stamp: String,
}

impl EarlierReports {
    /// `words` starts with the subcommand.
    pub(super) fn named_in(words: &[OsString]) -> Self {
        let mut reports = Self { outputs: Vec::new(), inputs: Vec::new(), kind: REPORT };
        let Some((command, words)) = words.split_first() else { return reports };
        match command.to_str() {
            Some("check" | "test" | "scan") => reports.read(words),
            Some("soak") if !words.contains(&"--cancel".into()) => reports.read(words),
            Some("merge") => {
                reports.kind = WHOLE_REPORT;
                reports.read(words);
                reports.inputs = merge::files_read(&reports.inputs);
            }
            _ => {}
        }
        reports
    }

    fn read(&mut self, words: &[OsString]) {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let output = if word == "--output" || word == "-o" {
                words.next().map(PathBuf::from)
            } else {
                ["--output=", "-o=", "-o"].iter().find_map(|flag| path_after(flag, word))
            };
            let Some(path) = output else {
                let input =
                    ["--input=", "--against="].iter().find_map(|flag| path_after(flag, word));
                self.inputs.push(input.unwrap_or_else(|| word.into()));
                continue;
            };
            if let Ok(stamp) = files::stamp(&path) {
                self.outputs.push(Output { path, stamp });
            }
        }
    }

    /// Says that the run would have read `path`.
    pub(super) fn add_input(&mut self, path: PathBuf) {
        self.inputs.push(path);
    }

    /// Replaces each report that this run has not written by one that gives the `cause`.
    pub(super) fn supersede(&self, cause: &str) {
        let message = format!("the kit could not run: {cause}");
        let report = Report::new(vec![CheckResult::incomplete("scrutineer", message)], Vec::new());
        for Output { path, stamp } in &self.outputs {
            let is_unchanged = files::stamp(path).is_ok_and(|now| now == *stamp);
            if is_unchanged
                && let Ok(destination) = Destination::prepare(path, self.kind, &self.inputs)
                && let Some(format) = destination.earlier_file().and_then(Format::found_in)
                && let Err(error) = destination.write(&report.render(format))
            {
                output::print_error(&error);
            }
        }
    }
}

fn path_after(flag: &str, word: &OsStr) -> Option<PathBuf> {
    let rest = word.as_bytes().strip_prefix(flag.as_bytes())?;
    Some(OsStr::from_bytes(rest).into())
}
