//! Patterns: whether a value matches, and the variables that it binds.

use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, ExprRange, Lit, Pat, PatIdent, PatOr, RangeLimits};
use syn::{Result, Stmt, parse_quote};

use super::expr::{literal, member_name, unwrapped};
use super::writer::Writer;
use super::{SOURCE, runtime, unsupported};

/// Tells a constant from a variable by Rust's naming conventions. Where they are not followed, the
/// probe fails to compile.
fn is_constant(pattern: &PatIdent) -> bool {
    pattern.ident.to_string().starts_with(char::is_uppercase)
}

/// A pattern inside another, with the C++ for the part of the value that it matches.
struct Part<'a> {
    pattern: &'a mut Pat,
    value: String,
}

/// Returns the patterns directly inside `pattern`, each with its part of `value`.
fn parts<'a>(pattern: &'a mut Pat, value: &str) -> Result<Vec<Part<'a>>> {
    let whole = format!("rs::deref({value})");
    let mut parts = Vec::new();
    let mut add = |pattern: &'a mut Pat, value: String| parts.push(Part { pattern, value });
    match pattern {
        Pat::Wild(_) | Pat::Lit(_) | Pat::Range(_) | Pat::Path(_) | Pat::Or(_) => {}
        Pat::Ident(binding) => {
            if let Some((_, inner)) = &mut binding.subpat {
                add(inner, value.to_owned());
            }
        }
        Pat::Paren(paren) => add(&mut paren.pat, value.to_owned()),
        Pat::Type(typed) => add(&mut typed.pat, value.to_owned()),
        Pat::Reference(reference) => add(&mut reference.pat, whole),
        Pat::Tuple(tuple) => {
            for (index, element) in tuple.elems.iter_mut().enumerate() {
                add(element, format!("{whole}._{index}"));
            }
        }
        Pat::Struct(structure) => {
            for field in &mut structure.fields {
                // The probe rewrites the field's pattern, so it cannot use the shorthand.
                field.colon_token.get_or_insert_default();
                add(&mut field.pat, format!("{whole}.{}", member_name(&field.member)));
            }
        }
        Pat::Slice(slice) => {
            for (index, element) in slice.elems.iter_mut().enumerate() {
                add(element, format!("rs::items({value}).data[{index}]"));
            }
        }
        _ => return unsupported(pattern, "this kind of pattern"),
    }
    Ok(parts)
}

fn binds_a_variable(pattern: &mut Pat) -> Result<bool> {
    if matches!(pattern, Pat::Ident(binding) if !is_constant(binding)) {
        return Ok(true);
    }
    for part in parts(pattern, "")? {
        if binds_a_variable(part.pattern)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A variable that a pattern binds.
struct Binding {
    c_type: String,
    c_name: String,
    /// The statement of the probe that ties the variable to its hole.
    tie: Stmt,
}

impl Writer {
    /// Declares the pattern's variables from `value`. The probe must run the returned statements
    /// where those variables are in scope.
    pub(super) fn bind(&mut self, pattern: &mut Pat, value: &str) -> Result<Vec<Stmt>> {
        let mut ties = Vec::new();
        for part in parts(pattern, value)? {
            ties.extend(self.bind(part.pattern, &part.value)?);
        }
        if let Pat::Ident(variable) = pattern
            && !is_constant(variable)
        {
            let Binding { c_type, c_name, tie } = self.binding(variable)?;
            self.line(format!("{c_type} {c_name} = rs::Bind<{c_type}>::to({value});"));
            ties.push(tie);
        }
        Ok(ties)
    }

    /// Declares the variables of a `let` that has no value. The probe must run the returned
    /// statements where those variables are in scope.
    pub(super) fn declare_unset(&mut self, pattern: &mut Pat) -> Result<Vec<Stmt>> {
        if let Pat::Ident(variable) = pattern {
            let Binding { c_type, c_name, tie } = self.binding(variable)?;
            self.line(format!("{c_type} {c_name}{{}};"));
            return Ok(vec![tie]);
        }
        let mut ties = Vec::new();
        for part in parts(pattern, "")? {
            ties.extend(self.declare_unset(part.pattern)?);
        }
        Ok(ties)
    }

    /// Brings one variable into scope, and gives it a hole.
    fn binding(&mut self, variable: &mut PatIdent) -> Result<Binding> {
        if let Some(keyword) = &variable.by_ref {
            return unsupported(keyword, "`ref`: borrow with `&`");
        }
        // Written as `name @ _`, a name that is really a constant is refused by rustc.
        if variable.subpat.is_none() {
            variable.subpat = Some((Default::default(), Box::new(parse_quote!(_))));
        }
        let name = &variable.ident;
        let tied = self.hole_at(name.span());
        let hole = &tied.hole;
        Ok(Binding {
            c_type: self.type_name(&tied),
            c_name: self.declare(name),
            tie: parse_quote!(#hole.tie_place(&#name);),
        })
    }

    /// Returns the C++ condition under which `value` matches `pattern`.
    pub(super) fn match_condition(&mut self, pattern: &mut Pat, value: &str) -> Result<String> {
        let mut conditions = match pattern {
            Pat::Lit(lit) => vec![self.comparison(value, "==", Expr::Lit(lit.clone()))?],
            Pat::Path(path) => vec![self.comparison(value, "==", Expr::Path(path.clone()))?],
            Pat::Ident(constant) if is_constant(constant) => {
                let name = &constant.ident;
                vec![self.comparison(value, "==", parse_quote!(#name))?]
            }
            Pat::Range(range) => self.range_conditions(range, value)?,
            Pat::Or(alternatives) => vec![self.any_alternative(alternatives, value)?],
            Pat::Slice(slice) => vec![format!("rs::items({value}).len == {}", slice.elems.len())],
            _ => vec!["true".to_owned()],
        };
        for part in parts(pattern, value)? {
            conditions.push(self.match_condition(part.pattern, &part.value)?);
        }
        Ok(format!("({})", conditions.join(" && ")))
    }

    /// Returns one C++ condition on `value` for each end that `range` has.
    fn range_conditions(&mut self, range: &ExprRange, value: &str) -> Result<Vec<String>> {
        let mut conditions = Vec::new();
        if let Some(start) = &range.start {
            conditions.push(self.comparison(value, ">=", Expr::clone(start))?);
        }
        if let Some(end) = &range.end {
            let op = if matches!(range.limits, RangeLimits::Closed(_)) { "<=" } else { "<" };
            conditions.push(self.comparison(value, op, Expr::clone(end))?);
        }
        Ok(conditions)
    }

    /// Returns the C++ condition under which `value` matches one of the patterns in `a | b`.
    fn any_alternative(&mut self, alternatives: &mut PatOr, value: &str) -> Result<String> {
        let mut conditions = Vec::new();
        for case in &mut alternatives.cases {
            if binds_a_variable(case)? {
                return unsupported(case, "a variable in one of several patterns");
            }
            conditions.push(self.match_condition(case, value)?);
        }
        Ok(format!("({})", conditions.join(" || ")))
    }

    /// Returns the C++ for `value op constant`, where `constant` is a pattern's literal or
    /// constant.
    fn comparison(&mut self, value: &str, op: &str, mut constant: Expr) -> Result<String> {
        let c_constant = match unwrapped(&mut constant) {
            Expr::Path(path) => {
                let runtime = runtime();
                self.fill(quote_spanned!(path.span()=> #runtime::pattern(const { #path }, #SOURCE)))
            }
            Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) if !int.suffix().starts_with('f') => {
                // `rs::like` converts the number to the type of the value.
                format!("rs::like(rs::deref({value}), 0ull + {}ull)", int.base10_digits())
            }
            Expr::Lit(ExprLit { lit: lit @ (Lit::Bool(_) | Lit::Byte(_)), .. }) => {
                literal(lit, "")?
            }
            other => {
                let what = "a pattern other than an integer, a `bool` or a constant";
                return unsupported(other, what);
            }
        };
        Ok(format!("rs::deref({value}) {op} {c_constant}"))
    }
}
