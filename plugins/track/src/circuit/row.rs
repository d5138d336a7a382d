//! Splits a file's lines into cells.

use csv_core::ReadFieldResult;

use super::cell::looks_numeric;

/// A line that has at least one cell.
pub(super) struct Row {
    /// The number of the line, from 1.
    pub(super) line: usize,
    /// The trimmed cells, without the empty ones at the end.
    pub(super) cells: Vec<String>,
    pub(super) is_comment: bool,
}

impl Row {
    pub(super) fn numeric_cells(&self) -> usize {
        self.cells.iter().filter(|cell| looks_numeric(cell)).count()
    }

    /// Whether the row has enough numbers to be a point.
    pub(super) fn is_data(&self) -> bool {
        !self.is_comment && self.numeric_cells() >= 2
    }
}

/// A line that is not blank.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl Line<'_> {
    /// Whether the line is a comment. A spreadsheet's `#N/A` or `#DIV/0!` is a broken point.
    pub(super) fn is_comment(self) -> bool {
        let start = self.text.trim_start_matches([' ', '\t', '"']);
        let Some(text) = start.strip_prefix('#') else { return false };
        let after_code = text.trim_start_matches(|c: char| c.is_uppercase() || "/0".contains(c));
        let is_error_code = after_code != text && after_code.starts_with(['!', '?']);
        !is_error_code && !text.starts_with("N/A")
    }
}

/// The lines of a text that are not blank.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let numbered = text.lines().enumerate().map(|(index, text)| Line { number: index + 1, text });
    numbered.filter(|line| !line.text.trim().is_empty())
}

/// Splits each line by itself, so that a stray quote cannot swallow the next.
pub(super) fn split_rows<'a>(lines: impl Iterator<Item = Line<'a>>, delimiter: u8) -> Vec<Row> {
    let mut reader = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
    let mut rows = Vec::new();
    for line in lines {
        let mut cells = split_cells(&mut reader, line.text);
        if delimiter == b' ' {
            cells.retain(|cell| !cell.is_empty() && cell != "#");
        }
        while cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
        if !cells.is_empty() {
            rows.push(Row { line: line.number, cells, is_comment: line.is_comment() });
        }
    }
    rows
}

fn split_cells(reader: &mut csv_core::Reader, line: &str) -> Vec<String> {
    reader.reset();
    let mut input = line.as_bytes();
    let mut cell = vec![0; line.len() + 1];
    let mut cell_len = 0;
    let mut cells = Vec::new();
    loop {
        let (result, read, written) = reader.read_field(input, &mut cell[cell_len..]);
        input = &input[read..];
        cell_len += written;
        match result {
            // The next call, with no input, ends the last cell.
            ReadFieldResult::InputEmpty => {}
            ReadFieldResult::Field { .. } => {
                let text = String::from_utf8_lossy(&cell[..cell_len]);
                cells.push(text.trim().trim_matches('"').to_owned());
                cell_len = 0;
            }
            ReadFieldResult::OutputFull | ReadFieldResult::End => return cells,
        }
    }
}
