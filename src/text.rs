//! Keeps text from plugins and users from acting on a terminal.

/// Escapes the control characters and direction overrides of `text`. Newlines stay.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if needs_escape(letter) {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}

fn needs_escape(letter: char) -> bool {
    let is_control = letter.is_control() && letter != '\n';
    let overrides_direction = matches!(letter, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    // XML has no way to hold these two.
    let is_noncharacter = matches!(letter, '\u{FFFE}' | '\u{FFFF}');
    is_control || overrides_direction || is_noncharacter
}

/// Makes `text` [`printable`], with spaces in place of its newlines.
pub(crate) fn one_line(text: &str) -> String {
    printable(&text.replace('\n', " "))
}

/// Cuts `text` to at most `letters` letters, and adds dots if there were more.
pub(crate) fn shortened(text: &str, letters: usize) -> String {
    match text.char_indices().nth(letters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
