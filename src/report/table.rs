//! The report for a terminal.

use std::fmt;

use comfy_table::presets::UTF8_BORDERS_ONLY;
use comfy_table::{Cell, Color, ColumnConstraint, ContentArrangement, Row, Width};
use scrutineer_checks::{Status, counted};
use textwrap::{WordSeparator, WordSplitter};

use super::{CheckResult, Report, printable};

const WIDTH: u16 = 80;
const BORDERS: u16 = 4;
const PADDING: u16 = 2;
const STATUS: u16 = 6 + PADDING;
const MOST_LINES_IN_A_ROW: usize = 3;

/// A [`Report`] as a table of 80 columns for each subject, then each failure in full.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    report: &'a Report,
    colour: bool,
}

impl<'a> Table<'a> {
    pub(super) fn new(report: &'a Report) -> Self {
        Self { report, colour: false }
    }

    /// Colours each status, or not.
    pub fn colour(self, colour: bool) -> Self {
        Self { colour, ..self }
    }

    fn grid(&self, results: &[CheckResult]) -> comfy_table::Table {
        let mut grid = comfy_table::Table::new();
        grid.load_style(UTF8_BORDERS_ONLY)
            .force_no_tty()
            .set_width(WIDTH)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_header(["check", "status", "note"]);
        let longest_name = results.iter().map(|result| result.check.len()).max().unwrap_or(0);
        let name = longest_name.clamp(20, 32) as u16 + PADDING;
        let note = WIDTH - BORDERS - name - STATUS;
        grid.set_constraints(
            [name, STATUS, note].map(|it| ColumnConstraint::Absolute(Width::Fixed(it))),
        );
        if self.colour {
            grid.enforce_styling();
        }
        for result in results {
            let status = Cell::new(result.status).fg(colour_of(result.status));
            let mut row = Row::from([
                Cell::new(one_line(&result.check)),
                status,
                Cell::new(one_line(&result.message)),
            ]);
            // A failure follows in full.
            row.max_height(if result.status.is_ok() { MOST_LINES_IN_A_ROW } else { 1 });
            grid.add_row(row);
        }
        grid
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let results = self.report.iter().as_slice();
        for group in results.chunk_by(|a, b| (&a.subject, a.device) == (&b.subject, b.device)) {
            let CheckResult { subject, device, .. } = &group[0];
            paragraph(f, "", "", &format!("{} on {device}", one_line(subject)))?;
            writeln!(f, "{}\n", self.grid(group))?;
        }
        for failure in self.report.failures() {
            in_full(f, failure)?;
        }
        self.report.notes().iter().try_for_each(|note| paragraph(f, "note: ", "      ", note))?;
        summary(f, self.report)
    }
}

fn colour_of(status: Status) -> Color {
    match status {
        Status::Pass => Color::Green,
        Status::Fail | Status::Error => Color::Red,
        Status::Skip | Status::Xfail => Color::Yellow,
    }
}

fn one_line(text: &str) -> String {
    printable(&text.replace('\n', " "))
}

/// Wraps at spaces only, so that a `file:line` stays in one piece for an editor to follow.
fn paragraph(f: &mut fmt::Formatter<'_>, first: &str, rest: &str, text: &str) -> fmt::Result {
    let options = textwrap::Options::new(WIDTH.into())
        .initial_indent(first)
        .subsequent_indent(rest)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    writeln!(f, "{}", textwrap::fill(&printable(text), options))
}

fn in_full(f: &mut fmt::Formatter<'_>, result: &CheckResult) -> fmt::Result {
    const INDENT: &str = "          ";
    let CheckResult { subject, check, device, status, message, rule, cure, repeat, .. } = result;
    let status = status.to_string().to_uppercase();
    paragraph(f, "", "", &one_line(&format!("{status} {check}: {subject} on {device}")))?;
    paragraph(f, "  ", "  ", message)?;
    for (label, text) in [("  rule:   ", rule), ("  cure:   ", cure)] {
        text.iter().try_for_each(|text| paragraph(f, label, INDENT, text))?;
    }
    if let Some(repeat) = repeat {
        writeln!(f, "  repeat: {}", fold(&printable(repeat), INDENT))?;
    }
    writeln!(f)
}

/// Breaks a command between options, or a chain between calls, so that it can still be pasted.
fn fold(repeat: &str, indent: &str) -> String {
    let is_command = repeat.starts_with("scrutineer ");
    let (mut folded, mut column) = (String::new(), indent.len());
    for piece in unquoted_pieces(repeat, if is_command { " --" } else { ")." }) {
        let width = textwrap::core::display_width(piece);
        if !folded.is_empty() && column + width + 2 > WIDTH.into() {
            folded.push_str(&format!("{}\n{indent}", if is_command { " \\" } else { "" }));
            column = indent.len();
        }
        folded.push_str(piece);
        column += width;
    }
    folded
}

/// Splits inside each `boundary` that is not in quotes: before a space, and after anything else.
fn unquoted_pieces<'a>(text: &'a str, boundary: &str) -> Vec<&'a str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    let (mut quote, mut escaped) = (None, false);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, _) if text[at..].starts_with(boundary) => {
                let end = at + usize::from(c != ' ');
                pieces.push(&text[start..end]);
                start = end;
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

fn summary(f: &mut fmt::Formatter<'_>, report: &Report) -> fmt::Result {
    let count = |status| report.iter().filter(|result| result.status == status).count();
    let verdict = if report.is_ok() { "ok" } else { "FAILED" };
    let (passed, failed, skipped) = (count(Status::Pass), count(Status::Fail), count(Status::Skip));
    write!(f, "{verdict}: {passed} passed, {failed} failed, {skipped} skipped")?;
    for (status, noun) in [(Status::Xfail, "expected failure"), (Status::Error, "error")] {
        if count(status) > 0 {
            write!(f, ", {}", counted(count(status), noun))?;
        }
    }
    Ok(())
}
