//! The cold phase: what a plugin may ask for while it builds an instance.

use std::any::type_name;

use super::{Device, Handle, Stream};
use crate::data::{Buffer, Channel, ChannelInfo, Element};
use crate::declaration::ParamValue;
use crate::error::{Error, Result};
use crate::kernel::{CudaCode, EnvFn, Kernel, KernelFn, Registration, Signature, ThreadFn};
use crate::raw::ScrSite;

/// The source of an instance's buffers, parameters and kernels, all of which live as long as it.
#[derive(Debug)]
pub struct Builder {
    pub(crate) handle: Handle,
}

impl Builder {
    /// The number of envs in the batch.
    pub fn envs(&self) -> usize {
        self.handle.envs()
    }

    /// Each env's seed, read-only. Pass the buffer to kernels: its values change between calls.
    #[track_caller]
    pub fn seeds(&self) -> Result<Buffer<u64>> {
        self.handle.seeds().map(Buffer::new)
    }

    /// The value of a static parameter; for a choice, its index.
    #[track_caller]
    pub fn param<T: ParamValue>(&self, name: &str) -> Result<T> {
        let value = self.handle.param(name)?;
        T::from_param(value).ok_or_else(|| {
            Error::refuse(format!("`{name}` is {value}, which is no {}", type_name::<T>()))
        })
    }

    /// Each env's value of a dynamic parameter, read-only: `f32` for a float, `bool` for a flag,
    /// and `i32` for an integer or a choice.
    #[track_caller]
    pub fn dynamic<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        self.handle.dynamic::<T>(name).map(Buffer::new)
    }

    /// Each env's row of an input, read-only.
    #[track_caller]
    pub fn input<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        self.handle.input::<T>(name).map(Buffer::new)
    }

    /// For components: an input that the simulator binds and rewrites before each step, read-only.
    /// Components that give one name share the input.
    #[track_caller]
    pub fn bound_input<T: Element>(&self, channel: Channel<T>) -> Result<Buffer<T>> {
        self.handle.bound_input(ScrSite::caller(), &channel, None).map(Buffer::new)
    }

    /// For components: a [bound input](Self::bound_input) that holds `fallback` everywhere unless
    /// the simulator binds it.
    #[track_caller]
    pub fn bound_input_or<T: Element>(
        &self,
        channel: Channel<T>,
        fallback: T,
    ) -> Result<Buffer<T>> {
        self.handle.bound_input(ScrSite::caller(), &channel, Some(fallback)).map(Buffer::new)
    }

    /// For components: puts the source's field `port` in the result as `name`, without a copy.
    #[track_caller]
    pub fn alias(&self, name: &str, port: &str) -> Result<()> {
        self.handle.alias(name, port)
    }

    /// Read-only, what `port` leads to: for a stage the latest version of a channel, and for a
    /// component a field of its source.
    ///
    /// A port leads to the channel of its own name, unless the user or the slot wires it to
    /// another.
    #[track_caller]
    pub fn read<T: Element>(&self, port: &str) -> Result<Buffer<T>> {
        self.handle.read_channel::<T>(port).map(Buffer::new)
    }

    /// What is known of the channel that `port` leads to, if there is one to read.
    #[track_caller]
    pub fn channel(&self, port: &str) -> Result<Option<ChannelInfo>> {
        self.handle.describe(Some(port), 0)
    }

    /// Every channel that there is to read.
    #[track_caller]
    pub fn channels(&self) -> Result<Vec<ChannelInfo>> {
        let mut channels = Vec::new();
        while let Some(channel) = self.handle.describe(None, channels.len())? {
            channels.push(channel);
        }
        Ok(channels)
    }

    /// Claims a bit of the pipeline's fail mask under a name of its own, and gives it as a mask.
    #[track_caller]
    pub fn fail_bit(&self, name: &str) -> Result<u32> {
        self.handle.fail_bit(name)
    }

    /// Declares an output. Every generation must write all of it, whatever it held before.
    ///
    /// The channel's name is a port. A stage that has read the channel writes a new version of it.
    /// For a component it is a field of the result, which keeps its values between calls and so may
    /// hold state.
    #[track_caller]
    pub fn output<T: Element>(&self, channel: Channel<T>) -> Result<Buffer<T>> {
        self.handle.output(ScrSite::caller(), &channel).map(Buffer::new)
    }

    /// The gradient of a loss in a buffer of floats, for the [backward
    /// pass](crate::Instance::with_backward).
    ///
    /// The gradient in an output is read-only. The pass must write all of the gradient in a dynamic
    /// parameter, in a channel that a stage reads, or in a component's bound input.
    #[track_caller]
    pub fn gradient<T: Element>(&self, of: Buffer<T>) -> Result<Buffer<T>> {
        self.handle.gradient(of.raw.id).map(Buffer::new)
    }

    /// Working memory of `row_len` elements per env. It is not cleared, at first or between calls.
    #[track_caller]
    pub fn scratch<T: Element>(&self, name: &str, row_len: usize) -> Result<Buffer<T>> {
        self.handle.scratch::<T>(name, row_len).map(Buffer::new)
    }

    /// One read-only row that every env sees.
    #[track_caller]
    pub fn table<T: Element>(&self, name: &str, values: &[T]) -> Result<Buffer<T>> {
        self.handle.table(name, values).map(Buffer::new)
    }

    /// Registers the `#[kernel]` function `K`.
    #[track_caller]
    pub fn kernel<K: KernelFn>(&self) -> Result<Kernel<<K::Signature as Signature>::Args>> {
        self.device().kernel::<K>()
    }

    /// Registers plain Rust over one env's rows, to launch with one thread per env.
    ///
    /// It runs on the CPU only, and may use any crate, the heap, and what it captures. Write out
    /// the type of each argument, as for a `#[kernel]`.
    #[track_caller]
    pub fn per_env<S: Signature>(
        &self,
        name: &str,
        body: impl EnvFn<S>,
    ) -> Result<Kernel<S::Args>> {
        self.handle.kernel(Registration::per_env(name, body)?)
    }

    /// Registers hand-written CUDA code, with a `twin` that does the same on the CPU.
    ///
    /// The twin is plain Rust that takes a [`Thread`](crate::Thread), then the kernel's arguments.
    #[track_caller]
    pub fn cuda_with_twin<S: Signature>(
        &self,
        code: CudaCode<'_>,
        twin: impl ThreadFn<S>,
    ) -> Result<Kernel<S::Args>> {
        self.handle.kernel(Registration::cuda_with_twin(code, twin)?)
    }

    /// Registers hand-written CUDA code whose arguments are `S`, as in `(&u64, &mut [f32])`.
    ///
    /// With no twin, the plugin runs only on a GPU and on the kit's emulator.
    #[track_caller]
    pub fn cuda<S: Signature>(&self, code: CudaCode<'_>) -> Result<Kernel<S::Args>> {
        self.handle.kernel(Registration::cuda::<S>(code)?)
    }

    /// The device, for memory and streams that the plugin manages itself.
    pub fn device(&self) -> Device {
        Device { handle: self.handle }
    }

    /// A stream for cold work, such as filling a buffer once.
    pub fn stream(&self) -> Stream {
        Stream { handle: self.handle }
    }
}
