//! Expressions that give a value or name a place.

use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprBinary, ExprIndex, ExprPath, ExprRange, ExprStruct, Ident, Lit};
use syn::{Member, RangeLimits, Result, UnOp};

use super::SOURCE;
use super::writer::{Writer, at};
use super::{SELF, field_name, runtime, unsupported};

pub(super) const UNIT: &str = "rs::Unit{}";

/// The expression inside any parentheses, visible or from a macro.
pub(super) fn unwrapped(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
            unwrapped(expr)
        }
        _ => expr,
    }
}

pub(super) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => field_name(name),
        Member::Unnamed(index) => format!("_{}", index.index),
    }
}

/// The prelude's function for an operator, and whether the operator also assigns.
pub(super) fn operator(op: &BinOp) -> Result<(&'static str, bool)> {
    use BinOp::*;
    let name = match op {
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
        Eq(_) => return Ok(("eq", false)),
        Ne(_) => return Ok(("ne", false)),
        Lt(_) => "lt",
        Le(_) => return Ok(("le", false)),
        Gt(_) => "gt",
        Ge(_) => return Ok(("ge", false)),
        And(_) | Or(_) => "",
        _ => return unsupported(op, "this operator"),
    };
    Ok((name, quote::quote!(#op).to_string().ends_with('=')))
}

/// A literal as a value of `c_type`.
pub(super) fn literal(literal: &Lit, c_type: &str) -> Result<String> {
    let float = |digits: &str| match (digits.parse::<f32>(), digits.parse::<f64>()) {
        // Each is rounded from the digits, as rustc would round it.
        (Ok(narrow), Ok(wide)) => {
            Ok(format!("rs::real<{c_type}>({:#x}u, {:#x}ull)", narrow.to_bits(), wide.to_bits()))
        }
        _ => unsupported(literal, "this number"),
    };
    match literal {
        Lit::Bool(it) => Ok(it.value.to_string()),
        Lit::Byte(it) => Ok(format!("u8({})", it.value())),
        Lit::Float(it) => float(it.base10_digits()),
        Lit::Int(it) if it.suffix().starts_with('f') => float(it.base10_digits()),
        Lit::Int(it) => Ok(format!("{c_type}({}ull)", it.base10_digits())),
        _ => unsupported(literal, "text"),
    }
}

/// Such a literal takes its type from the cast, which it could not do through a tie.
fn is_unsuffixed_number(expr: &mut Expr) -> bool {
    match unwrapped(expr) {
        Expr::Lit(syn::ExprLit { lit: lit @ (Lit::Int(_) | Lit::Float(_)), .. }) => {
            lit.suffix().is_empty()
        }
        Expr::Unary(unary) => is_unsuffixed_number(&mut unary.expr),
        Expr::Block(it) => {
            matches!(it.block.stmts.last_mut(), Some(syn::Stmt::Expr(tail, None)) if is_unsuffixed_number(&mut tail.clone()))
        }
        _ => false,
    }
}

impl Writer {
    /// Evaluates `expr`, and gives a name or a constant that holds its value from now on.
    pub(super) fn value(&mut self, expr: &mut Expr) -> Result<String> {
        let expr = unwrapped(expr);
        let value = match expr {
            Expr::Lit(it) => {
                let lit = it.lit.clone();
                literal(&lit, "")?;
                return literal(&lit, &self.type_of(expr));
            }
            Expr::Path(path) => self.path(path)?,
            Expr::Field(_)
            | Expr::Index(_)
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => self.place_to_read(expr)?,
            Expr::Unary(unary) => {
                let name = if matches!(unary.op, UnOp::Neg(_)) { "neg" } else { "invert" };
                format!("rs::{name}({})", self.operand(&mut unary.expr)?)
            }
            Expr::Binary(binary) if !operator(&binary.op)?.1 => self.binary(binary)?,
            Expr::Cast(cast) => {
                if is_unsuffixed_number(&mut cast.expr) {
                    return unsupported(
                        cast,
                        "a cast of a bare literal: give it a suffix, as in `5_u64`",
                    );
                }
                let from = self.value(&mut cast.expr)?;
                let tied = self.tie(&mut cast.expr);
                self.require(&tied, "number");
                format!("rs::Cast<{}>::of({from})", self.type_of(expr))
            }
            Expr::Reference(reference) => {
                let place = self.place(&mut reference.expr, true)?;
                let tied = self.tie_place(&mut reference.expr);
                self.require(&tied, "referent");
                format!("rs::borrow({place})")
            }
            Expr::Tuple(tuple) if tuple.elems.is_empty() => return Ok(UNIT.to_owned()),
            Expr::Tuple(syn::ExprTuple { elems, .. }) => {
                let values = self.values(elems.iter_mut())?.join(", ");
                format!("{}{{{values}}}", self.type_of(expr))
            }
            Expr::Array(array) => {
                let values = self.values(array.elems.iter_mut())?.join(", ");
                format!("{}{{{{{values}}}}}", self.type_of(expr))
            }
            Expr::Repeat(repeat) => {
                let value = self.value(&mut repeat.expr)?;
                format!("rs::repeat<{}>({value})", self.type_of(expr))
            }
            Expr::Struct(_) => return self.typed(expr, Self::structure),
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(_) => self.method_call(expr)?,
            _ => return self.value_of_statement(expr),
        };
        Ok(self.temporary(value))
    }

    pub(super) fn values<'a>(
        &mut self,
        exprs: impl Iterator<Item = &'a mut Expr>,
    ) -> Result<Vec<String>> {
        exprs.map(|expr| self.value(expr)).collect()
    }

    /// A number or vector for an operator, which Rust also accepts behind a reference.
    pub(super) fn operand(&mut self, expr: &mut Expr) -> Result<String> {
        let value = self.value(expr)?;
        let tied = self.tie(expr);
        self.require(&tied, "operand");
        Ok(format!("rs::deref({value})"))
    }

    /// An lvalue for `expr`. One that is `borrowed` may be used after its block has ended, since
    /// Rust lets a reference to a constant live for ever.
    pub(super) fn place(&mut self, expr: &mut Expr, borrowed: bool) -> Result<String> {
        let expr = unwrapped(expr);
        self.only_reads &= matches!(expr, Expr::Field(_) | Expr::Index(_) | Expr::Path(_));
        let is_root_of_a_read =
            matches!(expr, Expr::Path(_)) && std::mem::take(&mut self.only_reads);
        match expr {
            Expr::Path(path) if self.local(path).is_some() => self.path(path),
            Expr::Path(path) if is_root_of_a_read => {
                let (runtime, name) = (runtime(), self.fresh("t"));
                let table = self
                    .fill(quote_spanned!(path.span()=> #runtime::table(const { #path }, #SOURCE)));
                self.line(format!("auto&& {name} = {table};"));
                Ok(name)
            }
            Expr::Field(field) => Ok(format!(
                "rs::deref({}).{}",
                self.place(&mut field.base, borrowed)?,
                member_name(&field.member)
            )),
            Expr::Index(index) => self.index(index, borrowed),
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => {
                let pointer = self.value(expr)?;
                let tied = self.tie(expr);
                self.require(&tied, "reference");
                Ok(format!("rs::deref({pointer})"))
            }
            expr if borrowed => self.typed(expr, |this, expr, c_type| {
                let (value, slot) = (this.value(expr)?, this.lasting_slot(c_type));
                this.line(format!("{slot} = {value};"));
                Ok(slot)
            }),
            expr => {
                let value = self.value(expr)?;
                Ok(self.temporary(value))
            }
        }
    }

    /// The same for a place that is only read, so that a constant need not be copied.
    fn place_to_read(&mut self, expr: &mut Expr) -> Result<String> {
        self.only_reads = true;
        self.place(expr, false)
    }

    fn local(&self, path: &ExprPath) -> Option<String> {
        let name = path.path.get_ident()?.to_string();
        self.variable(if name == "self" { SELF } else { &name })
    }

    /// A variable, or a constant by its value.
    pub(super) fn path(&mut self, path: &mut ExprPath) -> Result<String> {
        if let Some(variable) = self.local(path) {
            if path.path.is_ident("self") {
                path.path =
                    Ident::new(SELF, proc_macro2::Span::call_site().located_at(path.span())).into();
            }
            return Ok(variable);
        }
        let runtime = runtime();
        Ok(self.fill(quote_spanned!(path.span()=> #runtime::constant(const { #path }, #SOURCE))))
    }

    fn index(&mut self, index: &mut ExprIndex, borrowed: bool) -> Result<String> {
        let (at, base) =
            (at(index.bracket_token.span.open()), self.place(&mut index.expr, borrowed)?);
        let tied = self.tie_place(&mut index.expr);
        self.require(&tied, "sequence");
        let items = self.temporary(format!("rs::items({base})"));
        if let Expr::Range(range) = unwrapped(&mut index.index) {
            let (start, end) = self.bounds(range, &items)?;
            return Ok(self.temporary(format!("rs::subslice({at}, {items}, {start}, {end})")));
        }
        let position = self.position(&mut index.index)?;
        Ok(format!("(*{})", self.temporary(format!("rs::element({at}, {items}, {position})"))))
    }

    fn position(&mut self, expr: &mut Expr) -> Result<String> {
        let (position, runtime) = (self.value(expr)?, runtime());
        *expr = Expr::Verbatim(quote_spanned!(expr.span()=> #runtime::position(#expr)));
        Ok(position)
    }

    fn bounds(&mut self, range: &mut ExprRange, items: &str) -> Result<(String, String)> {
        let start =
            range.start.as_mut().map_or(Ok("0".to_owned()), |start| self.position(start))?;
        let end =
            range.end.as_mut().map_or(Ok(format!("{items}.len")), |end| self.position(end))?;
        Ok((
            start,
            if matches!(range.limits, RangeLimits::Closed(_)) {
                format!("rs::after({end})")
            } else {
                end
            },
        ))
    }

    fn binary(&mut self, binary: &mut ExprBinary) -> Result<String> {
        let ExprBinary { left, op, right, .. } = binary;
        if let BinOp::And(_) | BinOp::Or(_) = op {
            let first = self.value(left)?;
            let result = self.temporary(first);
            let undecided = if matches!(op, BinOp::And(_)) { "" } else { "!" };
            self.scope(format!("if ({undecided}{result}) "), |this| {
                this.assign_to(right, Some(&result))
            })?;
            return Ok(result);
        }
        let (left, right) = (self.operand(left)?, self.operand(right)?);
        Ok(format!("rs::{}({}, {left}, {right})", operator(op)?.0, at(op.span())))
    }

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
            field.colon_token.get_or_insert_default();
            self.line(format!("{result}.{} = {value};", member_name(&field.member)));
        }
        Ok(result)
    }
}
