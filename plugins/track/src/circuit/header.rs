//! Finds columns by the names in a header.

use super::cell::words;
use super::row::Row;

const X_WORDS: [&str; 3] = ["x", "east", "easting"];
const Y_WORDS: [&str; 3] = ["y", "north", "northing"];
/// Words that may stand beside those which make a column a width. Any other word, as in
/// `wheel_speed_left` or `car_width`, makes the column something else.
const WIDTH_FILLERS: [&str; 9] = ["w", "width", "half", "track", "tr", "road", "to", "m", "meters"];

/// The indices of the columns that hold a point's coordinates.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct PositionColumns {
    pub(super) x: usize,
    pub(super) y: usize,
}

/// The words of each column's name.
pub(super) struct ColumnNames(Vec<Vec<String>>);

impl ColumnNames {
    pub(super) fn of(header: &Row) -> Self {
        Self(header.cells.iter().map(|cell| words(cell)).collect())
    }

    /// The two columns that are named as x and y.
    pub(super) fn position(&self) -> Option<PositionColumns> {
        let x = self.coordinate(&X_WORDS)?;
        let y = self.coordinate(&Y_WORDS)?;
        if x == y { None } else { Some(PositionColumns { x, y }) }
    }

    /// The column whose whole name is one of `keys`, or else the first with such a word in its
    /// name, as `x_m`, `X (m)` or `posX`.
    fn coordinate(&self, keys: &[&str]) -> Option<usize> {
        let exact = self.0.iter().position(|name| name.len() == 1 && mentions(name, keys));
        exact.or_else(|| self.0.iter().position(|name| mentions(name, keys)))
    }

    /// The first column whose name has one of `keys`, and otherwise only words that suit a width.
    pub(super) fn width(&self, keys: &[&str]) -> Option<usize> {
        let fits =
            |word: &String| keys.contains(&word.as_str()) || WIDTH_FILLERS.contains(&word.as_str());
        self.0.iter().position(|name| mentions(name, keys) && name.iter().all(fits))
    }
}

fn mentions(name: &[String], keys: &[&str]) -> bool {
    name.iter().any(|word| keys.contains(&word.as_str()))
}
