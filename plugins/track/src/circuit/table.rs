//! Finds the rows of numbers in a file, and the header above them.

use super::number::looks_numeric;
use super::{Fault, MAX_POINTS};

/// In order of preference. A comma comes late, since it may also be a decimal mark.
const DELIMITERS: [u8; 5] = [b';', b'\t', b'|', b',', b' '];
const LINES_SAMPLED: usize = 64;

#[derive(Clone)]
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
}

pub(super) struct Table {
    /// The lines above the data, the nearest first.
    pub(super) preamble: Vec<Row>,
    pub(super) rows: Vec<Row>,
}

impl Table {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_content =
            |line: &&str| !line.trim_start().starts_with('#') && !line.trim().is_empty();
        let sample =
            text.lines().filter(is_content).take(LINES_SAMPLED).collect::<Vec<_>>().join("\n");
        let score =
            |&delimiter: &u8| rows(&sample, delimiter).flatten().filter(Row::is_data).count();
        let delimiter = DELIMITERS.into_iter().rev().max_by_key(score).unwrap_or(b',');

        let mut table = Self { preamble: Vec::new(), rows: Vec::new() };
        for row in rows(&text, delimiter) {
            table.add(row?)?;
        }
        table.preamble.reverse();
        table.require_data()?;
        Ok(table)
    }

    fn add(&mut self, row: Row) -> Result<(), Fault> {
        if self.rows.is_empty() && !row.is_data() {
            self.preamble.push(row);
        } else if !row.is_comment {
            self.rows.push(row);
        }
        // One more row may repeat the first point.
        if self.rows.len().max(self.preamble.len()) > MAX_POINTS + 1 {
            return Err(Fault::whole(format!("the file is past the limit of {MAX_POINTS} points")));
        }
        Ok(())
    }

    fn require_data(&self) -> Result<(), Fault> {
        let Some(first) = self.rows.first() else {
            return Err(Fault::whole(
                "no line holds two numbers: give a row of x and y for each point",
            ));
        };
        // A typo in the first point must not turn it into a header.
        let is_broken_point =
            |row: &&Row| row.numbers() > 0 && row.cells.len() <= first.cells.len();
        match self.preamble.iter().find(|row| !row.is_comment).filter(is_broken_point) {
            Some(row) => Err(Fault::at(
                row.line,
                "this is neither a header nor a point: mend it, or start it with `#`",
            )),
            None => Ok(()),
        }
    }
}

/// The rows that are not blank.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row, Fault>> {
    let reader = (csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true))
        .from_reader(text.as_bytes());
    let row = move |record: csv::Result<csv::StringRecord>| {
        let record = record.map_err(Fault::whole)?;
        // The reader counts from before the blank lines that it skipped.
        let (line, byte) =
            record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        let line = line + text.as_bytes()[byte..].iter().take_while(|&&byte| byte == b'\n').count();
        let mut cells: Vec<_> =
            record.iter().map(|cell| cell.trim().trim_matches('"').to_owned()).collect();
        let is_comment =
            cells.iter().find(|cell| !cell.is_empty()).is_some_and(|cell| cell.starts_with('#'));
        if delimiter == b' ' {
            cells.retain(|cell| !cell.is_empty() && cell != "#");
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        Ok(Row { line, cells, is_comment })
    };
    reader.into_records().map(row).filter(|row| !row.as_ref().is_ok_and(|row| row.cells.is_empty()))
}
