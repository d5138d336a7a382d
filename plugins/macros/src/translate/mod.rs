//! Translates a subset of Rust to CUDA C++.
//!
//! A macro knows no types, so rustc is made to supply them. The translation is C++ text with holes,
//! and a probe: a copy of the body that is never run, in which each expression of interest is tied
//! to a `Hole<T>`. Inference gives each hole its type, a trait bound on that type refuses what the
//! GPU cannot do, and at run time the traits fill in the text.
//!
//! Each step of an expression becomes a statement of its own, which keeps Rust's order of
//! evaluation. Each method here writes such statements, and turns the syntax that it is given into
//! the probe's.

mod assign;
mod call;
mod expr;
mod flow;
mod pattern;
mod sequence;
mod writer;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Block, Error, FnArg, Generics, Ident, Item, Pat, Result, ReturnType, Safety};
use syn::{ReceiverKind, Signature, Stmt, Type, parse_quote};

use writer::Writer;

/// The name of `self` in the probe, which is a closure.
const SELF: &str = "__self";

/// `__source` in spanned code, where the bare name would take the hygiene of the span.
const SOURCE: Source = Source;

struct Source;

impl ToTokens for Source {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(quote!(__source));
    }
}

pub(crate) struct Translated {
    /// An expression that defines the function in `__source` and gives its name there.
    pub(crate) emit: TokenStream,
    /// A constant expression that does not compile if a free function that it calls leads back to it.
    pub(crate) acyclic: TokenStream,
}

pub(crate) fn runtime() -> TokenStream {
    quote!(::scrutineer_sdk::translate)
}

/// A method's name as a number, which can be a const parameter of a trait (FNV-1a).
pub(crate) fn method_id(name: &Ident) -> u64 {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    name.unraw().to_string().bytes().fold(0xCBF2_9CE4_8422_2325, mix)
}

pub(crate) fn c_name(ident: &Ident) -> String {
    let plain = |c: char| if c.is_ascii() { c.to_string() } else { format!("u{:x}", c as u32) };
    ident.unraw().to_string().chars().map(plain).collect()
}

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

/// The text would keep what `#[cfg]` takes out of the Rust.
fn refuse_cfg(tokens: TokenStream, after_pound: bool) -> Result<()> {
    let mut previous_is_pound = false;
    for token in tokens {
        match &token {
            TokenTree::Ident(name) if after_pound && name.to_string().starts_with("cfg") => {
                return unsupported(name, "`#[cfg]` inside a function: put it on the function");
            }
            TokenTree::Group(group) => refuse_cfg(group.stream(), previous_is_pound)?,
            _ => {}
        }
        previous_is_pound = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '#');
    }
    Ok(())
}

pub(crate) fn function(sig: &Signature, body: &Block) -> Result<Translated> {
    refuse_unsupported(sig)?;
    refuse_cfg(quote!(#sig #body), false)?;
    let (runtime, mut writer, mut body) = (runtime(), Writer::new(&sig.ident), body.clone());
    // The holes are filled outside the probe, and need these in scope there too.
    let is_declaration = |stmt: &Stmt| matches!(stmt, Stmt::Item(Item::Const(_) | Item::Use(_)));
    let declarations: Vec<_> = body.stmts.extract_if(.., |stmt| is_declaration(stmt)).collect();

    let output = match &sig.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => Type::clone(ty),
    };
    let result =
        writer.fill(quote_spanned!(output.span()=> #runtime::data_name::<#output>(#SOURCE)));
    let (mut header, mut inputs, mut ties) =
        (format!("{result} @self@(rs::At caller"), Vec::new(), Vec::new());
    for input in &sig.inputs {
        let (mut pattern, ty) = pattern_and_type(input)?;
        let c_type =
            writer.fill(quote_spanned!(ty.span()=> <#ty as #runtime::Type>::name(#SOURCE)));
        let argument = writer.fresh("a");
        header += &format!(", {c_type} {argument}");
        ties.extend(writer.bind(&mut pattern, &argument)?);
        inputs.push(quote!(#pattern: #ty));
    }
    writer.line(format!("{result} result{{}};"));
    writer.block(&mut body, Some("result"))?;
    writer.line("return result;");

    let (name, file) = (c_name(&sig.ident), sig.ident.span().unwrap().file());
    let Writer { holes, requirements, fills, callees, .. } = &writer;
    let text = format!(
        "{header})\n{{\nconst char* file = {};\n{}}}\n",
        writer::c_string(&file),
        writer.text()
    );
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
    let callees = callees
        .iter()
        .map(|path| quote_spanned!(path.span()=> <#path as #runtime::Function>::ACYCLIC));
    let imports = declarations.iter().filter(|stmt| matches!(stmt, Stmt::Item(Item::Use(_))));
    let acyclic = quote!({ #(#[allow(unused_imports)] #imports)* #(let () = #callees;)* });
    Ok(Translated { emit, acyclic })
}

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
