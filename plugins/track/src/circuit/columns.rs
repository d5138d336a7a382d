//! Decides which columns are x and y.

use super::Fault;
use super::number::looks_numeric;
use super::table::{Row, Table};

pub(super) struct Columns {
    pub(super) x: usize,
    pub(super) y: usize,
}

impl Columns {
    pub(super) fn named_in(header: &Row) -> Option<Self> {
        Some(Self { x: named(header, "x")?, y: named(header, "y")? }).filter(|Self { x, y }| x != y)
    }

    /// The columns that the header names, or else the first two that hold numbers.
    pub(super) fn find(table: &Table) -> Result<Self, Fault> {
        let first = &table.rows[0];
        require_same_columns(table, table.header.as_ref().unwrap_or(first).cells.len())?;
        if let Some(named) = table.header.as_ref().and_then(Self::named_in) {
            return Ok(named);
        }
        let numeric: Vec<_> =
            (0..first.cells.len()).filter(|&i| looks_numeric(&first.cells[i])).collect();
        if numeric.len() > 2 && only_rises(table, numeric[0]) {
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
    fn words(cell: &str) -> impl Iterator<Item = String> {
        cell.split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
    }
    let find = |matches: &dyn Fn(&str) -> bool| header.cells.iter().position(|cell| matches(cell));
    find(&|cell| words(cell).eq([axis]))
        .or_else(|| find(&|cell| words(cell).any(|word| word == axis)))
}

/// Numbers past the last column mean that cells have slipped, as decimal commas make them. A last
/// row that alone is short has been cut off, perhaps within a number.
fn require_same_columns(table: &Table, width: usize) -> Result<(), Fault> {
    let spills = |row: &&Row| row.cells.iter().skip(width).any(|cell| looks_numeric(cell));
    let cut_off = table.rows.split_last().filter(|(last, others)| {
        let is_full = |row: &Row| row.cells.len() == width && looks_numeric(&row.cells[width - 1]);
        (2..width).contains(&last.cells.len()) && others.iter().all(is_full)
    });
    let (row, cure) = match (table.rows.iter().find(spills), cut_off) {
        (Some(row), _) => (row, "if the decimal mark is a comma, put `;` between the columns"),
        (None, Some((last, _))) => (last, "the file may have been cut off"),
        (None, None) => return Ok(()),
    };
    Err(Fault::at(row.line, format!("this row has {} cells, not {width}: {cure}", row.cells.len())))
}

/// As an index, a time or a distance along the lap does.
fn only_rises(table: &Table, column: usize) -> bool {
    let value = |row: &Row| row.cells.get(column)?.replace(',', ".").parse::<f64>().ok();
    table.rows.len() > 4 && table.rows.iter().map(value).is_sorted_by(|a, b| a < b)
}
