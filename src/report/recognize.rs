//! Tells the reports that the kit has written from any other file.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Format, MAX_MIB};
use crate::files::{self, FileKind};

/// A report of any format and any version.
pub(crate) const REPORT: FileKind =
    FileKind { name: "a report", matches: |path| Format::found_in(path).is_some() };

/// What a merge may replace. It never writes a shard, so one is an input that was named by mistake.
pub(crate) const WHOLE_REPORT: FileKind = FileKind {
    name: "a report of a whole run",
    matches: |path| (REPORT.matches)(path) && !holds_shard(path),
};

/// The words that start the summary line.
const VERDICTS: [&str; 2] = ["ok: ", "FAILED: "];

/// What the JSON report of every version has.
#[derive(Deserialize)]
#[expect(dead_code, reason = "the fields only need to be there")]
struct JsonReport {
    format: u32,
    results: Vec<JsonResult>,
    shard: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "the fields only need to be there")]
struct JsonResult {
    subject: IgnoredAny,
    check: IgnoredAny,
    status: IgnoredAny,
}

impl Format {
    /// The format of the report that a file holds, if it holds one.
    pub(crate) fn found_in(path: &Path) -> Option<Self> {
        let text = files::read_text(path, MAX_MIB).ok()?.replace("\r\n", "\n");
        if serde_json::from_str::<JsonReport>(&text).is_ok() {
            return Some(Self::Json);
        }
        #[cfg(feature = "reports")]
        if let Some(format) = format_of_markup(&text) {
            return Some(format);
        }
        is_table(&text).then_some(Self::Table)
    }
}

fn holds_shard(path: &Path) -> bool {
    let Ok(text) = files::read_text(path, MAX_MIB) else { return false };
    serde_json::from_str::<JsonReport>(&text).is_ok_and(|report| report.shard.is_some())
}

#[cfg(feature = "reports")]
fn format_of_markup(text: &str) -> Option<Format> {
    let has_verdict_after = |mark| text.split_once(mark).is_some_and(|(_, rest)| is_verdict(rest));
    if text.starts_with("<?xml") && text.contains("?>\n<testsuites name=\"scrutineer\"") {
        Some(Format::Junit)
    } else if text.starts_with("<!DOCTYPE html>") && has_verdict_after("<title>Scrutineer, ") {
        Some(Format::Html)
    } else if text.strip_prefix("# Scrutineer\n\n**").is_some_and(is_verdict) {
        Some(Format::Markdown)
    } else if text.starts_with("\\documentclass")
        && has_verdict_after("\\section*{Scrutineer}\n\\small\n\\textbf{")
    {
        Some(Format::Latex)
    } else {
        None
    }
}

/// A text that only quotes a table starts or ends with something else.
fn is_table(text: &str) -> bool {
    let mut first_paragraph = text.lines().take_while(|line| !line.is_empty());
    let starts_with_grid = first_paragraph.any(|line| line.starts_with('┌'));
    let has_no_results = text.starts_with("note: ") || is_verdict(text);
    // A long summary goes on in lines that are indented.
    let last_line = text.lines().rfind(|line| !line.starts_with(' '));
    (starts_with_grid || has_no_results) && last_line.is_some_and(is_verdict)
}

/// Whether `text` starts as a summary line does, such as "ok: 3 passed".
fn is_verdict(text: &str) -> bool {
    let counts = VERDICTS.iter().find_map(|word| text.strip_prefix(word)).unwrap_or_default();
    let after_count = counts.trim_start_matches(|letter: char| letter.is_ascii_digit());
    after_count.starts_with(" passed")
}
