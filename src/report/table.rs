//! The report for a terminal.

use std::fmt;

use comfy_table::presets::UTF8_BORDERS_ONLY;
use comfy_table::{Cell, Color, ColumnConstraint, ContentArrangement, Row, Width};
use scrutineer_checks::Status;
use textwrap::{WordSeparator, WordSplitter};

use super::text::one_line;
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
        for group in results
            .chunk_by(|a, b| (&a.file, &a.subject, a.device) == (&b.file, &b.subject, b.device))
        {
            paragraph(
                f,
                "",
                "",
                &format!("{} on {}", one_line(&group[0].title()), group[0].device),
            )?;
            writeln!(f, "{}\n", self.grid(group))?;
        }
        for failure in self.report.failures() {
            in_full(f, failure)?;
        }
        for section in &self.report.overview {
            paragraph(f, "", "", &one_line(&section.title))?;
            section.rows.iter().try_for_each(|(key, value)| {
                paragraph(f, "  ", "    ", &format!("{key}: {value}"))
            })?;
        }
        self.report.remarks().try_for_each(|note| paragraph(f, "note: ", "      ", &note))?;
        f.write_str(&self.report.verdict())
    }
}

fn colour_of(status: Status) -> Color {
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

fn in_full(f: &mut fmt::Formatter<'_>, result: &CheckResult) -> fmt::Result {
    const INDENT: &str = "          ";
    paragraph(f, "", "", &one_line(&result.headline()))?;
    paragraph(f, "  ", "  ", &result.message)?;
    for (label, text) in result.advice() {
        let lead = format!("  {:<8}", format!("{label}:"));
        match label {
            "repeat" => writeln!(f, "{lead}{}", fold(&printable(&text), INDENT))?,
            _ => paragraph(f, &lead, INDENT, &text)?,
        }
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
