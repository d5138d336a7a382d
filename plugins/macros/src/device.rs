//! `#[device]`: makes an item known to the translation of kernels.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Fields, Ident, ImplItem, ImplItemFn, Item, ItemFn, ItemImpl, ItemStruct};
use syn::{ReceiverKind, Result, Type};

use crate::translate::{self, Translated, field_name, is_ord_method, method_id, runtime};

pub(crate) fn expand(item: &Item) -> Result<TokenStream> {
    match item {
        Item::Fn(item) => Ok(function(item)),
        Item::Struct(item) => structure(item),
        Item::Impl(item) => methods(item),
        _ => Err(Error::new_spanned(item, "`#[device]` takes a function, a struct or an `impl`")),
    }
}

/// Generates a type that has the function's name and carries its translation. Whatever imports the
/// function then imports the type too.
///
/// The type is generated even if the body has an error, or every call would report one as well.
pub(crate) fn function(function: &ItemFn) -> TokenStream {
    let vis = &function.vis;
    let name = &function.sig.ident;
    let runtime = runtime();
    let translated = translate::function(&function.sig, &function.block);
    let Translated { emit, acyclic } = translated.unwrap_or_else(|error| {
        let error = error.into_compile_error();
        Translated { emit: quote!(#error), acyclic: quote!(()) }
    });
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #name {}

        #[allow(clippy::all)]
        unsafe impl #runtime::Function for #name {
            const ACYCLIC: () = #acyclic;

            fn emit(__source: &mut #runtime::Source) -> ::std::string::String {
                #emit
            }
        }

        const _: () = <#name as #runtime::Function>::ACYCLIC;
    }
}

fn structure(item: &ItemStruct) -> Result<TokenStream> {
    translate::refuse_generics(&item.generics)?;
    let Fields::Named(fields) = &item.fields else {
        return Err(Error::new_spanned(&item.ident, "a `#[device]` struct needs named fields"));
    };
    let name = &item.ident;
    let label = translate::c_name(name);
    let runtime = runtime();
    let mut declarations = Vec::new();
    let mut values = Vec::new();
    for member in &fields.named {
        let ident = member.ident.as_ref().expect("a named field has a name");
        let ty = &member.ty;
        let field = field_name(ident);
        declarations.push(quote_spanned!(ty.span()=> (#runtime::data_name::<#ty>(source), #field)));
        values.push(quote_spanned!(ty.span()=> #runtime::Data::literal(&self.#ident, source)));
    }
    Ok(quote! {
        unsafe impl #runtime::Type for #name {
            fn name(source: &mut #runtime::Source) -> ::std::string::String {
                source.structure(#label, |source| ::std::vec![#(#declarations),*])
            }
        }

        unsafe impl #runtime::Data for #name {
            fn literal(&self, source: &mut #runtime::Source) -> ::std::string::String {
                let fields = [#(#values),*];
                source.aggregate::<Self>(&fields)
            }
        }
    })
}

fn methods(item: &ItemImpl) -> Result<TokenStream> {
    translate::refuse_generics(&item.generics)?;
    if let Some((path, _)) = &item.trait_ {
        let message = "a kernel cannot call a trait: use an inherent `impl`";
        return Err(Error::new_spanned(path, message));
    }
    let mut generated = TokenStream::new();
    for member in &item.items {
        if let ImplItem::Fn(function) = member {
            generated.extend(method(&item.self_ty, function)?);
        }
    }
    Ok(generated)
}

/// Generates the translation of one function in the `impl` of `ty`.
fn method(ty: &Type, method: &ImplItemFn) -> Result<TokenStream> {
    let name = &method.sig.ident;
    let receiver = method.sig.receiver();
    let borrows = receiver.is_some_and(|receiver| !matches!(receiver.kind, ReceiverKind::Value));
    if borrows && is_ord_method(name) {
        let message =
            "`Ord` would be called in this method's place: take `self` by value, or rename it";
        return Err(Error::new_spanned(name, message));
    }
    let id = method_id(name);
    let runtime = runtime();
    let conditions = method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let Translated { emit, .. } = translate::function(&method.sig, &method.block)?;
    Ok(quote! {
        #(#conditions)*
        #[diagnostic::do_not_recommend]
        unsafe impl #runtime::Method<#id> for #ty {
            const BORROWS: bool = #borrows;

            fn emit(__source: &mut #runtime::Source) -> ::std::string::String {
                #emit
            }
        }
    })
}

/// Generates the link from a method of `ty` to the function of the CUDA prelude that implements it.
pub(crate) fn prelude_method(generics: &TokenStream, ty: &Type, name: &Ident) -> TokenStream {
    let id = method_id(name);
    let runtime = runtime();
    // The generic types are slices, arrays and `Whole`s, whose methods borrow. Numbers are copied.
    let borrows = !generics.is_empty();
    let function = match name.to_string().as_str() {
        "from" | "from_bits" => format!("rs::{name}<{}>", quote!(#ty)),
        _ => format!("rs::m_{name}"),
    };
    quote! {
        #[diagnostic::do_not_recommend]
        unsafe impl<#generics> #runtime::Method<#id> for #ty {
            const BORROWS: bool = #borrows;

            fn emit(_: &mut #runtime::Source) -> ::std::string::String {
                #function.to_owned()
            }
        }
    }
}
