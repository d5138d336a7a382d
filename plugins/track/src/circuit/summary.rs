//! Tells the rows that sum a table up, such as `Total`, from its points.

use super::cell::{excerpt, looks_numeric, words};
use super::error::Fault;
use super::row::Row;

/// A label that starts with one of these is that of a sum, as `Total length` is.
const TOTAL_WORDS: [&str; 9] =
    ["total", "totals", "subtotal", "sum", "summe", "gesamt", "somme", "totale", "totaal"];
/// A label must have only these words, since a corner may be named after someone called Max.
const STATISTIC_WORDS: [&str; 12] = [
    "grand", "total", "mean", "average", "avg", "median", "min", "max", "minimum", "maximum",
    "count", "std",
];

/// Removes the summaries that follow the points. At least one row is left.
pub(super) fn remove_summaries(rows: &mut Vec<Row>, has_header: bool) -> Result<(), Fault> {
    let first_row = &rows[0];
    // With no header, a word in a column of numbers may as well be a broken point.
    let may_hold_label = |column: usize| {
        has_header || first_row.cells.get(column).is_none_or(|cell| !looks_numeric(cell))
    };
    let is_summary = |row: &Row| {
        let mut cells = row.cells.iter().enumerate();
        cells.any(|(column, cell)| may_hold_label(column) && is_summary_label(cell))
    };
    let Some(last_point) = rows.iter().rposition(|row| !is_summary(row)) else { return Ok(()) };
    let Some(first_summary) = rows.iter().position(is_summary) else { return Ok(()) };
    if first_summary > last_point {
        rows.truncate(first_summary);
        return Ok(());
    }
    // Among the points, a word such as `max` is data. A sum is none.
    let is_total = |row: &&Row| is_summary(row) && row.cells.iter().any(|cell| is_sum_alone(cell));
    match rows.iter().find(is_total) {
        Some(row) => Err(Fault::at(row.line, "this row is a total: start the line with `#`")),
        None => Ok(()),
    }
}

/// Refuses a last row that has a word where the points have their index, since it may be a summary
/// under a label that is not known.
pub(super) fn require_last_point(rows: &[Row]) -> Result<(), Fault> {
    let Some((last, others)) = rows.split_last() else { return Ok(()) };
    let label = &last.cells[0];
    if looks_numeric(label) || !others.iter().all(|row| looks_numeric(&row.cells[0])) {
        return Ok(());
    }
    let found =
        if label.is_empty() { "nothing".to_owned() } else { format!("`{}`", excerpt(label)) };
    let cause = format!(
        "the last row has {found} where the others have a number: give it one if it is a point, or \
         start the line with `#`"
    );
    Err(Fault::at(last.line, cause))
}

fn is_summary_label(cell: &str) -> bool {
    // Most cells are numbers, which are quicker to tell.
    if looks_numeric(cell) {
        return false;
    }
    let words = words(cell);
    let Some(first) = words.first() else { return false };
    TOTAL_WORDS.contains(&first.as_str())
        || words.iter().all(|word| STATISTIC_WORDS.contains(&word.as_str()))
}

fn is_sum_alone(cell: &str) -> bool {
    matches!(words(cell).as_slice(), [word] if TOTAL_WORDS.contains(&word.as_str()))
}
