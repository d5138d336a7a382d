//! Patterns: whether a value matches, and the variables that it binds.

use syn::{Expr, Ident, Lit, Pat, PatIdent, RangeLimits, Result, Stmt, parse_quote};

use super::SOURCE;
use super::expr::{literal, member_name, unwrapped};
use super::unsupported;
use super::writer::Writer;

/// By Rust's naming conventions. The probe fails to compile where they do not hold.
fn is_constant(pattern: &PatIdent) -> bool {
    pattern.ident.to_string().starts_with(char::is_uppercase)
}

/// The patterns directly inside `pattern`, each with its part of `value`.
fn parts<'a>(pattern: &'a mut Pat, value: &str) -> Result<Vec<(&'a mut Pat, String)>> {
    let whole = format!("rs::deref({value})");
    Ok(match pattern {
        Pat::Wild(_) | Pat::Lit(_) | Pat::Range(_) | Pat::Path(_) | Pat::Or(_) => Vec::new(),
        Pat::Ident(it) => {
            it.subpat.iter_mut().map(|(_, inner)| (&mut **inner, value.to_owned())).collect()
        }
        Pat::Paren(it) => vec![(&mut *it.pat, value.to_owned())],
        Pat::Type(it) => vec![(&mut *it.pat, value.to_owned())],
        Pat::Reference(it) => vec![(&mut *it.pat, whole)],
        Pat::Tuple(it) => it
            .elems
            .iter_mut()
            .enumerate()
            .map(|(i, part)| (part, format!("{whole}._{i}")))
            .collect(),
        Pat::Struct(it) => (it.fields.iter_mut())
            .map(|field| {
                field.colon_token.get_or_insert_default();
                (&mut *field.pat, format!("{whole}.{}", member_name(&field.member)))
            })
            .collect(),
        Pat::Slice(it) => it
            .elems
            .iter_mut()
            .enumerate()
            .map(|(i, part)| (part, format!("rs::items({value}).data[{i}]")))
            .collect(),
        _ => return unsupported(pattern, "this kind of pattern"),
    })
}

impl Writer {
    /// Declares the pattern's variables from `value`. The probe must run the returned statements
    /// where those variables are in scope.
    pub(super) fn bind(&mut self, pattern: &mut Pat, value: &str) -> Result<Vec<Stmt>> {
        let mut ties = Vec::new();
        for (part, value) in parts(pattern, value)? {
            ties.extend(self.bind(part, &value)?);
        }
        if let Pat::Ident(binding) = pattern
            && !is_constant(binding)
        {
            let (c_type, tie) = self.binding(binding)?;
            let name = self.declare(&binding.ident);
            self.line(format!("{c_type} {name} = rs::Bind<{c_type}>::to({value});"));
            ties.push(tie);
        }
        Ok(ties)
    }

    /// The same for a `let` with no value.
    pub(super) fn declare_unset(&mut self, pattern: &mut Pat) -> Result<Vec<Stmt>> {
        let Pat::Ident(binding) = pattern else {
            let ties = parts(pattern, "")?.into_iter().map(|(part, _)| self.declare_unset(part));
            return Ok(ties.collect::<Result<Vec<_>>>()?.concat());
        };
        let (c_type, tie) = self.binding(binding)?;
        let name = self.declare(&binding.ident);
        self.line(format!("{c_type} {name}{{}};"));
        Ok(vec![tie])
    }

    fn binding(&mut self, binding: &mut PatIdent) -> Result<(String, Stmt)> {
        if let Some(keyword) = &binding.by_ref {
            return unsupported(keyword, "`ref`: borrow with `&`");
        }
        // With this, rustc refuses a name that is really a constant.
        binding.subpat.get_or_insert_with(|| (Default::default(), Box::new(parse_quote!(_))));
        let (name, tied) = (&binding.ident, self.hole_at(binding.ident.span()));
        let hole = &tied.hole;
        Ok((self.derive(&tied, "type_name"), parse_quote!(#hole.tie_place(&#name);)))
    }

    /// The condition under which `value` matches.
    pub(super) fn test(&mut self, pattern: &mut Pat, value: &str) -> Result<String> {
        let compare = |op: &str, with: String| format!("rs::deref({value}) {op} {with}");
        let mut tests = match pattern {
            Pat::Lit(it) => vec![compare("==", self.bound(&mut Expr::Lit(it.clone()), value)?)],
            Pat::Path(it) => vec![compare("==", self.bound(&mut Expr::Path(it.clone()), value)?)],
            Pat::Ident(it) if is_constant(it) => {
                let name: &Ident = &it.ident;
                vec![compare("==", self.bound(&mut parse_quote!(#name), value)?)]
            }
            Pat::Range(range) => {
                let below = if matches!(range.limits, RangeLimits::Closed(_)) { "<=" } else { "<" };
                let limits = [(">=", range.start.clone()), (below, range.end.clone())];
                (limits.into_iter().filter_map(|(op, limit)| Some((op, limit?))))
                    .map(|(op, mut limit)| Ok(compare(op, self.bound(&mut limit, value)?)))
                    .collect::<Result<_>>()?
            }
            Pat::Or(or) => {
                let cases = or.cases.iter_mut().map(|case| {
                    if binds(case)? {
                        unsupported(case, "a variable in one of several patterns")
                    } else {
                        self.test(case, value)
                    }
                });
                vec![format!("({})", cases.collect::<Result<Vec<_>>>()?.join(" || "))]
            }
            Pat::Slice(it) => vec![format!("rs::items({value}).len == {}", it.elems.len())],
            _ => vec!["true".to_owned()],
        };
        for (part, value) in parts(pattern, value)? {
            tests.push(self.test(part, &value)?);
        }
        Ok(format!("({})", tests.join(" && ")))
    }

    /// A literal or constant of a pattern, in the type of `value`.
    fn bound(&mut self, bound: &mut Expr, value: &str) -> Result<String> {
        let like_value = |number: String| format!("rs::like(rs::deref({value}), {number})");
        match unwrapped(bound) {
            Expr::Path(path) => {
                let runtime = super::runtime();
                let span = syn::spanned::Spanned::span(path);
                Ok(self.fill(
                    quote::quote_spanned!(span=> #runtime::pattern(const { #path }, #SOURCE)),
                ))
            }
            Expr::Lit(syn::ExprLit { lit: Lit::Int(it), .. }) if !it.suffix().starts_with('f') => {
                Ok(like_value(format!("0ull + {}ull", it.base10_digits())))
            }
            Expr::Lit(syn::ExprLit { lit: lit @ (Lit::Bool(_) | Lit::Byte(_)), .. }) => {
                literal(lit, "")
            }
            other => unsupported(other, "a pattern other than an integer, a `bool` or a constant"),
        }
    }
}

fn binds(pattern: &mut Pat) -> Result<bool> {
    if matches!(pattern, Pat::Ident(it) if !is_constant(it)) {
        return Ok(true);
    }
    parts(pattern, "")?.into_iter().try_fold(false, |found, (part, _)| Ok(found || binds(part)?))
}
