//! Refuses code that would take a recursive parser too deep.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Tokens, of one expression or type and of those that it is inside.
const MOST: usize = 2_000;

pub(super) fn tokens(text: &str) -> syn::Result<TokenStream> {
    let tokens: TokenStream = text.parse()?;
    let mut pending = vec![(tokens.clone(), 0)];
    while let Some((stream, outer)) = pending.pop() {
        // Generics and closures can nest across commas.
        let (mut run, mut openers, mut last) = (0, 0, None::<TokenTree>);
        for token in stream {
            let punct = |token: Option<&TokenTree>| match token {
                Some(TokenTree::Punct(it)) => it.as_char(),
                _ => ' ',
            };
            let follows_block =
                matches!(&last, Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Brace);
            let is_new_item = follows_block
                && matches!(&token, TokenTree::Ident(it) if it != "else" && it != "as");
            (run, openers) = match (punct(last.as_ref()), punct(Some(&token))) {
                (_, ';' | '#') | ('=', '>') => (0, 0),
                (_, ',') => (openers, openers),
                (_, '<' | '|') => (run + 1, openers + 1),
                _ if is_new_item => (0, 0),
                _ => (run + 1, openers),
            };
            if outer + run > MOST {
                return Err(syn::Error::new(
                    token.span(),
                    format!("an expression is past the limit of {MOST} tokens"),
                ));
            }
            if let TokenTree::Group(group) = &token {
                pending.push((group.stream(), outer + run + 1));
            }
            last = Some(token);
        }
    }
    Ok(tokens)
}
