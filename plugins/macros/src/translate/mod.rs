//! Translates a subset of Rust to CUDA C++.
//!
//! A macro cannot see types, so the translation makes rustc supply them. It has two parts:
//!
//! - The *text* is C++ with placeholders, written `@n@`, for what depends on a type.
//! - The *probe* is a copy of the Rust body that is never run. Each expression whose type matters
//!   is *tied* to a *hole*: it is passed through a method of a `Hole<T>`, so that rustc infers `T`.
//!
//! A trait bound on a hole's type refuses what the GPU cannot do. At run time, the same traits fill
//! in the placeholders.
//!
//! Each step of an expression becomes a C++ statement of its own, which keeps Rust's order of
//! evaluation. The methods of `Writer` write those statements. They also change the syntax that
//! they are given, in place, into the probe's syntax.

mod assign;
mod call;
mod expr;
mod flow;
mod loops;
mod pattern;
mod place;
mod sequence;
mod writer;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Block, Error, FnArg, Generics, Ident, Item, Pat, Path, Result, ReturnType, Safety};
use syn::{ReceiverKind, Signature, Stmt, Type, parse_quote};

use writer::{Writer, c_string};

/// The name of `self` in the probe, which is a closure.
const SELF: &str = "__self";

/// Stands for `__source` inside `quote_spanned!`, where the bare name would take the span's hygiene
/// and so not be found.
const SOURCE: Source = Source;

struct Source;

impl ToTokens for Source {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(quote!(__source));
    }
}

/// The generated code for one function.
pub(crate) struct Translated {
    /// An expression that defines the function in `__source` and gives its name there.
    pub(crate) emit: TokenStream,
    /// A constant expression that fails to compile if the function calls itself through free
    /// functions.
    pub(crate) acyclic: TokenStream,
}

/// Returns the path of the SDK module that generated code calls.
pub(crate) fn runtime() -> TokenStream {
    quote!(::scrutineer_sdk::translate)
}

/// Hashes a method's name with FNV-1a, because a number can be a const parameter of a trait.
pub(crate) fn method_id(name: &Ident) -> u64 {
    let mut hash: u64 = 0xCBF2_9CE4_8422_2325;
    for byte in name.unraw().to_string().bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    }
    hash
}

/// Returns whether `Ord` has a method of this name that takes `self` by value.
pub(crate) fn is_ord_method(name: &Ident) -> bool {
    name == "min" || name == "max" || name == "clamp"
}

/// Spells an identifier in ASCII, for use in C++.
pub(crate) fn c_name(ident: &Ident) -> String {
    let mut name = String::new();
    for character in ident.unraw().to_string().chars() {
        if character.is_ascii() {
            name.push(character);
        } else {
            name += &format!("u{:x}", character as u32);
        }
    }
    name
}

/// Returns the C++ name of a struct's field.
pub(crate) fn field_name(ident: &Ident) -> String {
    format!("f_{}", c_name(ident))
}

fn unsupported<T>(syntax: &impl ToTokens, what: &str) -> Result<T> {
    Err(Error::new_spanned(syntax, format!("a kernel cannot use {what}")))
}

pub(crate) fn refuse_generics(generics: &Generics) -> Result<()> {
    if generics.params.is_empty() { Ok(()) } else { unsupported(generics, "generic parameters") }
}

pub(crate) fn refuse_unsupported(sig: &Signature) -> Result<()> {
    refuse_generics(&sig.generics)?;
    if sig.asyncness.is_some() || matches!(sig.safety, Safety::Unsafe(_)) {
        return unsupported(&sig.ident, "an `async` or `unsafe` function");
    }
    Ok(())
}

/// Refuses `#[cfg]` anywhere in `tokens`, because the C++ would keep what it takes out of the Rust.
fn refuse_cfg(tokens: TokenStream, in_attribute: bool) -> Result<()> {
    let mut previous_is_pound = false;
    for token in tokens {
        match &token {
            TokenTree::Ident(name) if in_attribute && name.to_string().starts_with("cfg") => {
                return unsupported(name, "`#[cfg]` inside a function: put it on the function");
            }
            TokenTree::Group(group) => refuse_cfg(group.stream(), previous_is_pound)?,
            _ => {}
        }
        previous_is_pound = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '#');
    }
    Ok(())
}

/// Translates a function or a method.
pub(crate) fn function(sig: &Signature, body: &Block) -> Result<Translated> {
    refuse_unsupported(sig)?;
    refuse_cfg(quote!(#sig #body), false)?;
    let runtime = runtime();
    let mut writer = Writer::new(&sig.ident);
    let mut body = body.clone();
    // The placeholders are filled outside the probe, so constants and imports move out of it too.
    let is_declaration = |stmt: &Stmt| matches!(stmt, Stmt::Item(Item::Const(_) | Item::Use(_)));
    let declarations: Vec<_> = body.stmts.extract_if(.., |stmt| is_declaration(stmt)).collect();

    let output = match &sig.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => Type::clone(ty),
    };
    let result_type =
        writer.fill(quote_spanned!(output.span()=> #runtime::data_name::<#output>(#SOURCE)));
    let Parameters { c_parameters, inputs, ties } = parameters(&mut writer, sig)?;
    writer.line(format!("{result_type} result{{}};"));
    writer.block(&mut body, Some("result"))?;
    writer.line("return result;");

    let name = c_name(&sig.ident);
    let file = c_string(&sig.ident.span().unwrap().file());
    let header = format!("{result_type} @self@({})", c_parameters.join(", "));
    let text = format!("{header}\n{{\nconst char* file = {file};\n{}}}\n", writer.text());
    let Writer { holes, requirements, fills, callees, .. } = &writer;
    let emit = quote! {
        #[allow(warnings, overflowing_literals, clippy::all, clippy::pedantic, clippy::restriction)]
        let name = __source.function(#name, #text, |__source| {
            #(#declarations)*
            #(let #holes = #runtime::Hole::new();)*
            let _probe = |#(#inputs),*| -> #output {
                // Dead code is given types but is not borrow-checked, so the ties can do no harm.
                loop {}
                #(#ties)*
                #body
            };
            #(#requirements;)*
            ::std::vec![#(#fills),*]
        });
        name
    };
    Ok(Translated { emit, acyclic: acyclic_constant(callees, &declarations) })
}

/// A function's parameters, for the C++ and for the probe.
struct Parameters {
    /// The declarations of the C++ parameters.
    c_parameters: Vec<String>,
    /// The parameters of the probe.
    inputs: Vec<TokenStream>,
    /// The statements that tie the variables which the probe's parameters bind.
    ties: Vec<Stmt>,
}

/// Translates the parameters of `sig`, and declares the variables that they bind.
fn parameters(writer: &mut Writer, sig: &Signature) -> Result<Parameters> {
    let runtime = runtime();
    let mut c_parameters = vec!["rs::At caller".to_owned()];
    let mut inputs = Vec::new();
    let mut ties = Vec::new();
    for input in &sig.inputs {
        let (mut pattern, ty) = pattern_and_type(input)?;
        let c_type =
            writer.fill(quote_spanned!(ty.span()=> <#ty as #runtime::Type>::name(#SOURCE)));
        let argument = writer.fresh_name("a");
        c_parameters.push(format!("{c_type} {argument}"));
        ties.extend(writer.bind(&mut pattern, &argument)?);
        inputs.push(quote!(#pattern: #ty));
    }
    Ok(Parameters { c_parameters, inputs, ties })
}

/// Returns a constant that uses each callee's `ACYCLIC`. Recursion then becomes a cycle among
/// constants, which rustc refuses.
fn acyclic_constant(callees: &[Path], declarations: &[Stmt]) -> TokenStream {
    let runtime = runtime();
    let callees = callees
        .iter()
        .map(|path| quote_spanned!(path.span()=> <#path as #runtime::Function>::ACYCLIC));
    let imports = declarations.iter().filter(|stmt| matches!(stmt, Stmt::Item(Item::Use(_))));
    quote!({ #(#[allow(unused_imports)] #imports)* #(let () = #callees;)* })
}

/// Returns a parameter as the probe declares it, with `self` renamed to `SELF`.
fn pattern_and_type(input: &FnArg) -> Result<(Pat, Type)> {
    let receiver = match input {
        FnArg::Typed(typed) => return Ok((Pat::clone(&typed.pat), Type::clone(&typed.ty))),
        FnArg::Receiver(receiver) => receiver,
    };
    let name = Ident::new(SELF, proc_macro2::Span::call_site());
    match &receiver.kind {
        ReceiverKind::Value => Ok((parse_quote!(mut #name), parse_quote!(Self))),
        ReceiverKind::Reference(_, _, mutability) => {
            Ok((parse_quote!(#name), parse_quote!(&#mutability Self)))
        }
        _ => unsupported(receiver, "a receiver other than `self`, `&self` and `&mut self`"),
    }
}
