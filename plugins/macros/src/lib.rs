//! The macros of the Scrutineer plugin SDK. Use them through `scrutineer_sdk`.

mod device;
mod kernel;
mod translate;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::parse::{Nothing, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Ident, Item, ItemFn, Token, parse_macro_input};

/// Makes a function a kernel for the CPU and CUDA, which `Builder::kernel::<name>()` registers.
///
/// The function stays an ordinary function. It takes an optional `Thread`, then up to 12
/// arguments, each a scalar, `&T`, `&[T]`, `&mut T`, `&mut [T]` or `&Whole<T>`. Its body must keep
/// to the subset of Rust that the manual's page on kernels lists.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as Nothing);
    let function = parse_macro_input!(item as ItemFn);
    let extra = kernel::expand(&function);
    beside(&Item::Fn(function), extra)
}

/// Lets kernels use a function, a `Copy` struct with named fields, or the functions of an `impl`.
///
/// Bodies must keep to the same subset of Rust as a `#[kernel]`.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as Nothing);
    let item = parse_macro_input!(item as Item);
    beside(&item, device::expand(&item))
}

/// For the SDK: declares that the prelude has these methods, as in `[T] [T]: len, swap`.
#[doc(hidden)]
#[proc_macro]
pub fn prelude_methods(input: TokenStream) -> TokenStream {
    let parse = |input: syn::parse::ParseStream<'_>| {
        let generics;
        syn::bracketed!(generics in input);
        let (generics, ty) = (generics.parse::<Tokens>()?, input.parse::<syn::Type>()?);
        input.parse::<Token![:]>()?;
        let names = Punctuated::<Ident, Token![,]>::parse_terminated(input)?;
        Ok(names
            .iter()
            .map(|name| device::prelude_method(&generics, &ty, name))
            .collect::<Tokens>())
    };
    parse.parse(input).unwrap_or_else(Error::into_compile_error).into()
}

/// The item is kept on error too, so that its users report nothing further.
fn beside(item: &Item, extra: syn::Result<Tokens>) -> TokenStream {
    let extra = extra.unwrap_or_else(Error::into_compile_error);
    let inline =
        matches!(item, Item::Fn(it) if it.attrs.iter().all(|it| !it.path().is_ident("inline")));
    let inline = inline.then(|| quote!(#[inline]));
    // These lints would suggest what lies outside the subset.
    quote! {
        #[allow(
            clippy::too_many_arguments, clippy::needless_range_loop, clippy::manual_memcpy,
            clippy::manual_range_contains, clippy::manual_swap
        )]
        #inline #item #extra
    }
    .into()
}
