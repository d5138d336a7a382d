//! Expressions that name a place in memory: variables, constants, fields, elements and `*pointer`.

use proc_macro2::Span;
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{Expr, ExprIndex, ExprPath, ExprRange, ExprUnary, Ident, RangeLimits, Result, UnOp};

use super::expr::{member_name, unwrapped};
use super::writer::{Writer, at};
use super::{SELF, SOURCE, runtime};

impl Writer {
    /// Returns a C++ lvalue for `expr`, to be used within the current block.
    pub(super) fn place(&mut self, expr: &mut Expr) -> Result<String> {
        self.lvalue(expr, false)
    }

    /// Returns a C++ lvalue for `expr` that stays valid after the current block, since Rust lets a
    /// reference to a constant live for ever.
    pub(super) fn borrowed_place(&mut self, expr: &mut Expr) -> Result<String> {
        self.lvalue(expr, true)
    }

    /// Returns a C++ lvalue for `expr` that will only be read, so that a constant need not be
    /// copied.
    pub(super) fn place_to_read(&mut self, expr: &mut Expr) -> Result<String> {
        self.only_reads = true;
        self.place(expr)
    }

    fn lvalue(&mut self, expr: &mut Expr, is_borrowed: bool) -> Result<String> {
        let expr = unwrapped(expr);
        // The flag holds through fields and indices, down to the expression that they start from.
        let only_reads = self.only_reads;
        if !matches!(expr, Expr::Field(_) | Expr::Index(_)) {
            self.only_reads = false;
        }
        match expr {
            Expr::Path(path) if self.local(path).is_some() => self.path(path),
            Expr::Path(path) if only_reads => Ok(self.constant_table(path)),
            Expr::Field(field) => {
                let base = self.lvalue(&mut field.base, is_borrowed)?;
                Ok(format!("rs::deref({base}).{}", member_name(&field.member)))
            }
            Expr::Index(index) => self.index(index, is_borrowed),
            Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. }) => {
                let pointer = self.value(expr)?;
                self.require_value(expr, "reference");
                Ok(format!("rs::deref({pointer})"))
            }
            _ if is_borrowed => self.typed(expr, Self::lasting_value),
            _ => {
                let value = self.value(expr)?;
                Ok(self.temporary(value))
            }
        }
    }

    /// Returns a C++ reference to the constant `path`, which is not copied.
    fn constant_table(&mut self, path: &ExprPath) -> String {
        let runtime = runtime();
        let name = self.fresh_name("t");
        let table =
            self.fill(quote_spanned!(path.span()=> #runtime::table(const { #path }, #SOURCE)));
        self.line(format!("auto&& {name} = {table};"));
        name
    }

    /// Evaluates `expr` into a C++ variable that lasts until the function returns.
    fn lasting_value(&mut self, expr: &mut Expr, c_type: &str) -> Result<String> {
        let value = self.value(expr)?;
        let slot = self.lasting_slot(c_type);
        self.line(format!("{slot} = {value};"));
        Ok(slot)
    }

    /// Returns the C++ name of the variable that `path` names, if it names one.
    fn local(&self, path: &ExprPath) -> Option<String> {
        let name = path.path.get_ident()?.to_string();
        self.variable(if name == "self" { SELF } else { &name })
    }

    /// Returns the C++ name of a variable, or a placeholder for the value of a constant.
    pub(super) fn path(&mut self, path: &mut ExprPath) -> Result<String> {
        if let Some(variable) = self.local(path) {
            if path.path.is_ident("self") {
                let span = Span::call_site().located_at(path.span());
                path.path = Ident::new(SELF, span).into();
            }
            return Ok(variable);
        }
        let runtime = runtime();
        Ok(self.fill(quote_spanned!(path.span()=> #runtime::constant(const { #path }, #SOURCE))))
    }

    /// Translates `items[position]` or `items[range]`.
    fn index(&mut self, index: &mut ExprIndex, is_borrowed: bool) -> Result<String> {
        let at = at(index.bracket_token.span.open());
        let base = self.lvalue(&mut index.expr, is_borrowed)?;
        self.require_place(&mut index.expr, "sequence");
        let items = self.temporary(format!("rs::items({base})"));
        if let Expr::Range(range) = unwrapped(&mut index.index) {
            return self.subslice(&items, range, &at);
        }
        let position = self.position(&mut index.index)?;
        let pointer = self.temporary(format!("rs::element({at}, {items}, {position})"));
        Ok(format!("(*{pointer})"))
    }

    fn subslice(&mut self, items: &str, range: &mut ExprRange, at: &str) -> Result<String> {
        let start = match &mut range.start {
            Some(start) => self.position(start)?,
            None => "0".to_owned(),
        };
        let mut end = match &mut range.end {
            Some(end) => self.position(end)?,
            None => format!("{items}.len"),
        };
        if matches!(range.limits, RangeLimits::Closed(_)) {
            end = format!("rs::after({end})");
        }
        Ok(self.temporary(format!("rs::subslice({at}, {items}, {start}, {end})")))
    }

    /// Evaluates an index, and makes the probe require that it is a `usize`.
    fn position(&mut self, expr: &mut Expr) -> Result<String> {
        let position = self.value(expr)?;
        let runtime = runtime();
        *expr = Expr::Verbatim(quote_spanned!(expr.span()=> #runtime::position(#expr)));
        Ok(position)
    }
}
