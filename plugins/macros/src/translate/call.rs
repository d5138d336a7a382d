//! Calls of functions, methods and the few macros that a kernel may use.

use proc_macro2::Span;
use quote::{format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprLit, Ident, Lit, Macro, Path, Result, Token, parse_quote_spanned};

use super::expr::unwrapped;
use super::writer::{Writer, at, c_string};
use super::{SOURCE, is_ord_method, method_id, runtime, unsupported};

const PRIMITIVES: [&str; 13] =
    ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "usize", "isize", "f32", "f64"];

fn last_name(path: &Path) -> &Ident {
    &path.segments.last().expect("a path has a segment").ident
}

/// Returns the type in `Type::function`, or `None` for a free function. Rust's naming conventions
/// tell a type from a module.
fn owner(path: &Path) -> Option<Path> {
    let mut owner = path.clone();
    owner.segments = path.segments.iter().take(path.segments.len() - 1).cloned().collect();
    let name = owner.segments.last()?.ident.to_string();
    let is_type = name.starts_with(char::is_uppercase) || PRIMITIVES.contains(&name.as_str());
    is_type.then_some(owner)
}

/// Returns a C++ call. Its first argument is the Rust line of `span`, for reporting a fault.
fn c_call(function: &str, span: Span, mut args: Vec<String>) -> String {
    args.insert(0, at(span));
    format!("{function}({})", args.join(", "))
}

/// Returns how many arguments of an assertion macro come before its message.
fn operand_count(macro_path: &Path) -> Result<usize> {
    match last_name(macro_path).to_string().as_str() {
        "panic" | "unreachable" => Ok(0),
        "assert" => Ok(1),
        "assert_eq" | "assert_ne" => Ok(2),
        _ => unsupported(
            macro_path,
            "a macro other than `assert!`, `assert_eq!`, `assert_ne!`, `panic!` and `unreachable!`",
        ),
    }
}

/// Returns the condition that the macro `name` asserts, or `None` if it always panics.
fn asserted_condition(name: &Ident, operands: &[&Expr], span: Span) -> Option<Expr> {
    match operands {
        [] => None,
        [left, right] if name == "assert_eq" => {
            Some(parse_quote_spanned!(span=> (#left) == (#right)))
        }
        [left, right] => Some(parse_quote_spanned!(span=> (#left) != (#right))),
        [condition, ..] => Some(Expr::clone(condition)),
    }
}

impl Writer {
    /// Evaluates the arguments of a function call, and returns the C++ call.
    pub(super) fn call(&mut self, call: &mut ExprCall) -> Result<String> {
        let path = match unwrapped(&mut call.func) {
            Expr::Path(path) if path.qself.is_none() => path.path.clone(),
            other => return unsupported(other, "this as a function: name a `#[device]` function"),
        };
        let name = last_name(&path);
        if path.get_ident().is_some() && self.variable(&name.to_string()).is_some() {
            return unsupported(name, "a variable as a function");
        }
        let args = self.values(call.args.iter_mut())?;
        let runtime = runtime();
        let function = if let Some(owner) = owner(&path) {
            if owner.is_ident("Self") && *name == self.function {
                return unsupported(&path, "recursion");
            }
            if name == "from"
                && let Some(converted) = call.args.first_mut()
            {
                self.require_value(converted, "number");
            }
            let id = method_id(name);
            self.fill(quote_spanned!(name.span()=> #runtime::associated::<#id, #owner>(#SOURCE)))
        } else {
            self.callees.push(path.clone());
            self.fill(quote_spanned!(path.span()=> <#path as #runtime::Function>::emit(#SOURCE)))
        };
        Ok(c_call(&function, name.span(), args))
    }

    /// Evaluates the receiver and arguments of a method call, and returns the C++ call.
    pub(super) fn method_call(&mut self, expr: &mut Expr) -> Result<String> {
        let Expr::MethodCall(call) = expr else { unreachable!("the caller matched it") };
        let name = call.method.clone();
        let is_on_self = matches!(&*call.receiver, Expr::Path(path) if path.path.is_ident("self"));
        if is_on_self && name == self.function {
            return unsupported(&name, "recursion");
        }
        let place = self.place(&mut call.receiver)?;
        let method = self.look_up_method(&mut call.receiver, &name);
        let function = self.fill(quote!(#method.function));
        let take_receiver = self.fill(quote!(#method.take_receiver));

        let receiver = self.temporary(format!("{take_receiver}(rs::deref({place}))"));
        let mut args = vec![receiver];
        args.extend(self.values(call.args.iter_mut())?);
        // Between two references, Rust calls `Ord`'s own method, which returns a reference.
        if is_ord_method(&name) {
            self.require_value(expr, "referent");
        }
        Ok(c_call(&function, name.span(), args))
    }

    /// Requires the type of `receiver` to have the method `name`. Returns the variable that
    /// describes that method in the generated code.
    fn look_up_method(&mut self, receiver: &mut Expr, name: &Ident) -> Ident {
        let tied = self.hole_at(name.span());
        tied.wrap_place(receiver);
        let hole = tied.hole;
        let id = method_id(name);
        let runtime = runtime();
        let method = format_ident!("__method{}", self.requirements.len());
        self.requirements.push(
            quote_spanned!(name.span()=> let #method = #runtime::method::<#id, _>(&#hole, #SOURCE)),
        );
        method
    }

    /// Translates a macro such as `assert!` or `panic!`, and returns what replaces it in the probe.
    pub(super) fn assertion(&mut self, mac: &Macro) -> Result<Expr> {
        let span = mac.path.span();
        let name = last_name(&mac.path);
        let operand_count = operand_count(&mac.path)?;
        let args = mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
        let operands: Vec<&Expr> = args.iter().take(operand_count).collect();
        let condition = asserted_condition(name, &operands, span);

        let message_arg = args.iter().nth(operand_count);
        let message = if let Some(Expr::Lit(ExprLit { lit: Lit::Str(text), .. })) = message_arg {
            text.value()
        } else if let Some(condition) = &condition {
            format!("assertion failed: {}", quote!(#condition))
        } else {
            format!("reached `{name}!`")
        };
        let fault = format!("rs::fault({}, {});", at(span), c_string(&message));

        let Some(mut condition) = condition else {
            self.line(fault);
            return Ok(parse_quote_spanned!(span=> loop {}));
        };
        let holds = self.value(&mut condition)?;
        self.line(format!("if (!rs::deref({holds})) {fault}"));
        Ok(parse_quote_spanned!(span=> { let _: bool = #condition; }))
    }
}
