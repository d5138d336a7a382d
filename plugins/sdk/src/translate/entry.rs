//! The `__global__` function that gives each GPU thread its arguments.

use std::ffi::CString;
use std::fmt::Write;

use super::{Function, Source, Type};
use crate::Thread;
use crate::abi::SCR_VALUE;
use crate::kernel::{KernelFn, Signature};

/// The name of every translated kernel's entry.
pub const ENTRY: &str = "scr_kernel";

/// The whole CUDA source of `K`, given the type of each of its arguments.
pub fn program<K: KernelFn + Function>(
    takes_thread: bool,
    types: &[fn(&mut Source) -> String],
) -> CString {
    let mut source = Source::default();
    let function = K::emit(&mut source);
    let mut call = format!("{function}(caller");
    if takes_thread {
        let _ =
            write!(call, ", {}{{place.index, place.count, place.env}}", Thread::name(&mut source));
    }
    let (mut parameters, mut bindings) = (String::new(), String::new());
    for (slot, (name, &(_, access))) in types.iter().zip(K::Signature::SLOTS).enumerate() {
        let ty = name(&mut source);
        if access == SCR_VALUE {
            let _ = write!(parameters, "{ty} a{slot}, ");
            let _ = write!(call, ", a{slot}");
        } else {
            let _ = write!(parameters, "void* a{slot}, ");
            let _ = writeln!(
                bindings,
                "rs::Bound<{ty}> b{slot}(a{slot}, launch.extents[{slot}], {access}, place);"
            );
            let _ = write!(call, ", b{slot}.get()");
        }
    }
    let text = format!(
        "{}\nextern \"C\" __global__ void {ENTRY}({parameters}rs::Launch<{}> launch) {{\n\
         rs::Place place;\nif (!place.find(launch.envs, launch.threads_per_env)) return;\n\
         rs::At caller{{launch.fault, launch.id, \"\", 0}};\n{bindings}{call});\n}}\n",
        source.into_text(),
        types.len()
    );
    CString::new(text).expect("the macro escapes every NUL")
}
