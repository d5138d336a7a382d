//! Finds the rows of numbers in a file, and the header above them.

use super::columns::Columns;
use super::number::{looks_numeric, stands_for_a_number};
use super::{Fault, MAX_POINTS};

/// In order of preference. A comma comes late, since it may also be a decimal mark.
const DELIMITERS: [u8; 5] = [b';', b'\t', b'|', b',', b' '];
const LINES_SAMPLED: usize = 32;

pub(super) struct Row {
    pub(super) line: usize,
    /// Trimmed, and without the empty ones at the end.
    pub(super) cells: Vec<String>,
    is_comment: bool,
}

impl Row {
    fn numbers(&self) -> usize {
        self.cells.iter().filter(|cell| looks_numeric(cell)).count()
    }

    fn is_data(&self) -> bool {
        !self.is_comment && self.numbers() >= 2
    }

    fn is_header(&self) -> bool {
        self.numbers() == 0 && Columns::named_in(self).is_some()
    }
}

pub(super) struct Table {
    /// The line that names x and y, if one does.
    pub(super) header: Option<Row>,
    /// Whether the line above the data names its columns in other words.
    pub(super) has_other_header: bool,
    /// At least one.
    pub(super) rows: Vec<Row>,
}

impl Table {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = || (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        // Room for a title, a header and a repeated first point.
        if lines().count() > MAX_POINTS + LINES_SAMPLED {
            return Err(Fault::too_many_points());
        }
        let score = |&delimiter: &u8| {
            let sample = lines().filter(|(_, line)| !is_comment(line)).take(LINES_SAMPLED);
            rows(sample, delimiter).filter(Row::is_data).count()
        };
        let delimiter = DELIMITERS.into_iter().rev().max_by_key(score).unwrap_or(b',');
        Self::from_rows(rows(lines(), delimiter).collect())
    }

    fn from_rows(mut rows: Vec<Row>) -> Result<Self, Fault> {
        let no_data =
            || Fault::whole("no line holds two numbers: give a row of x and y for each point");
        let first_data = rows.iter().position(Row::is_data).ok_or_else(no_data)?;
        // Above a header, even a line of numbers is a title: a date, say. A point is only numbers.
        let first_point =
            rows.iter().position(|row| row.is_data() && row.numbers() == row.cells.len());
        let top = &rows[..first_point.unwrap_or(first_data)];
        let header_at = top.iter().rposition(|row| row.is_header() && !row.is_comment);
        let header_at = header_at.or_else(|| top.iter().rposition(Row::is_header));
        let header = header_at.and_then(|at| rows.drain(..=at).next_back());

        // Files that were joined repeat the header.
        rows.retain(|row| {
            !row.is_comment && header.as_ref().is_none_or(|it| it.cells != row.cells)
        });
        let first_data = rows.iter().position(Row::is_data).ok_or_else(no_data)?;
        // A typo in the first points must not turn them into titles.
        let width = rows[first_data].cells.len();
        let is_broken_point = |row: &&Row| {
            let fits = header.is_some() || row.cells.len() == width;
            looks_numeric(&row.cells[0])
                || fits && row.cells.iter().any(|cell| stands_for_a_number(cell))
        };
        let broken = rows[..first_data].iter().rev().take_while(is_broken_point).count();
        match &rows[first_data - broken..first_data] {
            [row, ..] if header.is_none() => Err(Fault::at(
                row.line,
                "this is neither a header nor a point: mend it, or start it with `#`",
            )),
            _ => {
                let data = rows.split_off(first_data - broken);
                let has_other_header = rows.last().is_some_and(|row| row.cells.len() == width);
                Ok(Self { header, has_other_header, rows: data })
            }
        }
    }
}

/// A spreadsheet's `#N/A` or `#DIV/0!` is a broken point, not a comment.
fn is_comment(line: &str) -> bool {
    line.trim_start_matches([' ', '\t', '"']).strip_prefix('#').is_some_and(|text| {
        let after_word = text.trim_start_matches(|c: char| c.is_uppercase() || "/0".contains(c));
        !(text.starts_with("N/A") || after_word != text && after_word.starts_with(['!', '?']))
    })
}

/// The lines that have a cell. Each is split by itself, so a stray quote cannot swallow the next.
fn rows<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    delimiter: u8,
) -> impl Iterator<Item = Row> {
    let mut splitter = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
    let row = move |(line, text): (usize, &str)| {
        let mut cells = split(&mut splitter, text);
        if delimiter == b' ' {
            cells.retain(|cell| !cell.is_empty() && cell != "#");
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        Some(Row { line, cells, is_comment: is_comment(text) })
    };
    lines.filter_map(row)
}

fn split(splitter: &mut csv_core::Reader, line: &str) -> Vec<String> {
    use csv_core::ReadFieldResult::{Field, InputEmpty};
    splitter.reset();
    let (mut input, mut cell, mut len) = (line.as_bytes(), vec![0; line.len() + 1], 0);
    let mut cells = Vec::new();
    loop {
        let (result, read, written) = splitter.read_field(input, &mut cell[len..]);
        (input, len) = (&input[read..], len + written);
        match result {
            InputEmpty => {}
            Field { .. } => {
                let text = String::from_utf8_lossy(&cell[..std::mem::take(&mut len)]);
                cells.push(text.trim().trim_matches('"').to_owned());
            }
            _ => return cells,
        }
    }
}
