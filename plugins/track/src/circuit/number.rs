//! Reads columns of numbers, whose decimal mark may be a point or a comma.

use super::cell::{could_be_thousands, excerpt, looks_numeric, parse_number};
use super::error::Fault;
use super::row::Row;
use super::table::Table;

/// Reads the numbers in two columns of each row. They must be finite also as `f32`. The columns of
/// `context` help to tell the decimal mark.
pub(super) fn read_columns(
    table: &Table,
    columns: [usize; 2],
    context: &[usize],
) -> Result<Vec<[f64; 2]>, Fault> {
    require_one_decimal_mark(table, &[context, &columns].concat())?;
    let mut values = Vec::with_capacity(table.rows.len());
    for row in &table.rows {
        values.push([read_cell(row, columns[0])?, read_cell(row, columns[1])?]);
    }
    Ok(values)
}

fn read_cell(row: &Row, column: usize) -> Result<f64, Fault> {
    let cell = row.cells.get(column).map_or("", String::as_str);
    if let Some(value) = parse_number(cell)
        && (value as f32).is_finite()
    {
        return Ok(value);
    }
    let found = if cell.is_empty() { "empty".to_owned() } else { format!("`{}`", excerpt(cell)) };
    let cure = "give a finite number, or start the line with `#`";
    Err(Fault::at(row.line, format!("column {} is {found}: {cure}", column + 1)))
}

/// Refuses commas in numbers unless they can only be decimal marks.
fn require_one_decimal_mark(table: &Table, columns: &[usize]) -> Result<(), Fault> {
    let with_comma = numbers_with(table, columns, ',');
    let Some(first) = with_comma.first() else { return Ok(()) };
    let has_points = !numbers_with(table, columns, '.').is_empty();
    if has_points || with_comma.iter().all(|number| could_be_thousands(number.text)) {
        let cause = format!(
            "the comma in `{}` may mark decimals or thousands: write numbers with a decimal \
             point and no grouping",
            excerpt(first.text)
        );
        return Err(Fault::at(first.line, cause));
    }
    Ok(())
}

struct NumericCell<'a> {
    line: usize,
    text: &'a str,
}

/// The numbers in these columns that are written with `mark`.
fn numbers_with<'a>(table: &'a Table, columns: &[usize], mark: char) -> Vec<NumericCell<'a>> {
    let mut found = Vec::new();
    for row in &table.rows {
        for &column in columns {
            if let Some(text) = row.cells.get(column)
                && text.contains(mark)
                && looks_numeric(text)
            {
                found.push(NumericCell { line: row.line, text });
            }
        }
    }
    found
}
