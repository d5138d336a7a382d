//! The state of one function's translation: its text, holes and scopes.

use std::fmt::{Display, Write};

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Path, Result};

use super::{c_name, runtime};

/// A loop or labelled block that can be left.
pub(super) struct Exit {
    pub(super) label: Option<String>,
    /// Where `continue` goes; `None` for a block.
    pub(super) next: Option<String>,
    pub(super) end: String,
    /// The variable that takes the value of `break`.
    pub(super) result: Option<String>,
}

pub(super) struct Writer {
    pub(super) function: Ident,
    pub(super) holes: Vec<Ident>,
    /// Statements whose trait bounds refuse what has no translation.
    pub(super) requirements: Vec<TokenStream>,
    /// The expression that fills each `@n@` of the text.
    pub(super) fills: Vec<TokenStream>,
    pub(super) callees: Vec<Path>,
    pub(super) exits: Vec<Exit>,
    /// Whether the place that is being translated is only read.
    pub(super) only_reads: bool,
    /// The Rust and C++ names of the variables in scope, the innermost last.
    variables: Vec<(String, String)>,
    preamble: String,
    body: String,
    names: usize,
}

/// A C string literal in which nothing can be taken for a hole.
pub(super) fn c_string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b'"' | b'\\' | b'@' | b'?' | ..b' ' | 0x7F.. => _ = write!(literal, "\\{byte:03o}"),
            _ => literal.push(byte.into()),
        }
    }
    literal + "\""
}

/// The C++ for "this line of the Rust source", which whatever can fail is given.
pub(super) fn at(span: Span) -> String {
    format!("AT({})", span.unwrap().line())
}

impl Writer {
    pub(super) fn new(function: &Ident) -> Self {
        Self {
            function: function.clone(),
            holes: Vec::new(),
            requirements: Vec::new(),
            fills: Vec::new(),
            callees: Vec::new(),
            exits: Vec::new(),
            only_reads: false,
            variables: Vec::new(),
            preamble: String::new(),
            body: String::new(),
            names: 0,
        }
    }

    pub(super) fn text(&self) -> String {
        format!("{}{}", self.preamble, self.body)
    }

    pub(super) fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.body, "{line}");
    }

    pub(super) fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Evaluates `value` now, and gives the name of the result.
    pub(super) fn temporary(&mut self, value: impl Display) -> String {
        let name = self.fresh("t");
        self.line(format!("auto {name} = {value};"));
        name
    }

    /// A variable that has yet to be assigned.
    pub(super) fn slot(&mut self, c_type: &str) -> String {
        let name = self.fresh("t");
        self.line(format!("{c_type} {name}{{}};"));
        name
    }

    /// The same, alive until the function returns.
    pub(super) fn lasting_slot(&mut self, c_type: &str) -> String {
        let name = self.fresh("t");
        let _ = writeln!(self.preamble, "{c_type} {name};");
        name
    }

    /// Writes `body` in braces after `head`. The variables that it declares end with it.
    pub(super) fn scope<T>(
        &mut self,
        head: impl Display,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = self.variables.len();
        self.line(format!("{head}{{"));
        let result = body(self);
        self.line("}");
        self.variables.truncate(outer);
        result
    }

    /// Every variable gets a name of its own, which settles shadowing and C++'s keywords.
    pub(super) fn declare(&mut self, ident: &Ident) -> String {
        let name = format!("{}_{}", self.fresh("v"), c_name(ident).trim_start_matches('_'));
        self.variables.push((ident.unraw().to_string(), name.clone()));
        name
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let name = name.trim_start_matches("r#");
        self.variables.iter().rev().find(|(rust, _)| rust == name).map(|(_, c)| c.clone())
    }

    /// Text that `value`, a `String`, fills in at run time.
    pub(super) fn fill(&mut self, value: TokenStream) -> String {
        self.fills.push(value);
        format!("@{}@", self.fills.len() - 1)
    }

    /// A new hole, whose errors are reported at `span`.
    pub(super) fn hole_at(&mut self, span: Span) -> Tied {
        let hole =
            format_ident!("__hole{}", self.holes.len(), span = Span::call_site().located_at(span));
        self.holes.push(hole.clone());
        Tied { hole, span }
    }

    /// A hole with the type of `expr`.
    pub(super) fn tie(&mut self, expr: &mut Expr) -> Tied {
        let tied = self.hole_at(expr.span());
        tied.wrap(expr);
        tied
    }

    /// The same for a place, which may be unsized and stays a place.
    pub(super) fn tie_place(&mut self, expr: &mut Expr) -> Tied {
        let tied = self.hole_at(expr.span());
        tied.wrap_place(expr);
        tied
    }

    /// Calls the runtime's function `name` on the hole. A failed bound is reported at its span.
    fn ask(tied: &Tied, name: &str, more: TokenStream) -> TokenStream {
        let (runtime, name) = (runtime(), Ident::new(name, tied.span));
        let hole = &tied.hole;
        quote_spanned!(tied.span=> #runtime::#name(&#hole, #more))
    }

    /// Requires the hole's type to be what the runtime's function `kind` accepts.
    pub(super) fn require(&mut self, tied: &Tied, kind: &str) {
        self.requirements.push(Self::ask(tied, kind, TokenStream::new()));
    }

    /// Text that the runtime's function `name` derives from the hole's type.
    pub(super) fn derive(&mut self, tied: &Tied, name: &str) -> String {
        self.fill(Self::ask(tied, name, quote::quote!(__source)))
    }

    /// Ties `expr`, and gives its C++ type.
    pub(super) fn type_of(&mut self, expr: &mut Expr) -> String {
        let tied = self.tie(expr);
        self.derive(&tied, "type_name")
    }

    /// Runs `translate` on `expr` before it is tied, and gives it the C++ type that `expr` will have.
    pub(super) fn typed<T>(
        &mut self,
        expr: &mut Expr,
        translate: impl FnOnce(&mut Self, &mut Expr, &str) -> Result<T>,
    ) -> Result<T> {
        let tied = self.hole_at(expr.span());
        let c_type = self.derive(&tied, "type_name");
        let result = translate(self, expr, &c_type)?;
        tied.wrap(expr);
        Ok(result)
    }
}

/// A hole, and where the syntax that gives it its type is.
pub(super) struct Tied {
    pub(super) hole: Ident,
    span: Span,
}

impl Tied {
    pub(super) fn wrap(&self, expr: &mut Expr) {
        let hole = &self.hole;
        *expr = Expr::Verbatim(quote_spanned!(self.span=> #hole.tie(#expr)));
    }

    pub(super) fn wrap_place(&self, expr: &mut Expr) {
        let hole = &self.hole;
        *expr = Expr::Verbatim(quote_spanned!(self.span=> (*#hole.tie_place(&(#expr)))));
    }
}
