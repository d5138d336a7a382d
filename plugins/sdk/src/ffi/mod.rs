//! What any code on the Rust side of the ABI needs: C strings, and a gate that stops panics.

mod arena;
mod c_text;
mod gate;

pub(crate) use arena::Arena;
pub(crate) use c_text::{CText, c_string};
pub use gate::panic_message;
pub(crate) use gate::{catch, guard, guard_kernel, has_fail_with};
