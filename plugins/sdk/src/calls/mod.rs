//! What a plugin can ask of its host: safe wrappers around the host's function table.

#[allow(unsafe_code)]
mod build_calls;
mod builder;
mod device;
#[allow(unsafe_code)]
mod handle;
#[allow(unsafe_code)]
mod inputs;
mod stream;
#[allow(unsafe_code)]
mod stream_calls;

pub use builder::Builder;
pub use device::{Device, Owned};
pub(crate) use handle::Handle;
pub use inputs::InputRows;
pub use stream::{Context, Graph, Loop, Stream};
