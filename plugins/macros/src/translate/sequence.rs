//! What a `for` loop runs over. Every sequence has a length and an item at each position.

use syn::{Expr, ExprMethodCall, ExprRange, RangeLimits, Result};

use super::expr::unwrapped;
use super::unsupported;
use super::writer::{Writer, at};

impl Writer {
    /// The name of the sequence that `expr` iterates over.
    pub(super) fn sequence(&mut self, expr: &mut Expr) -> Result<String> {
        let expr = unwrapped(expr);
        let sequence = match expr {
            Expr::Range(ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let inclusive = matches!(limits, RangeLimits::Closed(_));
                let (first, last) = (self.value(start)?, self.value(end)?);
                format!("rs::span({first}, {last}, {inclusive})")
            }
            Expr::Range(_) => return unsupported(expr, "an open range: use `loop`"),
            Expr::MethodCall(call) => match self.adapter(call)? {
                Some(adapted) => adapted,
                None => self.owned_items(expr)?,
            },
            _ => self.owned_items(expr)?,
        };
        Ok(self.temporary(sequence))
    }

    fn adapter(&mut self, call: &mut ExprMethodCall) -> Result<Option<String>> {
        let (name, at) = (call.method.to_string(), at(call.method.span()));
        Ok(Some(match (name.as_str(), call.args.first_mut()) {
            ("iter" | "iter_mut", None) => {
                let place = self.place(&mut call.receiver, true)?;
                let tied = self.tie_place(&mut call.receiver);
                self.require(&tied, "sequence");
                format!("rs::items({place})")
            }
            ("into_iter", None) => self.sequence(&mut call.receiver)?,
            ("rev" | "enumerate" | "copied", None) => {
                format!("rs::{name}({})", self.sequence(&mut call.receiver)?)
            }
            ("step_by" | "skip" | "take", Some(count)) => {
                let (inner, count) = (self.sequence(&mut call.receiver)?, self.value(count)?);
                format!("rs::{name}({at}, {inner}, {count})")
            }
            ("zip", Some(other)) => {
                let (first, second) = (self.sequence(&mut call.receiver)?, self.sequence(other)?);
                format!("rs::zip({first}, {second})")
            }
            _ => return Ok(None),
        }))
    }

    /// An array gives its elements, and a reference to one or to a slice gives references.
    fn owned_items(&mut self, expr: &mut Expr) -> Result<String> {
        let value = self.value(expr)?;
        let tied = self.tie(expr);
        self.require(&tied, "sequence");
        Ok(format!("rs::into_items({})", self.temporary(value)))
    }
}
