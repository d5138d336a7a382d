//! Decides which columns are x and y.

use super::cell::looks_numeric;
use super::error::Fault;
use super::header::{ColumnNames, PositionColumns};
use super::row::Row;
use super::table::Table;

/// The columns that the header names, or else the first two that hold numbers.
pub(super) fn find_position(table: &Table) -> Result<PositionColumns, Fault> {
    let first = &table.rows[0];
    let width = table.header.as_ref().unwrap_or(first).cells.len();
    require_same_columns(&table.rows, width)?;
    if let Some(header) = &table.header
        && let Some(named) = ColumnNames::of(header).position()
    {
        return Ok(named);
    }

    let numeric: Vec<_> =
        (0..first.cells.len()).filter(|&column| looks_numeric(&first.cells[column])).collect();
    if numeric.len() > 2
        && let Some(doubt) = reason_to_doubt(table, numeric[0])
    {
        let cause = format!("{doubt}: add a header that names them x and y");
        return Err(Fault::at(first.line, cause));
    }
    Ok(PositionColumns { x: numeric[0], y: numeric[1] })
}

/// Why the first of more than two numeric columns may not be x.
fn reason_to_doubt(table: &Table, column: usize) -> Option<&'static str> {
    if table.has_other_header {
        Some("the header does not say which columns are x and y")
    } else if never_falls(&table.rows, column) {
        Some("the first column only rises, as an index or a time does")
    } else {
        None
    }
}

fn never_falls(rows: &[Row], column: usize) -> bool {
    let value = |row: &Row| row.cells.get(column)?.replace(',', ".").parse::<f64>().ok();
    rows.iter().map(value).is_sorted()
}

fn require_same_columns(rows: &[Row], width: usize) -> Result<(), Fault> {
    // Numbers past the last column mean that cells have slipped, as decimal commas make them.
    for row in rows {
        if row.cells.iter().skip(width).any(|cell| looks_numeric(cell)) {
            let cure = "if the decimal mark is a comma, put `;` between the columns";
            return Err(wrong_cell_count(row, width, cure));
        }
    }
    // A last row that alone is short has been cut off, perhaps within a number.
    let is_full = |row: &Row| row.cells.len() == width && looks_numeric(&row.cells[width - 1]);
    if let Some((last, others)) = rows.split_last()
        && (2..width).contains(&last.cells.len())
        && others.iter().all(is_full)
    {
        return Err(wrong_cell_count(last, width, "the file may have been cut off"));
    }
    Ok(())
}

fn wrong_cell_count(row: &Row, width: usize, cure: &str) -> Fault {
    Fault::at(row.line, format!("this row has {} cells, not {width}: {cure}", row.cells.len()))
}
