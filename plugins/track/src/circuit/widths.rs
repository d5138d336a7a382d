//! Finds the road's widths among the other columns.

use super::columns::words;
use super::table::{Row, Table};
use super::{Fault, number};

/// The half-width in each row, if the table has widths.
pub(super) fn read(table: &Table, position: [usize; 2]) -> Result<Option<Vec<f32>>, Fault> {
    let Some(header) = &table.header else {
        // With no names, only x, y, right, left is a layout that people share.
        let is_shared_layout = position == [0, 1] && table.rows[0].cells.len() == 4;
        let could_be_widths =
            |sides: &Vec<[f64; 2]>| sides.as_flattened().iter().all(|&it| it >= 0.0);
        let sides = is_shared_layout.then(|| number::columns(table, [2, 3])).transpose()?;
        return sides.filter(could_be_widths).map(|sides| halves(table, &sides, 1.0)).transpose();
    };
    let Some((columns, share)) = named(header, position)? else { return Ok(None) };
    halves(table, &number::columns(table, columns)?, share).map(Some)
}

/// Two columns, or one twice, and the share of their mean that is the half-width.
fn named(header: &Row, position: [usize; 2]) -> Result<Option<([usize; 2], f64)>, Fault> {
    let names: Vec<_> = header.cells.iter().map(|cell| words(cell)).collect();
    let mentions =
        |column: usize, any: &[&str]| names[column].iter().any(|word| any.contains(&word.as_str()));
    let find = |any: &[&str]| {
        // A border's own coordinates, as in `x_left`, are no widths.
        let is_coordinate =
            |column| position.contains(&column) || mentions(column, &["x", "y", "z"]);
        (0..names.len()).find(|&column| !is_coordinate(column) && mentions(column, any))
    };
    Ok(match (find(&["right", "wr", "r"]), find(&["left", "wl", "l"])) {
        (Some(right), Some(left)) => Some(([right, left], 1.0)),
        (Some(side), None) | (None, Some(side)) if mentions(side, &["w", "width", "wr", "wl"]) => {
            let cause =
                format!("`{}` is the width on one side only: add the other", header.cells[side]);
            return Err(Fault::at(header.line, cause));
        }
        _ => find(&["width", "w", "halfwidth", "hw"]).map(|column| {
            ([column; 2], if mentions(column, &["half", "halfwidth", "hw"]) { 1.0 } else { 0.5 })
        }),
    })
}

fn halves(table: &Table, sides: &[[f64; 2]], share: f64) -> Result<Vec<f32>, Fault> {
    let half = |(&[right, left], row): (&[f64; 2], &Row)| {
        let half = (share * (right + left) / 2.0) as f32;
        let is_usable = half > 0.0 && right >= 0.0 && left >= 0.0;
        is_usable
            .then_some(half)
            .ok_or_else(|| Fault::at(row.line, "the road has no width here: give a positive one"))
    };
    sides.iter().zip(&table.rows).map(half).collect()
}
