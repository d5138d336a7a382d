//! The report for a terminal.

use std::fmt;

use comfy_table::presets::UTF8_BORDERS_ONLY;
use comfy_table::{Cell, ColumnConstraint, ContentArrangement, Row, Width};
use textwrap::{WordSeparator, WordSplitter};

use super::{CheckResult, Report};
use crate::text::{one_line, printable};

const WIDTH: u16 = 80;
const BORDERS: u16 = 4;
const PADDING: u16 = 2;
const STATUS_WIDTH: u16 = 6 + PADDING;
const MAX_LINES_IN_A_ROW: usize = 3;
/// The space that a label such as `repeat:` takes under a failure.
const ADVICE_INDENT: &str = "          ";

/// A [`Report`] as a table of 80 columns for each subject, then each failure in full.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    report: &'a Report,
    has_colour: bool,
}

impl<'a> Table<'a> {
    pub(super) fn new(report: &'a Report) -> Self {
        Self { report, has_colour: false }
    }

    /// Colours each status, or not.
    #[cfg(feature = "reports")]
    pub fn colour(self, has_colour: bool) -> Self {
        Self { has_colour, ..self }
    }

    fn grid(&self, results: &[CheckResult]) -> comfy_table::Table {
        let mut grid = comfy_table::Table::new();
        grid.load_style(UTF8_BORDERS_ONLY)
            .set_width(WIDTH)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_header(["check", "status", "note"]);
        let longest_name = results.iter().map(|result| result.check.len()).max().unwrap_or(0);
        let name_width = longest_name.clamp(20, 32) as u16 + PADDING;
        let note_width = WIDTH - BORDERS - name_width - STATUS_WIDTH;
        let widths = [name_width, STATUS_WIDTH, note_width];
        grid.set_constraints(widths.map(|width| ColumnConstraint::Absolute(Width::Fixed(width))));
        #[cfg(feature = "reports")]
        {
            // The caller decides on colour, whatever the terminal is.
            grid.force_no_tty();
            if self.has_colour {
                grid.enforce_styling();
            }
        }
        grid.add_rows(results.iter().map(row));
        grid
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for group in self.report.results.chunk_by(share_a_table) {
            let title = format!("{} on {}", one_line(&group[0].title()), group[0].device);
            paragraph(f, "", "", &title)?;
            writeln!(f, "{}\n", self.grid(group))?;
        }
        for failure in self.report.failures() {
            write_in_full(f, failure)?;
        }
        for section in &self.report.overview {
            paragraph(f, "", "", &one_line(&section.title))?;
            for (key, value) in &section.rows {
                paragraph(f, "  ", "    ", &format!("{key}: {value}"))?;
            }
        }
        for note in self.report.remarks() {
            paragraph(f, "note: ", "      ", &note)?;
        }
        f.write_str(&self.report.verdict())
    }
}

fn share_a_table(one: &CheckResult, other: &CheckResult) -> bool {
    one.file == other.file && one.subject == other.subject && one.device == other.device
}

fn row(result: &CheckResult) -> Row {
    let status = Cell::new(result.status);
    #[cfg(feature = "reports")]
    let status = status.fg(colour_of(result.status));
    let check = Cell::new(one_line(&result.check));
    let note = Cell::new(one_line(&result.message));
    let mut row = Row::from([check, status, note]);
    // A failure follows in full, so its row needs only one line.
    row.max_height(if result.status.is_ok() { MAX_LINES_IN_A_ROW } else { 1 });
    row
}

#[cfg(feature = "reports")]
fn colour_of(status: scrutineer_checks::Status) -> comfy_table::Color {
    use comfy_table::Color;
    use scrutineer_checks::Status;

    match status {
        Status::Pass => Color::Green,
        Status::Fail | Status::Error => Color::Red,
        Status::Skip | Status::Xfail => Color::Yellow,
    }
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

fn write_in_full(f: &mut fmt::Formatter<'_>, result: &CheckResult) -> fmt::Result {
    paragraph(f, "", "", &one_line(&result.headline()))?;
    paragraph(f, "  ", "  ", &result.message)?;
    for (label, text) in result.explanation() {
        let lead = format!("  {:<8}", format!("{label}:"));
        paragraph(f, &lead, ADVICE_INDENT, &text)?;
    }
    if let Some(repeat) = &result.repeat {
        writeln!(f, "  repeat: {}", fold(&printable(repeat)))?;
    }
    writeln!(f)
}

/// Breaks a command between flags, or a chain between calls, so that it can still be pasted.
fn fold(repeat: &str) -> String {
    const CONTINUATION: &str = " \\";
    let mut folded = String::new();
    let mut column = ADVICE_INDENT.len();
    for piece in split_at_breaks(repeat) {
        let width = textwrap::core::display_width(piece);
        if !folded.is_empty() && column + width + CONTINUATION.len() > WIDTH.into() {
            // A flag comes with its space, and only a shell needs to be told that a line goes on.
            if piece.starts_with(' ') {
                folded.push_str(CONTINUATION);
            }
            folded.push('\n');
            folded.push_str(ADVICE_INDENT);
            column = ADVICE_INDENT.len();
        }
        folded.push_str(piece);
        column += width;
    }
    folded
}

/// Splits before each flag and each chained call that is not in quotes.
fn split_at_breaks(line: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut open_quote = None;
    let mut is_escaped = false;
    for (index, letter) in line.char_indices() {
        if is_escaped {
            is_escaped = false;
            continue;
        }
        match (open_quote, letter) {
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '"' | '\'') => open_quote = Some(letter),
            (Some(quote), _) if quote == letter => open_quote = None,
            (None, _) if is_break(line, index) => {
                pieces.push(&line[start..index]);
                start = index;
            }
            _ => {}
        }
    }
    pieces.push(&line[start..]);
    pieces
}

fn is_break(line: &str, index: usize) -> bool {
    let (before, after) = line.split_at(index);
    after.starts_with(" --") || (before.ends_with(')') && after.starts_with('.'))
}
