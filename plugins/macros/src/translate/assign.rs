//! Assignment, with `=` and with operators such as `+=`.

use syn::spanned::Spanned;
use syn::{Expr, ExprBinary, Result};

use super::expr::{is_compound_assignment, operator_function, unwrapped};
use super::unsupported;
use super::writer::{Writer, at};

/// Returns whether evaluating `expr` changes nothing, so that it does not matter when it runs.
fn has_no_effects(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Paren(paren) => has_no_effects(&paren.expr),
        Expr::Group(group) => has_no_effects(&group.expr),
        Expr::Unary(unary) => has_no_effects(&unary.expr),
        Expr::Cast(cast) => has_no_effects(&cast.expr),
        Expr::Field(field) => has_no_effects(&field.base),
        Expr::Index(index) => has_no_effects(&index.expr) && has_no_effects(&index.index),
        Expr::Binary(binary) => {
            !is_compound_assignment(&binary.op)
                && has_no_effects(&binary.left)
                && has_no_effects(&binary.right)
        }
        _ => false,
    }
}

/// Returns whether `place` is the same memory whenever it is evaluated.
fn is_fixed(place: &Expr) -> bool {
    match place {
        Expr::Path(_) => true,
        Expr::Field(field) => is_fixed(&field.base),
        Expr::Unary(unary) => is_fixed(&unary.expr),
        _ => false,
    }
}

/// The C++ for the two sides of `place op= value`, after both have been evaluated.
struct Sides {
    place: String,
    value: String,
}

impl Writer {
    /// Stores `value`, which has been evaluated, in a place or in a tuple or array of places.
    pub(super) fn store(&mut self, target: &mut Expr, value: &str) -> Result<()> {
        match unwrapped(target) {
            Expr::Infer(_) => {}
            Expr::Tuple(tuple) => {
                for (index, element) in tuple.elems.iter_mut().enumerate() {
                    self.store(element, &format!("{value}._{index}"))?;
                }
            }
            Expr::Array(array) => {
                for (index, element) in array.elems.iter_mut().enumerate() {
                    self.store(element, &format!("{value}.items[{index}]"))?;
                }
            }
            Expr::Struct(_) | Expr::Call(_) => {
                return unsupported(target, "this as the target of `=`");
            }
            place => {
                let place = self.place(place)?;
                self.line(format!("{place} = {value};"));
            }
        }
        Ok(())
    }

    /// Translates `left op= right`.
    pub(super) fn compound_assignment(&mut self, binary: &mut ExprBinary) -> Result<()> {
        let ExprBinary { left, op, right, .. } = binary;
        let any_order_will_do = is_fixed(left) || (has_no_effects(left) && has_no_effects(right));
        let Sides { place, value } = if any_order_will_do {
            self.evaluate_right_first(left, right)?
        } else {
            self.evaluate_in_order_of_type(left, right)?
        };
        let function = operator_function(op)?;
        self.line(format!("{place} = rs::{function}({}, {place}, {value});", at(op.span())));
        Ok(())
    }

    fn evaluate_right_first(&mut self, left: &mut Expr, right: &mut Expr) -> Result<Sides> {
        let value = self.operand(right)?;
        let place = self.place(left)?;
        self.require_place(left, "operand");
        Ok(Sides { place, value })
    }

    /// Evaluates the sides in Rust's order: the right one first for numbers, and last for vectors.
    ///
    /// The types are not known yet, and each side may be written only once. So the C++ is a loop of
    /// two turns, in which the types decide which turn evaluates which side.
    fn evaluate_in_order_of_type(&mut self, left: &mut Expr, right: &mut Expr) -> Result<Sides> {
        let left_hole = self.hole_at(left.span());
        let right_hole = self.hole_at(right.span());
        let left_type = self.type_name(&left_hole);
        let right_type = self.type_name(&right_hole);
        self.require(&left_hole, "operand");
        self.require(&right_hole, "operand");

        let pointer = self.slot(&format!("{left_type}*"));
        let value = self.slot(&right_type);
        let turn = self.fresh_name("turn");
        let are_numbers =
            format!("rs::IsPrimitive<{left_type}>::value && rs::IsPrimitive<{right_type}>::value");
        let evaluate_left = |this: &mut Self| {
            let place = this.place(left)?;
            this.line(format!("{pointer} = &{place};"));
            Ok(())
        };
        let evaluate_right = |this: &mut Self| this.assign_to(right, Some(&value));
        self.scope(format!("for (int {turn} = 0; {turn} < 2; ++{turn}) "), |this| {
            this.scope(format!("if ({turn} == ({are_numbers})) "), evaluate_left)?;
            this.scope("else ", evaluate_right)
        })?;

        left_hole.wrap_place(left);
        right_hole.wrap(right);
        Ok(Sides { place: format!("(*{pointer})"), value: format!("rs::deref({value})") })
    }
}
