//! `#[kernel]`: describes a function to the SDK under a type of the same name.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, Pat, PatType, Result, ReturnType, Signature, Type};

use crate::{device, translate};

const MAX_ARGUMENTS: usize = 12;

/// The arguments of a kernel.
struct Inputs<'a> {
    /// Whether the first argument is a `Thread`.
    takes_thread: bool,
    /// The arguments that a launch supplies, which are all but the `Thread`.
    arguments: Vec<&'a PatType>,
}

/// Returns the inputs of a kernel, or an error if no kernel can have this signature.
fn kernel_inputs(sig: &Signature) -> Result<Inputs<'_>> {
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
    if let Some(misplaced) = arguments.iter().find(|argument| is_thread(&argument.ty)) {
        return Err(Error::new_spanned(misplaced, "`Thread` must be the first argument"));
    }
    if arguments.is_empty() || arguments.len() > MAX_ARGUMENTS {
        let message = format!("a kernel takes 1 to {MAX_ARGUMENTS} arguments besides `Thread`");
        return Err(Error::new_spanned(&sig.ident, message));
    }
    Ok(Inputs { takes_thread, arguments })
}

pub(crate) fn expand(function: &ItemFn) -> Result<TokenStream> {
    let sig = &function.sig;
    let Inputs { takes_thread, arguments } = kernel_inputs(sig)?;
    let name = &sig.ident;
    let label = name.to_string();
    let labels = arguments.iter().map(|argument| argument_label(&argument.pat));
    let types: Vec<_> =
        arguments.iter().map(|argument| with_static_lifetime(&argument.ty)).collect();
    // If no kernel can take an argument, this makes rustc report the error at the argument's type.
    let accepted = types
        .iter()
        .map(|ty| quote_spanned!(ty.span()=> <#ty as ::scrutineer_sdk::kernel::Argument>::ACCESS));
    let device_function = device::function(function);
    let values: Vec<_> = (0..arguments.len()).map(|i| format_ident!("__argument{i}")).collect();
    let thread = takes_thread.then(|| quote!(__thread,));
    let definition = quote_spanned!(name.span()=> (::core::file!(), ::core::line!()));
    Ok(quote! {
        #device_function
        const _: &[u32] = &[#(#accepted),*];

        unsafe impl ::scrutineer_sdk::kernel::KernelFn for #name {
            type Signature = (#(#types,)*);
            const NAME: &'static str = #label;
            const ARGUMENTS: &'static [&'static str] = &[#(#labels),*];
            const DEFINITION: (&'static str, u32) = #definition;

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
    let mut arguments = Vec::new();
    for input in &sig.inputs {
        let FnArg::Typed(argument) = input else {
            return Err(Error::new_spanned(input, "a kernel cannot be a method"));
        };
        arguments.push(argument);
    }
    Ok(arguments)
}

fn is_thread(ty: &Type) -> bool {
    let Type::Path(ty) = ty else { return false };
    ty.path.segments.last().is_some_and(|last| last.ident == "Thread")
}

/// Returns the name by which the kit's messages refer to an argument.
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
