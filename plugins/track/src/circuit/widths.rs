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
        let sides =
            is_shared_layout.then(|| number::columns(table, [2, 3], &position)).transpose()?;
        return sides.filter(could_be_widths).map(|sides| halves(table, &sides, 1.0)).transpose();
    };
    let Some((columns, share)) = named(header)? else { return Ok(None) };
    halves(table, &number::columns(table, columns, &position)?, share).map(Some)
}

/// Words that may stand beside those which make a column a width. Any other, as in `wheel_speed_left` or
/// `car_width`, makes it something else.
const FILLERS: [&str; 9] = ["w", "width", "half", "track", "tr", "road", "to", "m", "meters"];

/// Two columns, or one twice, and the share of their mean that is the half-width.
fn named(header: &Row) -> Result<Option<([usize; 2], f64)>, Fault> {
    let names: Vec<_> = header.cells.iter().map(|cell| words(cell)).collect();
    let find = |any: &[&str]| {
        let is_key = |word: &String| any.contains(&word.as_str());
        let fits = |word: &String| is_key(word) || FILLERS.contains(&word.as_str());
        names.iter().position(|name| name.iter().any(is_key) && name.iter().all(fits))
    };
    let whole = |column| ([column; 2], 0.5);
    // One letter alone may as well be a radius or a length.
    let initials = find(&["r"]).zip(find(&["l"])).unzip();
    Ok(match (find(&["right", "wr"]).or(initials.0), find(&["left", "wl"]).or(initials.1)) {
        (Some(right), Some(left)) => Some(([right, left], 1.0)),
        (Some(side), None) | (None, Some(side)) => {
            let cause = format!(
                "`{}` is the width on one side only: add the other, or rename it",
                header.cells[side]
            );
            return Err(Fault::at(header.line, cause));
        }
        (None, None) => (find(&["half", "halfwidth"]).map(|column| ([column; 2], 1.0)))
            .or_else(|| find(&["width"]).map(whole))
            // Among more columns, `w` may as well be part of a quaternion.
            .or_else(|| find(&["w"]).filter(|_| names.len() == 3).map(whole)),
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
