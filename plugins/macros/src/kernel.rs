//! `#[kernel]`: describes a function to the SDK under a type of the same name.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, FnArg, ItemFn, Pat, PatType, Result, ReturnType, Safety, Signature, Type};

const MAX_ARGUMENTS: usize = 12;

pub(crate) fn expand(function: &ItemFn) -> Result<TokenStream> {
    let ItemFn { vis, sig, .. } = function;
    refuse_unsupported(sig)?;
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
    let types = arguments.iter().map(|argument| with_static_lifetime(&argument.ty));
    let values: Vec<_> = (0..arguments.len()).map(|i| format_ident!("__argument{i}")).collect();
    let thread = takes_thread.then(|| quote!(__thread,));
    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #vis struct #name {}

        impl ::scrutineer_sdk::kernel::KernelFn for #name {
            type Signature = (#(#types,)*);
            const NAME: &'static str = #label;
            const ARGUMENTS: &'static [&'static str] = &[#(#labels),*];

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

fn refuse_unsupported(sig: &Signature) -> Result<()> {
    if !sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&sig.generics, "a kernel cannot be generic"));
    }
    if sig.asyncness.is_some() || matches!(sig.safety, Safety::Unsafe(_)) {
        return Err(Error::new_spanned(sig, "a kernel cannot be `async` or `unsafe`"));
    }
    if let ReturnType::Type(..) = sig.output {
        let message = "a kernel returns nothing: write its result to a `&mut` argument";
        return Err(Error::new_spanned(&sig.output, message));
    }
    Ok(())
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
