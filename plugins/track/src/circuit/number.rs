//! Reads numbers, whose decimal mark may be a point or a comma.

use super::Fault;
use super::table::Table;

fn normalise(cell: &str) -> String {
    cell.replace('\u{2212}', "-").replace(',', ".")
}

/// Whether the cell is meant as a number, even one that [`columns`] will refuse.
pub(super) fn looks_numeric(cell: &str) -> bool {
    let digits = || cell.replace([',', '.'], "").replace('\u{2212}', "-");
    cell.parse::<f64>().is_ok()
        || cell.contains(['.', ',', '\u{2212}']) && digits().parse::<f64>().is_ok()
}

/// Whether the cell is no word of a title, but such as `1.5 m` or `N/A`.
pub(super) fn stands_for_a_number(cell: &str) -> bool {
    let is_missing = ["n/a", "#n/a", "na", "null", "none", "-"]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word));
    is_missing
        || looks_numeric(cell)
        || cell.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// Whether the cell reads as well with its comma between thousands: `1,234`.
fn could_be_thousands(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(',').is_some_and(|(high, low)| {
        let all_digits = high.bytes().chain(low.bytes()).all(|byte| byte.is_ascii_digit());
        (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3 && all_digits
    })
}

/// The numbers in these columns of each row, which are finite also as `f32`. The columns of
/// `context` help to tell the decimal mark.
pub(super) fn columns<const N: usize>(
    table: &Table,
    columns: [usize; N],
    context: &[usize],
) -> Result<Vec<[f64; N]>, Fault> {
    require_one_decimal_mark(table, &[context, &columns].concat())?;
    let mut rows = vec![[0.0; N]; table.rows.len()];
    for (values, row) in rows.iter_mut().zip(&table.rows) {
        for (value, column) in values.iter_mut().zip(columns) {
            let cell = row.cells.get(column).map_or("", String::as_str);
            let parsed = cell.parse().or_else(|_| normalise(cell).parse());
            *value = parsed.ok().filter(|&value: &f64| (value as f32).is_finite()).ok_or_else(|| {
                let found = if cell.is_empty() { "empty".to_owned() } else { format!("`{}`", excerpt(cell)) };
                let column = column + 1;
                Fault::at(row.line, format!("column {column} is {found}: give a finite number, or start the line with `#`"))
            })?;
        }
    }
    Ok(rows)
}

fn excerpt(cell: &str) -> String {
    cell.chars().take(40).collect()
}

fn require_one_decimal_mark(table: &Table, columns: &[usize]) -> Result<(), Fault> {
    let with = |mark: char| {
        (table.rows.iter())
            .flat_map(|row| {
                columns.iter().filter_map(|&column| Some((row.line, row.cells.get(column)?)))
            })
            .filter(move |(_, cell)| cell.contains(mark) && looks_numeric(cell))
    };
    let Some((line, cell)) = with(',').next() else { return Ok(()) };
    if with('.').next().is_some() || with(',').all(|(_, cell)| could_be_thousands(cell)) {
        return Err(Fault::at(
            line,
            format!(
                "the comma in `{}` may mark decimals or thousands: write numbers with a decimal \
                 point and no grouping",
                excerpt(cell)
            ),
        ));
    }
    Ok(())
}
