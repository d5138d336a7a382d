//! Calls of functions, methods and the few macros that a kernel may use.

use quote::{quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprLit, Lit, Macro, Path, Result, Token, parse_quote_spanned};

use super::SOURCE;
use super::expr::unwrapped;
use super::writer::{Writer, at, c_string};
use super::{method_id, runtime, unsupported};

const PRIMITIVES: [&str; 13] =
    ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "usize", "isize", "f32", "f64"];

/// The type in `Type::function`, going by Rust's naming conventions.
fn owner(path: &Path) -> Option<Path> {
    let mut owner = path.clone();
    owner.segments = path.segments.iter().take(path.segments.len() - 1).cloned().collect();
    let name = owner.segments.last()?.ident.to_string();
    (name.starts_with(char::is_uppercase) || PRIMITIVES.contains(&name.as_str())).then_some(owner)
}

fn invoke(function: &str, at: String, args: impl IntoIterator<Item = String>) -> String {
    format!("{function}({})", [at].into_iter().chain(args).collect::<Vec<_>>().join(", "))
}

impl Writer {
    pub(super) fn call(&mut self, call: &mut ExprCall) -> Result<String> {
        let path = match unwrapped(&mut call.func) {
            Expr::Path(path) if path.qself.is_none() => path.path.clone(),
            other => return unsupported(other, "this as a function: name a `#[device]` function"),
        };
        let (runtime, name) =
            (runtime(), &path.segments.last().expect("a path has a segment").ident);
        if self.variable(&name.to_string()).is_some() && path.get_ident().is_some() {
            return unsupported(name, "a variable as a function");
        }
        let args = self.values(call.args.iter_mut())?;
        let function = match owner(&path) {
            Some(owner) if owner.is_ident("Self") && *name == self.function => {
                return unsupported(&path, "recursion");
            }
            Some(owner) => {
                if let Some(converted) = call.args.first_mut().filter(|_| name == "from") {
                    let tied = self.tie(converted);
                    self.require(&tied, "number");
                }
                let id = method_id(name);
                self.fill(
                    quote_spanned!(name.span()=> #runtime::associated::<#id, #owner>(#SOURCE)),
                )
            }
            None => {
                self.callees.push(path.clone());
                self.fill(
                    quote_spanned!(path.span()=> <#path as #runtime::Function>::emit(#SOURCE)),
                )
            }
        };
        Ok(invoke(&function, at(name.span()), args))
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> Result<String> {
        let Expr::MethodCall(call) = expr else { unreachable!("the caller matched it") };
        let (name, runtime) = (call.method.clone(), runtime());
        if name == self.function
            && matches!(&*call.receiver, Expr::Path(it) if it.path.is_ident("self"))
        {
            return unsupported(&name, "recursion");
        }
        let place = self.place(&mut call.receiver, false)?;
        let (id, tied) = (method_id(&name), self.hole_at(name.span()));
        tied.wrap_place(&mut call.receiver);
        let hole = tied.hole;
        let method = quote::format_ident!("__method{}", self.requirements.len());
        self.requirements.push(
            quote_spanned!(name.span()=> let #method = #runtime::method::<#id, _>(&#hole, #SOURCE)),
        );
        let (function, take) =
            (self.fill(quote!(#method.function)), self.fill(quote!(#method.take_receiver)));
        let receiver = self.temporary(format!("{take}(rs::deref({place}))"));
        let args = self.values(call.args.iter_mut())?;
        // Between two references these are `Ord`'s own, which give a reference.
        if ["min", "max", "clamp"].iter().any(|it| name == it) {
            let tied = self.tie(expr);
            self.require(&tied, "referent");
        }
        Ok(invoke(&function, at(name.span()), [receiver].into_iter().chain(args)))
    }

    /// Translates `assert!` or one of its kin, and gives what stands for it in the probe.
    pub(super) fn assertion(&mut self, mac: &Macro) -> Result<Expr> {
        let (span, name) = (
            mac.path.span(),
            mac.path.segments.last().expect("a path has a segment").ident.to_string(),
        );
        let operands = match name.as_str() {
            "panic" | "unreachable" => 0,
            "assert" => 1,
            "assert_eq" | "assert_ne" => 2,
            _ => {
                return unsupported(
                    &mac.path,
                    "a macro other than `assert!`, `assert_eq!`, `assert_ne!`, `panic!` and `unreachable!`",
                );
            }
        };
        let args: Vec<_> = mac
            .parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?
            .into_iter()
            .collect();
        let mut condition: Option<Expr> = match (&args[..operands.min(args.len())], name.as_str()) {
            ([], _) => None,
            ([left, right], "assert_eq") => Some(parse_quote_spanned!(span=> (#left) == (#right))),
            ([left, right], _) => Some(parse_quote_spanned!(span=> (#left) != (#right))),
            ([condition, ..], _) => Some(condition.clone()),
        };
        let message = match (args.get(operands), &condition) {
            (Some(Expr::Lit(ExprLit { lit: Lit::Str(text), .. })), _) => text.value(),
            (_, Some(condition)) => format!("assertion failed: {}", quote!(#condition)),
            (_, None) => format!("reached `{name}!`"),
        };
        let fault = format!("rs::fault({}, {});", at(span), c_string(&message));
        let Some(condition) = &mut condition else {
            self.line(fault);
            return Ok(parse_quote_spanned!(span=> loop {}));
        };
        let holds = self.value(condition)?;
        self.line(format!("if (!rs::deref({holds})) {fault}"));
        Ok(parse_quote_spanned!(span=> { let _: bool = #condition; }))
    }
}
