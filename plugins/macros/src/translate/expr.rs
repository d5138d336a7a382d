//! Expressions that give a value.

use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprBinary, ExprCast, ExprLit, ExprStruct, ExprUnary, Lit};
use syn::{Member, Result, Stmt, UnOp};

use super::writer::{Writer, at};
use super::{field_name, unsupported};

pub(super) const UNIT: &str = "rs::Unit{}";

/// Returns the expression inside any parentheses, including the invisible ones from a macro.
pub(super) fn unwrapped(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
            unwrapped(expr)
        }
        _ => expr,
    }
}

/// Returns the C++ name of a field of a struct or tuple.
pub(super) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => field_name(name),
        Member::Unnamed(index) => format!("_{}", index.index),
    }
}

/// Returns the name of the CUDA prelude's function for an operator. `&&` and `||` have none, since
/// they become branches.
pub(super) fn operator_function(op: &BinOp) -> Result<&'static str> {
    use BinOp::*;
    Ok(match op {
        Add(_) | AddAssign(_) => "add",
        Sub(_) | SubAssign(_) => "sub",
        Mul(_) | MulAssign(_) => "mul",
        Div(_) | DivAssign(_) => "div",
        Rem(_) | RemAssign(_) => "rem",
        BitAnd(_) | BitAndAssign(_) => "bit_and",
        BitOr(_) | BitOrAssign(_) => "bit_or",
        BitXor(_) | BitXorAssign(_) => "bit_xor",
        Shl(_) | ShlAssign(_) => "shl",
        Shr(_) | ShrAssign(_) => "shr",
        Eq(_) => "eq",
        Ne(_) => "ne",
        Lt(_) => "lt",
        Le(_) => "le",
        Gt(_) => "gt",
        Ge(_) => "ge",
        _ => return unsupported(op, "this operator"),
    })
}

/// Returns whether an operator also assigns, as `+=` does.
pub(super) fn is_compound_assignment(op: &BinOp) -> bool {
    use BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | BitXorAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

/// Returns the C++ for a literal, as a value of `c_type`.
pub(super) fn literal(literal: &Lit, c_type: &str) -> Result<String> {
    match literal {
        Lit::Bool(flag) => Ok(flag.value.to_string()),
        Lit::Byte(byte) => Ok(format!("u8({})", byte.value())),
        Lit::Float(float) => float_literal(literal, float.base10_digits(), c_type),
        Lit::Int(int) if int.suffix().starts_with('f') => {
            float_literal(literal, int.base10_digits(), c_type)
        }
        Lit::Int(int) => Ok(format!("{c_type}({}ull)", int.base10_digits())),
        _ => unsupported(literal, "text"),
    }
}

/// Writes the bits of both an `f32` and an `f64`, since the type is not known yet. Each is rounded
/// from the digits, as rustc would round it.
fn float_literal(literal: &Lit, digits: &str, c_type: &str) -> Result<String> {
    let Ok(narrow) = digits.parse::<f32>() else { return unsupported(literal, "this number") };
    let Ok(wide) = digits.parse::<f64>() else { return unsupported(literal, "this number") };
    Ok(format!("rs::real<{c_type}>({:#x}u, {:#x}ull)", narrow.to_bits(), wide.to_bits()))
}

/// Returns whether `expr` is a number without a suffix, perhaps negated or at the end of a block.
fn is_unsuffixed_number(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) => int.suffix().is_empty(),
        Expr::Lit(ExprLit { lit: Lit::Float(float), .. }) => float.suffix().is_empty(),
        Expr::Paren(paren) => is_unsuffixed_number(&paren.expr),
        Expr::Group(group) => is_unsuffixed_number(&group.expr),
        Expr::Unary(unary) => is_unsuffixed_number(&unary.expr),
        Expr::Block(block) => match block.block.stmts.last() {
            Some(Stmt::Expr(tail, None)) => is_unsuffixed_number(tail),
            _ => false,
        },
        _ => false,
    }
}

impl Writer {
    /// Evaluates `expr`, and returns a C++ name or constant that keeps its value.
    pub(super) fn value(&mut self, expr: &mut Expr) -> Result<String> {
        let expr = unwrapped(expr);
        let value = match expr {
            Expr::Lit(ExprLit { lit, .. }) => {
                let lit = lit.clone();
                let c_type = self.type_of(expr);
                return literal(&lit, &c_type);
            }
            Expr::Path(path) => self.path(path)?,
            Expr::Field(_) | Expr::Index(_) | Expr::Unary(ExprUnary { op: UnOp::Deref(_), .. }) => {
                self.place_to_read(expr)?
            }
            Expr::Unary(unary) => {
                let function = if matches!(unary.op, UnOp::Neg(_)) { "neg" } else { "invert" };
                let operand = self.operand(&mut unary.expr)?;
                format!("rs::{function}({operand})")
            }
            Expr::Binary(binary) if !is_compound_assignment(&binary.op) => self.binary(binary)?,
            Expr::Cast(cast) => {
                let number = self.cast_operand(cast)?;
                let c_type = self.type_of(expr);
                format!("rs::Cast<{c_type}>::of({number})")
            }
            Expr::Reference(reference) => {
                let place = self.borrowed_place(&mut reference.expr)?;
                self.require_place(&mut reference.expr, "referent");
                format!("rs::borrow({place})")
            }
            Expr::Tuple(tuple) if tuple.elems.is_empty() => return Ok(UNIT.to_owned()),
            Expr::Tuple(tuple) => {
                let values = self.values(tuple.elems.iter_mut())?.join(", ");
                let c_type = self.type_of(expr);
                format!("{c_type}{{{values}}}")
            }
            Expr::Array(array) => {
                let values = self.values(array.elems.iter_mut())?.join(", ");
                let c_type = self.type_of(expr);
                format!("{c_type}{{{{{values}}}}}")
            }
            Expr::Repeat(repeat) => {
                let value = self.value(&mut repeat.expr)?;
                let c_type = self.type_of(expr);
                format!("rs::repeat<{c_type}>({value})")
            }
            Expr::Struct(_) => return self.typed(expr, Self::structure),
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(_) => self.method_call(expr)?,
            _ => return self.value_of_statement(expr),
        };
        Ok(self.temporary(value))
    }

    /// Evaluates each of `exprs` in turn.
    pub(super) fn values<'a>(
        &mut self,
        exprs: impl Iterator<Item = &'a mut Expr>,
    ) -> Result<Vec<String>> {
        exprs.map(|expr| self.value(expr)).collect()
    }

    /// Evaluates an operator's operand. It is a number or a vector, or a reference to one.
    pub(super) fn operand(&mut self, expr: &mut Expr) -> Result<String> {
        let value = self.value(expr)?;
        self.require_value(expr, "operand");
        Ok(format!("rs::deref({value})"))
    }

    /// Evaluates the number to the left of `as`.
    fn cast_operand(&mut self, cast: &mut ExprCast) -> Result<String> {
        // A bare literal takes its type from the cast, which it could not do once it is tied.
        if is_unsuffixed_number(&cast.expr) {
            return unsupported(cast, "a cast of a bare literal: give it a suffix, as in `5_u64`");
        }
        let number = self.value(&mut cast.expr)?;
        self.require_value(&mut cast.expr, "number");
        Ok(number)
    }

    fn binary(&mut self, binary: &mut ExprBinary) -> Result<String> {
        if matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) {
            return self.short_circuit(binary);
        }
        let function = operator_function(&binary.op)?;
        let left = self.operand(&mut binary.left)?;
        let right = self.operand(&mut binary.right)?;
        Ok(format!("rs::{function}({}, {left}, {right})", at(binary.op.span())))
    }

    /// Translates `&&` or `||`, whose right side runs only if the left does not decide the result.
    fn short_circuit(&mut self, binary: &mut ExprBinary) -> Result<String> {
        let left = self.value(&mut binary.left)?;
        let result = self.temporary(left);
        let negation = if matches!(binary.op, BinOp::And(_)) { "" } else { "!" };
        let head = format!("if ({negation}{result}) ");
        self.scope(head, |this| this.assign_to(&mut binary.right, Some(&result)))?;
        Ok(result)
    }

    /// Evaluates a struct literal, whose C++ type is `c_type`.
    fn structure(&mut self, expr: &mut Expr, c_type: &str) -> Result<String> {
        let Expr::Struct(ExprStruct { fields, rest, .. }) = expr else {
            unreachable!("the caller matched it")
        };
        let values = self.values(fields.iter_mut().map(|field| &mut field.expr))?;
        let result = self.slot(c_type);
        if let Some(rest) = rest {
            self.assign_to(rest, Some(&result))?;
        }
        for (field, value) in fields.iter_mut().zip(values) {
            // The probe may have rewritten the field's value, so it cannot use the shorthand.
            field.colon_token.get_or_insert_default();
            self.line(format!("{result}.{} = {value};", member_name(&field.member)));
        }
        Ok(result)
    }
}
