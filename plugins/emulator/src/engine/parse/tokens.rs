//! Splits PTX into words and punctuation.

use super::ParseError;

/// The tokens that are left of some text. At its end, each is empty.
pub(super) struct Tokens<'t> {
    rest: &'t str,
    next: &'t str,
    /// The line of the next token.
    pub(super) line: u32,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

/// The length of the word that starts `text`. A directive ends at the next dot, and an opcode, a
/// number or a name such as `%tid.x` does not.
fn word_len(text: &[u8]) -> usize {
    let is_directive = text[0] == b'.';
    let mut len = 1;
    loop {
        match text[len..] {
            [byte, ..] if is_in_word(byte) => len += 1,
            [b'.', ..] if !is_directive => len += 1,
            [b':', b':', ..] => len += 2,
            [b'+' | b'-', ..] if ends_with_exponent_mark(&text[..len]) => len += 1,
            _ => return len,
        }
    }
}

fn ends_with_exponent_mark(word: &[u8]) -> bool {
    let [digits @ .., b'e' | b'E'] = word else { return false };
    !digits.is_empty() && digits.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.')
}

/// The value of an integer literal.
pub(super) fn integer(word: &str) -> Option<u64> {
    let word = word.strip_suffix('U').unwrap_or(word);
    let (digits, radix) = match word.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ if word.starts_with('0') => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

impl<'t> Tokens<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        let mut tokens = Self { rest: text, next: "", line: 1 };
        tokens.take();
        tokens
    }

    pub(super) fn peek(&self) -> &'t str {
        self.next
    }

    pub(super) fn take(&mut self) -> &'t str {
        self.skip_blanks();
        let len = match self.rest.as_bytes() {
            [] => 0,
            [b'"', ..] => self.rest[1..].find('"').map_or(self.rest.len(), |end| end + 2),
            text @ [first, ..] if is_in_word(*first) || *first == b'.' => word_len(text),
            _ => self.rest.chars().next().map_or(0, char::len_utf8),
        };
        let (token, rest) = self.rest.split_at(len);
        self.rest = rest;
        std::mem::replace(&mut self.next, token)
    }

    fn skip_blanks(&mut self) {
        loop {
            let len = match self.rest.as_bytes() {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => 1,
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => {
                    self.rest[2..].find("*/").map_or(self.rest.len(), |end| end + 4)
                }
                // Some editors start a file with a byte order mark.
                [0xEF, 0xBB, 0xBF, ..] => 3,
                _ => return,
            };
            let (blank, rest) = self.rest.split_at(len);
            self.line += blank.bytes().filter(|&byte| byte == b'\n').count() as u32;
            self.rest = rest;
        }
    }

    /// Takes the next token if it is `wanted`.
    pub(super) fn take_if(&mut self, wanted: &str) -> bool {
        let is_next = self.next == wanted;
        if is_next {
            self.take();
        }
        is_next
    }

    pub(super) fn expect(&mut self, wanted: &str) -> Result<(), ParseError> {
        if self.take_if(wanted) { Ok(()) } else { Err(self.unexpected(&format!("`{wanted}`"))) }
    }

    pub(super) fn name(&mut self) -> Result<&'t str, ParseError> {
        match self.next.as_bytes() {
            [first, ..] if is_in_word(*first) && !first.is_ascii_digit() => Ok(self.take()),
            _ => Err(self.unexpected("a name")),
        }
    }

    pub(super) fn number(&mut self) -> Result<u32, ParseError> {
        let number = integer(self.next).and_then(|number| u32::try_from(number).ok());
        let number = number.ok_or_else(|| self.unexpected("a number"))?;
        self.take();
        Ok(number)
    }

    /// Takes all tokens up to and including `last`.
    pub(super) fn skip_past(&mut self, last: &str) -> Result<(), ParseError> {
        while !self.next.is_empty() && self.next != last {
            self.take();
        }
        self.expect(last)
    }

    /// Reads items that are separated by commas.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, ParseError>,
    ) -> Result<Vec<T>, ParseError> {
        let mut items = vec![item(self)?];
        while self.take_if(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn unexpected(&self, wanted: &str) -> ParseError {
        let found: String = self.next.chars().take(40).collect();
        if found.is_empty() {
            return self.error(format!("it ends where {wanted} should be"));
        }
        self.error(format!("`{found}` stands where {wanted} should be"))
    }

    pub(super) fn error(&self, cause: impl Into<String>) -> ParseError {
        ParseError { line: self.line, cause: cause.into() }
    }
}
