//! Keeps text from plugins and users from acting on a terminal.

use std::fmt::Write;

/// `text` with its control characters, newlines aside, and its direction overrides written out.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let overrides_direction = matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        // XML has no way to hold these two.
        let is_no_character = matches!(c, '\u{FFFE}' | '\u{FFFF}');
        if c != '\n' && c.is_control() || overrides_direction || is_no_character {
            let _ = write!(safe, "{}", c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

pub(super) fn one_line(text: &str) -> String {
    printable(&text.replace('\n', " "))
}

/// At most `letters` letters of `text`, with dots if there were more.
pub(super) fn shortened(text: &str, letters: usize) -> String {
    match text.char_indices().nth(letters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
