//! Kernels, their arguments and their launch shapes.
//!
//! A kernel's argument types say what each thread may touch:
//!
//! | Argument | Is | Launch it with |
//! |---|---|---|
//! | `T` | a value, fixed when the launch is enqueued | a `T` |
//! | `&T` | this env's only element | a `Buffer<T>` |
//! | `&[T]` | this env's row | a `Buffer<T>` |
//! | `&mut T` | this thread's element of the row | a `Buffer<T>` |
//! | `&mut [T]` | this thread's equal share of the row | a `Buffer<T>` |
//! | [`&Whole<T>`](Whole) | the buffer of all envs | a `Buffer<T>` |
//!
//! The traits here make that work. Plugins do not implement them.

mod argument;
mod cuda_code;
mod program;
mod registration;
mod rows;
mod signature;
mod whole;

use std::ffi::CStr;
use std::fmt;
use std::marker::PhantomData;

use scrutineer_macros::device;

pub use argument::{Arg, Argument};
pub use cuda_code::CudaCode;
#[doc(hidden)]
pub use program::program;
pub use registration::Registration;
pub(crate) use rows::Rows;
pub use signature::{Args, EnvFn, Signature, ThreadFn};
pub use whole::{Atomic, Whole};

/// A registered kernel, launched with the tuple `A` of buffers and values.
pub struct Kernel<A> {
    pub(crate) id: u64,
    args: PhantomData<fn(A)>,
}

impl<A> Kernel<A> {
    pub(crate) fn new(id: u64) -> Self {
        Self { id, args: PhantomData }
    }
}

impl<A> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Kernel<A> {}

impl<A> fmt::Debug for Kernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.id).finish()
    }
}

/// A function marked `#[kernel]`.
///
/// # Safety
/// The GPU runs `cuda_source` unchecked, so that code must touch only what `Signature` grants to
/// each thread. The macro sees to that, even in a crate that forbids unsafe code:
///
/// ```
/// #![forbid(unsafe_code)]
/// #[scrutineer_sdk::kernel]
/// fn clear(value: &mut u32) {
///     *value = 0;
/// }
/// # fn main() {}
/// ```
///
/// Safe code cannot give a source of its own:
///
/// ```compile_fail,E0200
/// # use scrutineer_sdk::{Thread, kernel::{KernelFn, Signature}};
/// struct Forged;
///
/// impl KernelFn for Forged {
///     type Signature = (&'static mut u32,);
///     const NAME: &'static str = "forged";
///     const ARGUMENTS: &'static [&'static str] = &["value"];
///
///     fn cuda_source() -> &'static std::ffi::CStr {
///         c"any code at all"
///     }
///
///     fn call(_: Thread, _: <Self::Signature as Signature>::Items<'_>) {}
/// }
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a kernel: mark the function `#[kernel]`")]
pub unsafe trait KernelFn: 'static {
    /// The types of the kernel's arguments.
    type Signature: Signature;
    /// The kernel's name.
    const NAME: &'static str;
    /// The names of the kernel's arguments.
    const ARGUMENTS: &'static [&'static str];
    /// The file and the line of the kernel, or no text and 0.
    const DEFINITION: (&'static str, u32) = ("", 0);

    /// The kernel's translation to CUDA C++.
    fn cuda_source() -> &'static CStr;

    /// Runs one thread.
    fn call(thread: Thread, items: <Self::Signature as Signature>::Items<'_>);
}

/// Which thread of a launch is running. A `#[kernel]` may take it as its first argument.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    /// The thread's index within its env.
    pub index: usize,
    /// The threads of each env.
    pub count: usize,
    /// The env's place in the batch. Use it to index a [`Whole`]; no result may depend on it.
    pub env: usize,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads {
    pub(crate) count: usize,
    pub(crate) per_batch: bool,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: usize,
}

impl Threads {
    /// `count` threads for each env.
    pub const fn per_env(count: usize) -> Self {
        Self { count, per_batch: false, grid: [0; 3], block: [0; 3], shared_bytes: 0 }
    }

    /// `count` threads in all, which see the batch as one env and its buffers as [`Whole`]s.
    pub const fn per_batch(count: usize) -> Self {
        Self { per_batch: true, ..Self::per_env(count) }
    }

    /// Sets the threads in a block, which the host otherwise chooses.
    pub const fn block(self, block: [u32; 3]) -> Self {
        Self { block, ..self }
    }

    /// Sets the blocks in the grid. Threads that it has no room for do not run.
    pub const fn grid(self, grid: [u32; 3]) -> Self {
        Self { grid, ..self }
    }

    /// Gives each block of hand-written CUDA this many bytes for its `extern __shared__` array.
    pub const fn shared_bytes(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }
}
