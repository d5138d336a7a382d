//! `#[device]`: makes an item known to the translation of kernels.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Fields, Ident, ImplItem, Item, ItemFn, ItemImpl, ItemStruct, Result, Type};

use crate::translate::{self, Translated, field_name, method_id, runtime};

pub(crate) fn expand(item: &Item) -> Result<TokenStream> {
    match item {
        Item::Fn(it) => Ok(function(it, translate::function(&it.sig, &it.block))),
        Item::Struct(it) => structure(it),
        Item::Impl(it) => methods(it),
        _ => Err(Error::new_spanned(item, "`#[device]` takes a function, a struct or an `impl`")),
    }
}

/// A type with the function's name, so that whatever imports the one imports the other. It is
/// there even if the body has an error, which would otherwise be repeated at every call.
pub(crate) fn function(function: &ItemFn, translated: Result<Translated>) -> TokenStream {
    let (vis, name, runtime) = (&function.vis, &function.sig.ident, runtime());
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
    let (name, label, runtime) = (&item.ident, translate::c_name(&item.ident), runtime());
    let members = fields.named.iter().flat_map(|field| Some((field.ident.as_ref()?, &field.ty)));
    let declarations = members.clone().map(|(ident, ty)| {
        let field = field_name(ident);
        quote_spanned!(ty.span()=> (#runtime::data_name::<#ty>(source), #field))
    });
    let values = members.map(
        |(ident, ty)| quote_spanned!(ty.span()=> #runtime::Data::literal(&self.#ident, source)),
    );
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
        return Err(Error::new_spanned(
            path,
            "a kernel cannot call a trait: use an inherent `impl`",
        ));
    }
    let (ty, runtime) = (&item.self_ty, runtime());
    let method = |item: &ImplItem| {
        let ImplItem::Fn(method) = item else { return Ok(TokenStream::new()) };
        let id = method_id(&method.sig.ident);
        let borrows =
            method.sig.receiver().is_some_and(|it| !matches!(it.kind, syn::ReceiverKind::Value));
        if borrows && ["min", "max", "clamp"].iter().any(|name| method.sig.ident == name) {
            let message =
                "`Ord` would be called in this method's place: take `self` by value, or rename it";
            return Err(Error::new_spanned(&method.sig.ident, message));
        }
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
    };
    item.items.iter().map(method).collect()
}

/// Slices, arrays and `Whole`s are borrowed by their methods, and numbers copied.
pub(crate) fn prelude_method(generics: &TokenStream, ty: &Type, name: &Ident) -> TokenStream {
    let (id, runtime, borrows) = (method_id(name), runtime(), !generics.is_empty());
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
