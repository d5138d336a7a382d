//! Finds the road's widths among the other columns.

use super::error::Fault;
use super::header::{ColumnNames, PositionColumns};
use super::number::read_columns;
use super::row::Row;
use super::table::Table;

/// The columns that give the road's width. A single column serves as both sides.
#[derive(Clone, Copy)]
struct WidthColumns {
    right: usize,
    left: usize,
    /// The half-width as a share of the mean of the two sides.
    share: f64,
}

impl WidthColumns {
    fn sides(right: usize, left: usize) -> Self {
        Self { right, left, share: 1.0 }
    }

    fn half_width(column: usize) -> Self {
        Self::sides(column, column)
    }

    fn full_width(column: usize) -> Self {
        Self { right: column, left: column, share: 0.5 }
    }
}

/// Reads the half-width in each row, if the table has widths.
pub(super) fn read(table: &Table, position: PositionColumns) -> Result<Option<Vec<f32>>, Fault> {
    let columns = match &table.header {
        Some(header) => named_columns(header)?,
        None => unnamed_columns(table, position),
    };
    let Some(columns) = columns else { return Ok(None) };
    let sides = read_columns(table, [columns.right, columns.left], &[position.x, position.y])?;
    // Columns with no name and a negative number hold something other than widths.
    if table.header.is_none() && sides.as_flattened().iter().any(|&side| side < 0.0) {
        return Ok(None);
    }

    let mut half_widths = Vec::with_capacity(sides.len());
    for (row, [right, left]) in table.rows.iter().zip(sides) {
        let half_width = (columns.share * (right + left) / 2.0) as f32;
        let is_usable = half_width > 0.0 && right >= 0.0 && left >= 0.0;
        if !is_usable {
            return Err(Fault::at(row.line, "the road has no width here: give a positive one"));
        }
        half_widths.push(half_width);
    }
    Ok(Some(half_widths))
}

/// Without a header, the only layout with widths that people share is x, y, right, left.
fn unnamed_columns(table: &Table, position: PositionColumns) -> Option<WidthColumns> {
    let starts_with_position = position == PositionColumns { x: 0, y: 1 };
    if starts_with_position && table.rows[0].cells.len() == 4 {
        Some(WidthColumns::sides(2, 3))
    } else {
        None
    }
}

fn named_columns(header: &Row) -> Result<Option<WidthColumns>, Fault> {
    let names = ColumnNames::of(header);
    let mut right = names.width(&["right", "wr"]);
    let mut left = names.width(&["left", "wl"]);
    // Initials count only as a pair, since one alone may as well be a radius or a length.
    if let Some(right_initial) = names.width(&["r"])
        && let Some(left_initial) = names.width(&["l"])
    {
        right = right.or(Some(right_initial));
        left = left.or(Some(left_initial));
    }
    match (right, left) {
        (Some(right), Some(left)) => Ok(Some(WidthColumns::sides(right, left))),
        (Some(side), None) | (None, Some(side)) => {
            let name = &header.cells[side];
            let cause =
                format!("`{name}` is the width on one side only: add the other, or rename it");
            Err(Fault::at(header.line, cause))
        }
        (None, None) => Ok(single_column(&names, header.cells.len())),
    }
}

fn single_column(names: &ColumnNames, column_count: usize) -> Option<WidthColumns> {
    if let Some(column) = names.width(&["half", "halfwidth"]) {
        return Some(WidthColumns::half_width(column));
    }
    if let Some(column) = names.width(&["width"]) {
        return Some(WidthColumns::full_width(column));
    }
    // Among more columns, `w` may as well be part of a quaternion.
    if column_count == 3 { names.width(&["w"]).map(WidthColumns::full_width) } else { None }
}
