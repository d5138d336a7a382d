//! The report for a terminal.

use std::collections::{HashMap, HashSet};
use std::{fmt, ptr};

use comfy_table::presets::UTF8_BORDERS_ONLY;
use comfy_table::{Cell, ColumnConstraint, ContentArrangement, Width};
use scrutineer_checks::Status;
use textwrap::{WordSeparator, WordSplitter};

use super::findings::{RootFinding, name_causes};
use super::rows::{self, Row};
use super::summary::Group;
use super::{CheckResult, Report};
use crate::text::{one_line, printable, shortened};

const WIDTH: u16 = 80;
const BORDERS: u16 = 4;
const PADDING: u16 = 2;
const STATUS_WIDTH: u16 = 6 + PADDING;
/// More subjects than this get a line each.
const MAX_SUBJECTS_IN_FULL: usize = 2;
/// The space that a label such as `repeat:` takes under a failure.
const ADVICE_INDENT: &str = "          ";

/// A [`Report`] as tables of 80 columns, then each root cause in full with what follows from it.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    report: &'a Report,
    has_colour: bool,
    is_verbose: bool,
}

impl<'a> Table<'a> {
    pub(super) fn new(report: &'a Report) -> Self {
        Self { report, has_colour: false, is_verbose: false }
    }

    /// Gives every result a row of its own, or not.
    pub fn verbose(self, is_verbose: bool) -> Self {
        Self { is_verbose, ..self }
    }

    /// Colours each status, or not.
    #[cfg(feature = "reports")]
    pub fn colour(self, has_colour: bool) -> Self {
        Self { has_colour, ..self }
    }

    fn grid(&self, heading: &str, rows: &[Row]) -> comfy_table::Table {
        let mut grid = comfy_table::Table::new();
        grid.load_style(UTF8_BORDERS_ONLY)
            .set_width(WIDTH)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_header([heading, "status", "note"]);
        let longest_name = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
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
        grid.add_rows(rows.iter().map(cells));
        grid
    }

    /// Writes a table for each subject and device.
    fn write_results(
        &self,
        f: &mut fmt::Formatter<'_>,
        findings: &[RootFinding<'_>],
    ) -> fmt::Result {
        let effects = findings.iter().flat_map(|finding| &finding.effects);
        let effects: HashSet<_> = effects.map(|&effect| ptr::from_ref(effect)).collect();
        let is_effect = |result: &CheckResult| effects.contains(&ptr::from_ref(result));
        let has_plugin = !self.report.iter().all(is_loaded_library);
        for results in self.report.results.chunk_by(share_a_table) {
            let rows = if self.is_verbose {
                results.iter().map(Row::of).collect()
            } else if has_plugin && results.iter().all(is_loaded_library) {
                continue;
            } else {
                rows::folded(results, !findings.is_empty(), is_effect)
            };
            let title = format!("{} on {}", one_line(&results[0].title()), results[0].device);
            paragraph(f, "", "", &title)?;
            writeln!(f, "{}\n", self.grid("check", &rows))?;
        }
        Ok(())
    }

    /// Writes one table, with a line for each subject.
    fn write_subjects(
        &self,
        f: &mut fmt::Formatter<'_>,
        groups: &[Group<'_>],
        findings: &[RootFinding<'_>],
    ) -> fmt::Result {
        let mut causes = HashMap::<_, Vec<_>>::new();
        for RootFinding { root, .. } in findings {
            causes.entry(root.title()).or_default().push(root.check.as_str());
        }
        let row = |group: &Group<'_>| {
            Row::of_subject(group, &causes.remove(&group.title()).unwrap_or_default())
        };
        let rows: Vec<_> = groups.iter().map(row).collect();
        writeln!(f, "{}", self.grid("subject", &rows))?;
        for skip in rows::hiding_skips(&self.report.results) {
            paragraph(f, "SKIP ", "     ", &one_line(&skip))?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let findings = self.report.findings();
        let mut groups = self.report.groups();
        groups.retain(|group| !group.results.iter().copied().all(is_loaded_library));
        if groups.len() > MAX_SUBJECTS_IN_FULL && !self.is_verbose {
            self.write_subjects(f, &groups, &findings)?;
        } else {
            self.write_results(f, &findings)?;
        }
        for finding in &findings {
            write_in_full(f, finding)?;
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
        f.write_str(&one_line(&self.report.verdict_with(name_causes(&findings))))
    }
}

fn share_a_table(one: &CheckResult, other: &CheckResult) -> bool {
    one.file == other.file && one.subject == other.subject && one.device == other.device
}

/// That a library has loaded goes without saying beside the results of its plugins.
fn is_loaded_library(result: &CheckResult) -> bool {
    result.status == Status::Pass && result.library.as_ref() == Some(&result.subject)
}

fn cells(row: &Row) -> comfy_table::Row {
    let word = row.status.to_string();
    let status = Cell::new(if row.hides { word.to_uppercase() } else { word });
    #[cfg(feature = "reports")]
    let status = status.fg(colour_of(row));
    let name = Cell::new(one_line(&row.name));
    let note = Cell::new(one_line(&row.note));
    let mut cells = comfy_table::Row::from([name, status, note]);
    cells.max_height(row.max_lines);
    cells
}

#[cfg(feature = "reports")]
fn colour_of(row: &Row) -> comfy_table::Color {
    use comfy_table::Color;

    match row.status {
        Status::Pass => Color::Green,
        Status::Fail | Status::Error => Color::Red,
        Status::Skip if !row.hides => Color::DarkGrey,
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

fn write_in_full(f: &mut fmt::Formatter<'_>, finding: &RootFinding<'_>) -> fmt::Result {
    let result = finding.root;
    paragraph(f, "", "", &one_line(&result.headline()))?;
    paragraph(f, "  ", "  ", &result.message)?;
    for (label, text) in result.explanation() {
        let lead = format!("  {:<8}", format!("{label}:"));
        paragraph(f, &lead, ADVICE_INDENT, &text)?;
    }
    let room = usize::from(WIDTH) - ADVICE_INDENT.len() - "...".len();
    let mut lead = "  effect: ";
    for line in finding.effect_lines() {
        writeln!(f, "{lead}{}", shortened(&one_line(&line), room))?;
        lead = ADVICE_INDENT;
    }
    if let Some(debug) = &result.debug {
        paragraph(f, "  debug:  ", ADVICE_INDENT, debug)?;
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
