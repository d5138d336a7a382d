//! The macros of the Scrutineer plugin SDK. Use them through `scrutineer_sdk`.

mod device;
mod kernel;
mod translate;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::parse::{Nothing, ParseStream, Parser};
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
    let generated = kernel::expand(&function);
    item_with_generated(&Item::Fn(function), generated)
}

/// Lets kernels use a function, a `Copy` struct with named fields, or the functions of an `impl`.
///
/// Bodies must keep to the same subset of Rust as a `#[kernel]`.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as Nothing);
    let item = parse_macro_input!(item as Item);
    item_with_generated(&item, device::expand(&item))
}

/// Declares that the CUDA prelude has the listed methods, as in `[T] [T]: len, swap`. The first
/// brackets hold the generic parameters, and the type follows. Only the SDK calls this.
#[doc(hidden)]
#[proc_macro]
pub fn prelude_methods(input: TokenStream) -> TokenStream {
    expand_prelude_methods.parse(input).unwrap_or_else(Error::into_compile_error).into()
}

fn expand_prelude_methods(input: ParseStream<'_>) -> syn::Result<Tokens> {
    let in_brackets;
    syn::bracketed!(in_brackets in input);
    let generics: Tokens = in_brackets.parse()?;
    let ty: syn::Type = input.parse()?;
    input.parse::<Token![:]>()?;
    let names = Punctuated::<Ident, Token![,]>::parse_terminated(input)?;
    Ok(names.iter().map(|name| device::prelude_method(&generics, &ty, name)).collect())
}

fn is_function_without_inline(item: &Item) -> bool {
    let Item::Fn(function) = item else { return false };
    !function.attrs.iter().any(|attribute| attribute.path().is_ident("inline"))
}

/// Returns the user's item, followed by the code or the error that was generated for it. The item
/// is kept after an error too, so that the code that uses it reports no further errors.
fn item_with_generated(item: &Item, generated: syn::Result<Tokens>) -> TokenStream {
    let extra = generated.unwrap_or_else(Error::into_compile_error);
    let inline = is_function_without_inline(item).then(|| quote!(#[inline]));
    // These lints would suggest code that a kernel cannot use.
    quote! {
        #[allow(
            clippy::too_many_arguments, clippy::needless_range_loop, clippy::manual_memcpy,
            clippy::manual_range_contains, clippy::manual_swap
        )]
        #inline #item #extra
    }
    .into()
}
