//! Refuses code that would take a recursive parser too deep.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The limit on the tokens of one expression or type, together with those that it is inside.
const MAX_TOKENS: usize = 2_000;

/// Splits `text` into tokens, unless they are too deeply nested to parse.
pub(super) fn tokens(text: &str) -> syn::Result<TokenStream> {
    let tokens: TokenStream = text.parse()?;
    let mut pending = vec![(tokens.clone(), 0)];
    while let Some((stream, outer_tokens)) = pending.pop() {
        let mut expression = Expression::default();
        let mut previous = None;
        for token in stream {
            expression.advance(previous.as_ref(), &token);
            let total = outer_tokens + expression.tokens;
            if total > MAX_TOKENS {
                let message = format!("an expression is past the limit of {MAX_TOKENS} tokens");
                return Err(syn::Error::new(token.span(), message));
            }
            if let TokenTree::Group(group) = &token {
                pending.push((group.stream(), total + 1));
            }
            previous = Some(token);
        }
    }
    Ok(tokens)
}

/// The size so far of the expression or type that is being read.
#[derive(Default)]
struct Expression {
    tokens: usize,
    /// The number of `<` and `|`. Generics and closures can nest across commas.
    openers: usize,
}

impl Expression {
    fn advance(&mut self, previous: Option<&TokenTree>, token: &TokenTree) {
        if ends_expression(previous, token) {
            *self = Self::default();
            return;
        }
        match punctuation(token) {
            Some(',') => self.tokens = self.openers,
            Some('<' | '|') => {
                self.tokens += 1;
                self.openers += 1;
            }
            _ => self.tokens += 1,
        }
    }
}

/// Whether `token` is a `;`, the `#` of an attribute, the end of a `=>`, or a word after a block.
fn ends_expression(previous: Option<&TokenTree>, token: &TokenTree) -> bool {
    if let TokenTree::Ident(word) = token {
        return previous.is_some_and(is_block) && word != "else" && word != "as";
    }
    match punctuation(token) {
        Some(';' | '#') => true,
        Some('>') => previous.and_then(punctuation) == Some('='),
        _ => false,
    }
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

fn punctuation(token: &TokenTree) -> Option<char> {
    match token {
        TokenTree::Punct(punct) => Some(punct.as_char()),
        _ => None,
    }
}
