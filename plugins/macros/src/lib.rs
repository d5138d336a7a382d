//! The macros of the Scrutineer plugin SDK. Use them through `scrutineer_sdk`.

mod kernel;

use proc_macro::TokenStream;

/// Makes a function a kernel, which `Builder::kernel::<name>()` registers.
///
/// The function stays an ordinary function. It takes an optional `Thread`, then up to 12
/// arguments, each a scalar, `&T`, `&[T]`, `&mut T`, `&mut [T]` or `&Whole<T>`.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let function = syn::parse_macro_input!(item as syn::ItemFn);
    syn::parse_macro_input!(options as syn::parse::Nothing);
    // The function is kept on error too, so that its callers report nothing further.
    let extra = kernel::expand(&function).unwrap_or_else(syn::Error::into_compile_error);
    quote::quote!(#[allow(clippy::too_many_arguments, clippy::needless_range_loop)] #[inline] #function #extra).into()
}
