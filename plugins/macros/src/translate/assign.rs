//! Assignment.

use syn::spanned::Spanned;
use syn::{Expr, ExprBinary, Result};

use super::expr::{operator, unwrapped};
use super::writer::{Writer, at};

/// Whether evaluating `expr` can change nothing, so that its place in the order does not matter.
fn is_inert(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Paren(it) => is_inert(&it.expr),
        Expr::Group(it) => is_inert(&it.expr),
        Expr::Unary(it) => is_inert(&it.expr),
        Expr::Cast(it) => is_inert(&it.expr),
        Expr::Field(it) => is_inert(&it.base),
        Expr::Index(it) => is_inert(&it.expr) && is_inert(&it.index),
        Expr::Binary(it) => {
            matches!(operator(&it.op), Ok((_, false))) && is_inert(&it.left) && is_inert(&it.right)
        }
        _ => false,
    }
}

/// Whether `place` is the same memory whenever it is evaluated.
fn is_fixed(place: &Expr) -> bool {
    match place {
        Expr::Path(_) => true,
        Expr::Field(it) => is_fixed(&it.base),
        Expr::Unary(it) => is_fixed(&it.expr),
        _ => false,
    }
}

impl Writer {
    /// Stores `value`, which has been evaluated, in a place or a tuple or array of places.
    pub(super) fn store(&mut self, target: &mut Expr, value: &str) -> Result<()> {
        match unwrapped(target) {
            Expr::Infer(_) => Ok(()),
            Expr::Tuple(tuple) => (tuple.elems.iter_mut().enumerate())
                .try_for_each(|(i, it)| self.store(it, &format!("{value}._{i}"))),
            Expr::Array(array) => (array.elems.iter_mut().enumerate())
                .try_for_each(|(i, it)| self.store(it, &format!("{value}.items[{i}]"))),
            Expr::Struct(_) | Expr::Call(_) => {
                super::unsupported(target, "this as the target of `=`")
            }
            place => {
                let place = self.place(place, false)?;
                self.line(format!("{place} = {value};"));
                Ok(())
            }
        }
    }

    /// `left op= right`. Rust evaluates the right side first for numbers, and last for vectors.
    pub(super) fn update(&mut self, binary: &mut ExprBinary) -> Result<()> {
        let ExprBinary { left, op, right, .. } = binary;
        let (place, value) = if is_fixed(left) || is_inert(left) && is_inert(right) {
            let value = self.operand(right)?;
            let place = self.place(left, false)?;
            let tied = self.tie_place(left);
            self.require(&tied, "operand");
            (place, value)
        } else {
            self.in_order_of_type(left, right)?
        };
        self.line(format!(
            "{place} = rs::{}({}, {place}, {value});",
            operator(op)?.0,
            at(op.span())
        ));
        Ok(())
    }

    /// Writes each side once, in a loop of two turns that takes them in the order of their types.
    fn in_order_of_type(&mut self, left: &mut Expr, right: &mut Expr) -> Result<(String, String)> {
        let tied = [&*left, &*right].map(|side| self.hole_at(side.span()));
        let [left_type, right_type] = tied.each_ref().map(|tied| self.derive(tied, "type_name"));
        tied.iter().for_each(|tied| self.require(tied, "operand"));
        let (pointer, value) = (self.slot(&format!("{left_type}*")), self.slot(&right_type));
        let turn = self.fresh("turn");
        self.scope(format!("for (int {turn} = 0; {turn} < 2; ++{turn}) "), |this| {
            let is_primitive = format!(
                "rs::IsPrimitive<{left_type}>::value && rs::IsPrimitive<{right_type}>::value"
            );
            this.scope(format!("if ({turn} == ({is_primitive})) "), |this| {
                let place = this.place(left, false)?;
                this.line(format!("{pointer} = &{place};"));
                Ok(())
            })?;
            this.scope("else ", |this| this.assign_to(right, Some(&value)))
        })?;
        tied[0].wrap_place(left);
        tied[1].wrap(right);
        Ok((format!("(*{pointer})"), format!("rs::deref({value})")))
    }
}
