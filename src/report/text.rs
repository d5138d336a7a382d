//! Keeps text from plugins and users from acting on a terminal.

use std::fmt::Write;

/// `text` with its control characters, newlines aside, and its direction overrides written out.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let overrides_direction = matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if c != '\n' && c.is_control() || overrides_direction {
            let _ = write!(safe, "{}", c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}
