//! The state of one function's translation: its text, holes and scopes.

use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Path, Result};

use super::{c_name, runtime};

/// A loop or labelled block that can be left.
pub(super) struct Exit {
    /// The Rust label, if there is one.
    pub(super) label: Option<String>,
    /// The C++ label that `continue` goes to. A block has none.
    pub(super) next: Option<String>,
    /// The C++ label that `break` goes to.
    pub(super) end: String,
    /// The variable that takes the value of `break`.
    pub(super) result: Option<String>,
}

/// Collects the C++ text of one function, and what the probe needs to fill it in.
pub(super) struct Writer {
    /// The name of the function.
    pub(super) function: Ident,
    pub(super) holes: Vec<Ident>,
    /// Statements whose trait bounds refuse what has no translation.
    pub(super) requirements: Vec<TokenStream>,
    /// The expression that fills each `@n@` of the text.
    pub(super) fills: Vec<TokenStream>,
    /// The free functions that the function calls.
    pub(super) callees: Vec<Path>,
    /// The enclosing loops and labelled blocks, the innermost last.
    pub(super) exits: Vec<Exit>,
    /// Whether the place that is being translated is only read.
    pub(super) only_reads: bool,
    /// The variables in scope, the innermost last.
    variables: Vec<Variable>,
    /// The declarations that come before the body, and so last until the function returns.
    preamble: String,
    body: String,
    /// The number of names that `fresh_name` has made.
    name_count: usize,
}

struct Variable {
    rust_name: String,
    c_name: String,
}

/// Returns `text` as a C string literal in which nothing can be mistaken for a placeholder.
pub(super) fn c_string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b'"' | b'\\' | b'@' | b'?' | ..b' ' | 0x7F.. => literal += &format!("\\{byte:03o}"),
            _ => literal.push(byte.into()),
        }
    }
    literal + "\""
}

/// Returns the C++ that names the Rust line of `span`. Each operation that can fail is passed one.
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
            name_count: 0,
        }
    }

    pub(super) fn text(&self) -> String {
        format!("{}{}", self.preamble, self.body)
    }

    pub(super) fn line(&mut self, line: impl Display) {
        self.body += &format!("{line}\n");
    }

    /// Returns a C++ name that nothing else in the function has.
    pub(super) fn fresh_name(&mut self, prefix: &str) -> String {
        self.name_count += 1;
        format!("{prefix}{}", self.name_count)
    }

    /// Evaluates `value` into a new C++ variable, and returns the variable's name.
    pub(super) fn temporary(&mut self, value: impl Display) -> String {
        let name = self.fresh_name("t");
        self.line(format!("auto {name} = {value};"));
        name
    }

    /// Declares a C++ variable to be assigned later, and returns its name.
    pub(super) fn slot(&mut self, c_type: &str) -> String {
        let name = self.fresh_name("t");
        self.line(format!("{c_type} {name}{{}};"));
        name
    }

    /// Declares a C++ variable that lasts until the function returns, and returns its name.
    pub(super) fn lasting_slot(&mut self, c_type: &str) -> String {
        let name = self.fresh_name("t");
        self.preamble += &format!("{c_type} {name};\n");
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

    /// Brings a Rust variable into scope, and returns its C++ name. That name is unique, so neither
    /// shadowing nor a C++ keyword can cause a clash.
    pub(super) fn declare(&mut self, ident: &Ident) -> String {
        let prefix = self.fresh_name("v");
        let name = format!("{prefix}_{}", c_name(ident).trim_start_matches('_'));
        let rust_name = ident.unraw().to_string();
        self.variables.push(Variable { rust_name, c_name: name.clone() });
        name
    }

    /// Returns the C++ name of the Rust variable `name`, if one is in scope.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let name = name.trim_start_matches("r#");
        let innermost = self.variables.iter().rfind(|variable| variable.rust_name == name)?;
        Some(innermost.c_name.clone())
    }

    /// Returns a placeholder. At run time it is replaced by the `String` that `value` evaluates to.
    pub(super) fn fill(&mut self, value: TokenStream) -> String {
        self.fills.push(value);
        format!("@{}@", self.fills.len() - 1)
    }

    /// Makes a hole whose errors are reported at `span`.
    pub(super) fn hole_at(&mut self, span: Span) -> Tied {
        let located = Span::call_site().located_at(span);
        let hole = format_ident!("__hole{}", self.holes.len(), span = located);
        self.holes.push(hole.clone());
        Tied { hole, span }
    }

    /// Ties `expr` to a new hole, which gets its type.
    fn tie(&mut self, expr: &mut Expr) -> Tied {
        let tied = self.hole_at(expr.span());
        tied.wrap(expr);
        tied
    }

    /// Ties the place `expr` to a new hole. The place may be unsized, and it stays a place.
    fn tie_place(&mut self, expr: &mut Expr) -> Tied {
        let tied = self.hole_at(expr.span());
        tied.wrap_place(expr);
        tied
    }

    /// Returns a call of the runtime's function `name` on a hole. If the hole's type does not meet
    /// the function's bounds, the error is reported at the hole's span.
    fn runtime_call(tied: &Tied, name: &str, more: TokenStream) -> TokenStream {
        let runtime = runtime();
        let name = Ident::new(name, tied.span);
        let hole = &tied.hole;
        quote_spanned!(tied.span=> #runtime::#name(&#hole, #more))
    }

    /// Requires the hole's type to be what the runtime's function `kind` accepts.
    pub(super) fn require(&mut self, tied: &Tied, kind: &str) {
        self.requirements.push(Self::runtime_call(tied, kind, TokenStream::new()));
    }

    /// Ties `expr`, and requires its type to be what the runtime's function `kind` accepts.
    pub(super) fn require_value(&mut self, expr: &mut Expr, kind: &str) {
        let tied = self.tie(expr);
        self.require(&tied, kind);
    }

    /// Ties the place `expr`, and requires its type to be what the runtime's function `kind`
    /// accepts.
    pub(super) fn require_place(&mut self, expr: &mut Expr, kind: &str) {
        let tied = self.tie_place(expr);
        self.require(&tied, kind);
    }

    /// Returns a placeholder for the C++ name of the hole's type.
    pub(super) fn type_name(&mut self, tied: &Tied) -> String {
        self.fill(Self::runtime_call(tied, "type_name", quote::quote!(__source)))
    }

    /// Ties `expr`, and returns its C++ type.
    pub(super) fn type_of(&mut self, expr: &mut Expr) -> String {
        let tied = self.tie(expr);
        self.type_name(&tied)
    }

    /// Runs `translate` on `expr` and its C++ type, and ties `expr` afterwards. Tying it first
    /// would hide its syntax from `translate`.
    pub(super) fn typed<T>(
        &mut self,
        expr: &mut Expr,
        translate: impl FnOnce(&mut Self, &mut Expr, &str) -> Result<T>,
    ) -> Result<T> {
        let tied = self.hole_at(expr.span());
        let c_type = self.type_name(&tied);
        let result = translate(self, expr, &c_type)?;
        tied.wrap(expr);
        Ok(result)
    }
}

/// A hole, and the span of the syntax that gives it its type.
pub(super) struct Tied {
    pub(super) hole: Ident,
    span: Span,
}

impl Tied {
    /// Passes the value `expr` through the hole.
    pub(super) fn wrap(&self, expr: &mut Expr) {
        let hole = &self.hole;
        *expr = Expr::Verbatim(quote_spanned!(self.span=> #hole.tie(#expr)));
    }

    /// Passes the place `expr` through the hole, by reference.
    pub(super) fn wrap_place(&self, expr: &mut Expr) {
        let hole = &self.hole;
        *expr = Expr::Verbatim(quote_spanned!(self.span=> (*#hole.tie_place(&(#expr)))));
    }
}
