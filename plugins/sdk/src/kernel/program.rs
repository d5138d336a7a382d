//! The CUDA source of a `#[kernel]`, with the entry that gives each GPU thread its arguments.

use std::ffi::CString;

use super::{KernelFn, Signature, Thread};
use crate::raw::SCR_VALUE;
use crate::translate::{Function, Source, Type};

/// The name of every translated kernel's entry.
pub(super) const ENTRY: &str = "scr_kernel";

/// The whole CUDA source of `K`. Each of `type_names` gives the C++ type of one argument.
#[doc(hidden)]
pub fn program<K: KernelFn + Function>(
    takes_thread: bool,
    type_names: &[fn(&mut Source) -> String],
) -> CString {
    let mut source = Source::default();
    let function = K::emit(&mut source);

    let mut arguments = vec!["caller".to_owned()];
    if takes_thread {
        let thread_type = Thread::name(&mut source);
        arguments.push(format!("{thread_type}{{place.index, place.count, place.env}}"));
    }
    let mut parameters = Vec::new();
    let mut bindings = String::new();
    for (slot, type_name) in type_names.iter().enumerate() {
        let ty = type_name(&mut source);
        let (_, access) = K::Signature::SLOTS[slot];
        if access == SCR_VALUE {
            parameters.push(format!("{ty} a{slot}"));
            arguments.push(format!("a{slot}"));
        } else {
            parameters.push(format!("void* a{slot}"));
            bindings += &format!(
                "rs::Bound<{ty}> b{slot}(a{slot}, launch.extents[{slot}], {access}, place);\n"
            );
            arguments.push(format!("b{slot}.get()"));
        }
    }
    parameters.push(format!("rs::Launch<{}> launch", type_names.len()));

    let items = source.into_text();
    let parameters = parameters.join(", ");
    let arguments = arguments.join(", ");
    let text = format!(
        "{items}\n\
         extern \"C\" __global__ void {ENTRY}({parameters}) {{\n\
         rs::Place place;\n\
         if (!place.find(launch.envs, launch.threads_per_env)) return;\n\
         rs::At caller{{launch.fault, launch.id, \"\", 0}};\n\
         {bindings}{function}({arguments});\n\
         }}\n"
    );
    CString::new(text).expect("the macro escapes every NUL")
}
