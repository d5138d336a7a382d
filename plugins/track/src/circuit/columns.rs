//! Decides which columns are x and y.

use super::Fault;
use super::number::looks_numeric;
use super::table::{Row, Table};

pub(super) struct Columns {
    pub(super) x: usize,
    pub(super) y: usize,
}

impl Columns {
    /// The columns that a header names, or else the first two that hold numbers.
    pub(super) fn find(table: &Table) -> Result<Self, Fault> {
        let first = &table.rows[0];
        let named = |header: &Row| Some((header.clone(), named(header, "x")?, named(header, "y")?));
        if let Some((header, x, y)) =
            table.preamble.iter().find_map(named).filter(|(_, x, y)| x != y)
        {
            require_width(table, header.cells.len())?;
            return Ok(Self { x, y });
        }
        require_width(table, first.cells.len())?;
        let numeric: Vec<_> =
            (0..first.cells.len()).filter(|&i| looks_numeric(&first.cells[i])).collect();
        if numeric.len() > 2 && never_falls(table, numeric[0]) {
            return Err(Fault::at(
                first.line,
                "the first column only rises, so it is no x of a loop: add a header that names x and y",
            ));
        }
        Ok(Self { x: numeric[0], y: numeric[1] })
    }
}

/// The column called `axis`, or else the first with that word in its name, as `x_m` or `X (m)`.
fn named(header: &Row, axis: &str) -> Option<usize> {
    let words = |cell: &str| -> Vec<String> {
        cell.split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let cells = || header.cells.iter().map(|cell| words(cell));
    cells()
        .position(|words| words == [axis])
        .or_else(|| cells().position(|words| words.iter().any(|word| word == axis)))
}

/// Numbers past the last column mean that cells have slipped, as decimal commas make them.
fn require_width(table: &Table, width: usize) -> Result<(), Fault> {
    let spills = |row: &&Row| row.cells.iter().skip(width).any(|cell| looks_numeric(cell));
    match table.rows.iter().find(spills) {
        None => Ok(()),
        Some(row) => Err(Fault::at(
            row.line,
            format!(
                "this row has {} cells, not {width}: give each row the same columns, and use `;` \
                 between them if the decimal mark is a comma",
                row.cells.len()
            ),
        )),
    }
}

/// As an index, a time or a distance along the lap does.
fn never_falls(table: &Table, column: usize) -> bool {
    let value = |row: &Row| row.cells.get(column)?.replace(',', ".").parse::<f64>().ok();
    table.rows.len() > 4 && table.rows.iter().map(value).is_sorted_by(|a, b| a < b)
}
