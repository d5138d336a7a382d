//! Runs PTX, a warp at a time.
//!
//! A [`Module`] is parsed when it is loaded. Each entry is then decoded into a [`Kernel`], whose
//! operations work on all 32 lanes of a warp at once.

mod decode;
mod math;
#[allow(unsafe_code)]
mod memory;
mod module;
mod parse;
mod program;
mod registers;
mod run;
mod shadow;
mod types;
#[allow(unsafe_code)]
mod vectors;

pub use memory::Memory;
pub use module::Module;
pub use parse::ParseError;
pub use program::Kernel;
pub use run::Launch;
