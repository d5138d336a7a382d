//! Finds the rows of numbers in a file, and the header above them.

use super::cell::{looks_numeric, stands_for_a_number};
use super::error::Fault;
use super::header::ColumnNames;
use super::row::{Row, lines, split_rows};
use super::summary::remove_summaries;

pub(super) const MAX_POINTS: usize = 100_000;
/// The lines that a file may have beyond its points: a title, a header and a repeated first point.
const MAX_EXTRA_LINES: usize = 32;
/// The delimiters in order of preference. A comma comes late, since it may also be a decimal mark.
const DELIMITERS: [u8; 5] = [b';', b'\t', b'|', b',', b' '];
/// The number of lines that decide the delimiter.
const LINES_SAMPLED: usize = 32;

pub(super) struct Table {
    /// The line that names x and y, if one does.
    pub(super) header: Option<Row>,
    /// Whether the line above the data names its columns in other words.
    pub(super) has_other_header: bool,
    /// The rows of the points. There is at least one.
    pub(super) rows: Vec<Row>,
}

impl Table {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if lines(&text).count() > MAX_POINTS + MAX_EXTRA_LINES {
            return Err(too_many_points());
        }
        Self::from_rows(split_rows(lines(&text), choose_delimiter(&text)))
    }

    fn from_rows(mut rows: Vec<Row>) -> Result<Self, Fault> {
        let header = take_header(&mut rows)?;
        rows.retain(|row| !row.is_comment);
        if let Some(header) = &header {
            // Files that were joined repeat the header.
            rows.retain(|row| row.cells != header.cells);
        }

        // A typo in the first points must not turn them into titles.
        let first_data = first_data_row(&rows)?;
        let width = rows[first_data].cells.len();
        let mut start = first_data;
        while start > 0 && is_broken_point(&rows[start - 1], header.is_some(), width) {
            start -= 1;
        }
        if start < first_data && header.is_none() {
            let cause = "this is neither a header nor a point: mend it, or start it with `#`";
            return Err(Fault::at(rows[start].line, cause));
        }

        let mut points = rows.split_off(start);
        remove_summaries(&mut points, header.is_some())?;
        let has_other_header = rows.last().is_some_and(|row| row.cells.len() == width);
        Ok(Self { header, has_other_header, rows: points })
    }
}

pub(super) fn too_many_points() -> Fault {
    Fault::whole_file(format!("the file is past the limit of {MAX_POINTS} points"))
}

/// The delimiter that splits the most of the first lines into data.
fn choose_delimiter(text: &str) -> u8 {
    let mut best = DELIMITERS[0];
    let mut best_score = 0;
    for delimiter in DELIMITERS {
        let sample = lines(text).filter(|line| !line.is_comment()).take(LINES_SAMPLED);
        let score = split_rows(sample, delimiter).iter().filter(|row| row.is_data()).count();
        if score > best_score {
            best = delimiter;
            best_score = score;
        }
    }
    best
}

fn first_data_row(rows: &[Row]) -> Result<usize, Fault> {
    let cause = "no line holds two numbers: give a row of x and y for each point";
    rows.iter().position(Row::is_data).ok_or_else(|| Fault::whole_file(cause))
}

/// Finds the header, and removes it and the titles above it from `rows`.
fn take_header(rows: &mut Vec<Row>) -> Result<Option<Row>, Fault> {
    let first_data = first_data_row(rows)?;
    // Above a header, even a line with numbers is a title: a date, say. A point is only numbers.
    let first_point =
        rows.iter().position(|row| row.is_data() && row.numeric_cells() == row.cells.len());
    let top = &rows[..first_point.unwrap_or(first_data)];
    let uncommented = top.iter().rposition(|row| is_header(row) && !row.is_comment);
    let Some(index) = uncommented.or_else(|| top.iter().rposition(is_header)) else {
        return Ok(None);
    };
    rows.drain(..index);
    Ok(Some(rows.remove(0)))
}

fn is_header(row: &Row) -> bool {
    row.numeric_cells() == 0 && ColumnNames::of(row).position().is_some()
}

/// Whether a row just above the data, whose rows have `width` cells, is meant as a point.
fn is_broken_point(row: &Row, has_header: bool, width: usize) -> bool {
    if looks_numeric(&row.cells[0]) {
        return true;
    }
    let fits = has_header || row.cells.len() == width;
    fits && row.cells.iter().any(|cell| stands_for_a_number(cell))
}
