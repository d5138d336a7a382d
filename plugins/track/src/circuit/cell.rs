//! What the text of one cell is meant as.

/// The minus sign that typeset text has in place of a hyphen.
const UNICODE_MINUS: char = '\u{2212}';
/// What people write where a number is missing.
const MISSING_VALUES: [&str; 6] = ["n/a", "#n/a", "na", "null", "none", "-"];
const MAX_EXCERPT_CHARS: usize = 40;

/// Parses a number whose decimal mark may be a point or a comma.
pub(super) fn parse_number(cell: &str) -> Option<f64> {
    if let Ok(value) = cell.parse() {
        return Some(value);
    }
    cell.replace(UNICODE_MINUS, "-").replace(',', ".").parse().ok()
}

/// Whether the cell is meant as a number, even one that will be refused, such as `1,500.5`.
pub(super) fn looks_numeric(cell: &str) -> bool {
    if cell.parse::<f64>().is_ok() {
        return true;
    }
    if !cell.contains(['.', ',', UNICODE_MINUS]) {
        return false;
    }
    let digits = cell.replace([',', '.'], "").replace(UNICODE_MINUS, "-");
    digits.parse::<f64>().is_ok()
}

/// Whether the cell takes the place of a number, as `1.5 m` and `N/A` do and a title does not.
pub(super) fn stands_for_a_number(cell: &str) -> bool {
    let is_missing = MISSING_VALUES.iter().any(|word| cell.eq_ignore_ascii_case(word));
    let unsigned = cell.trim_start_matches(['-', '+', '.']);
    let starts_with_digit = unsigned.starts_with(|c: char| c.is_ascii_digit());
    is_missing || starts_with_digit || looks_numeric(cell)
}

/// Whether the cell reads as well with its comma between thousands: `1,234`.
pub(super) fn could_be_thousands(cell: &str) -> bool {
    let unsigned = cell.trim_start_matches(['-', '+', UNICODE_MINUS]);
    let Some((high, low)) = unsigned.split_once(',') else { return false };
    let all_digits = high.bytes().chain(low.bytes()).all(|byte| byte.is_ascii_digit());
    (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3 && all_digits
}

/// The start of a cell, short enough for a message.
pub(super) fn excerpt(cell: &str) -> String {
    cell.chars().take(MAX_EXCERPT_CHARS).collect()
}

/// The words of a column's name, in lower case. Both `pos_x` and `posX` have the word `x`.
pub(super) fn words(cell: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in cell.chars() {
        if previous.is_lowercase() && character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() { character } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
