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
        Some(Self {
            x: named(header, ["x", "east", "easting"])?,
            y: named(header, ["y", "north", "northing"])?,
        })
        .filter(|Self { x, y }| x != y)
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
        let doubt = match numeric.len() {
            2 => return Ok(Self { x: numeric[0], y: numeric[1] }),
            _ if table.has_other_header => "the header does not say which columns are x and y",
            _ if never_falls(table, numeric[0]) => {
                "the first column only rises, as an index or a time does"
            }
            _ => return Ok(Self { x: numeric[0], y: numeric[1] }),
        };
        Err(Fault::at(first.line, format!("{doubt}: add a header that names them x and y")))
    }
}

/// The column with one of `names`, or else the first with such a word in its name, as `x_m`, `X (m)`
/// or `posX`.
fn named(header: &Row, names: [&str; 3]) -> Option<usize> {
    let cells: Vec<_> = header.cells.iter().map(|cell| words(cell)).collect();
    let mentions = |words: &Vec<String>| words.iter().any(|word| names.contains(&word.as_str()));
    cells
        .iter()
        .position(|words| words.len() == 1 && mentions(words))
        .or_else(|| cells.iter().position(mentions))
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

fn never_falls(table: &Table, column: usize) -> bool {
    let value = |row: &Row| row.cells.get(column)?.replace(',', ".").parse::<f64>().ok();
    table.rows.iter().map(value).is_sorted()
}

/// The words of a column's name, in lower case.
pub(super) fn words(cell: &str) -> Vec<String> {
    let mut previous = ' ';
    let spaced = cell.chars().flat_map(|c| {
        let starts_word = std::mem::replace(&mut previous, c).is_lowercase() && c.is_uppercase();
        starts_word.then_some(' ').into_iter().chain([if c.is_alphabetic() { c } else { ' ' }])
    });
    spaced.collect::<String>().split_whitespace().map(str::to_lowercase).collect()
}
