//! What a `for` loop runs over. Every sequence has a length and an item at each position.

use syn::{Expr, ExprMethodCall, ExprRange, RangeLimits, Result};

use super::expr::unwrapped;
use super::unsupported;
use super::writer::{Writer, at};

impl Writer {
    /// Evaluates `expr` as a sequence, and returns the name of the C++ variable that holds it.
    pub(super) fn sequence(&mut self, expr: &mut Expr) -> Result<String> {
        let expr = unwrapped(expr);
        let sequence = match expr {
            Expr::Range(ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let inclusive = matches!(limits, RangeLimits::Closed(_));
                let first = self.value(start)?;
                let last = self.value(end)?;
                format!("rs::span({first}, {last}, {inclusive})")
            }
            Expr::Range(_) => return unsupported(expr, "an open range: use `loop`"),
            Expr::MethodCall(call) => match self.adapter(call)? {
                Some(adapted) => adapted,
                None => self.items_of_value(expr)?,
            },
            _ => self.items_of_value(expr)?,
        };
        Ok(self.temporary(sequence))
    }

    /// Translates an iterator method such as `rev` or `zip`. Returns `None` for any other method.
    fn adapter(&mut self, call: &mut ExprMethodCall) -> Result<Option<String>> {
        let name = call.method.to_string();
        let at = at(call.method.span());
        let adapted = match (name.as_str(), call.args.first_mut()) {
            ("iter" | "iter_mut", None) => {
                let place = self.borrowed_place(&mut call.receiver)?;
                self.require_place(&mut call.receiver, "sequence");
                format!("rs::items({place})")
            }
            ("into_iter", None) => self.sequence(&mut call.receiver)?,
            ("rev" | "enumerate" | "copied", None) => {
                let inner = self.sequence(&mut call.receiver)?;
                format!("rs::{name}({inner})")
            }
            ("step_by" | "skip" | "take", Some(count)) => {
                let inner = self.sequence(&mut call.receiver)?;
                let count = self.value(count)?;
                format!("rs::{name}({at}, {inner}, {count})")
            }
            ("zip", Some(other)) => {
                let first = self.sequence(&mut call.receiver)?;
                let second = self.sequence(other)?;
                format!("rs::zip({first}, {second})")
            }
            _ => return Ok(None),
        };
        Ok(Some(adapted))
    }

    /// Translates a loop over a value. An array yields its elements, and a reference to an array or
    /// a slice yields references to them.
    fn items_of_value(&mut self, expr: &mut Expr) -> Result<String> {
        let value = self.value(expr)?;
        self.require_value(expr, "sequence");
        let copy = self.temporary(value);
        Ok(format!("rs::into_items({copy})"))
    }
}
