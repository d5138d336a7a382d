//! `#[kernel]`: describes a function to the SDK under a type of the same name.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, Pat, PatType, Result, ReturnType, Signature, Type};

use crate::{device, translate};

const MAX_ARGUMENTS: usize = 12;

pub(crate) fn expand(function: &ItemFn) -> Result<TokenStream> {
    let sig = &function.sig;
    translate::refuse_unsupported(sig)?;
    if let ReturnType::Type(..) = sig.output {
        let message = "a kernel returns nothing: write its result to a `&mut` argument";
        return Err(Error::new_spanned(&sig.output, message));
    }
    let mut arguments = typed_arguments(sig)?;
    let takes_thread = arguments.first().is_some_and(|first| is_thread(&first.ty));
    if takes_thread {
        arguments.remove(0);
    }
    if let Some(late) = arguments.iter().find(|argument| is_thread(&argument.ty)) {
        return Err(Error::new_spanned(late, "`Thread` must be the first argument"));
    }
    if arguments.is_empty() || arguments.len() > MAX_ARGUMENTS {
        let message = format!("a kernel takes 1 to {MAX_ARGUMENTS} arguments besides `Thread`");
        return Err(Error::new_spanned(&sig.ident, message));
    }

    let name = &sig.ident;
    let label = name.to_string();
    let labels = arguments.iter().map(|argument| argument_label(&argument.pat));
    let types: Vec<_> =
        arguments.iter().map(|argument| with_static_lifetime(&argument.ty)).collect();
    // Puts the error for an argument that no kernel can take at its type.
    let accepted = types
        .iter()
        .map(|ty| quote_spanned!(ty.span()=> <#ty as ::scrutineer_sdk::kernel::Argument>::ACCESS));
    let device_function = device::function(function, translate::function(sig, &function.block));
    let values: Vec<_> = (0..arguments.len()).map(|i| format_ident!("__argument{i}")).collect();
    let thread = takes_thread.then(|| quote!(__thread,));
    Ok(quote! {
        #device_function
        const _: &[u32] = &[#(#accepted),*];

        unsafe impl ::scrutineer_sdk::kernel::KernelFn for #name {
            type Signature = (#(#types,)*);
            const NAME: &'static str = #label;
            const ARGUMENTS: &'static [&'static str] = &[#(#labels),*];

            fn cuda_source() -> &'static ::std::ffi::CStr {
                use ::scrutineer_sdk::{kernel::program, translate::Type};
                static SOURCE: ::std::sync::OnceLock<::std::ffi::CString> = ::std::sync::OnceLock::new();
                SOURCE.get_or_init(|| program::<Self>(#takes_thread, &[#(<#types as Type>::name),*]))
            }

            #[inline(always)]
            fn call(
                __thread: ::scrutineer_sdk::Thread,
                (#(#values,)*): <Self::Signature as ::scrutineer_sdk::kernel::Signature>::Items<'_>,
            ) {
                #name(#thread #(#values),*)
            }
        }
    })
}

fn typed_arguments(sig: &Signature) -> Result<Vec<&PatType>> {
    (sig.inputs.iter())
        .map(|input| match input {
            FnArg::Typed(argument) => Ok(argument),
            FnArg::Receiver(_) => Err(Error::new_spanned(input, "a kernel cannot be a method")),
        })
        .collect()
}

fn is_thread(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Thread"))
}

fn argument_label(pattern: &Pat) -> String {
    match pattern {
        Pat::Ident(binding) => binding.ident.to_string(),
        Pat::Reference(reference) => argument_label(&reference.pat),
        _ => "_".to_owned(),
    }
}

fn with_static_lifetime(ty: &Type) -> Type {
    let mut ty = ty.clone();
    if let Type::Reference(reference) = &mut ty {
        reference.lifetime = Some(syn::parse_quote!('static));
    }
    ty
}
