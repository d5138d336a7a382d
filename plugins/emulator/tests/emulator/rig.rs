//! Loads and runs small kernels.

use std::ffi::CStr;
use std::ptr;

use crate::cuda::*;

#[track_caller]
pub(crate) fn ok(status: u32) {
    assert_eq!(error_name(status), Some("CUDA_SUCCESS"));
}

/// The one result of a call that must succeed.
#[track_caller]
pub(crate) fn get<T: Default>(call: impl FnOnce(&mut T) -> u32) -> T {
    let mut result = T::default();
    ok(call(&mut result));
    result
}

pub(crate) fn address_of<T: ?Sized>(value: *const T) -> u64 {
    value.expose_provenance() as u64
}

/// Makes the device's primary context current, and gives it.
pub(crate) fn enter() -> Handle {
    if is_emulated() {
        (controls().admit_thread)(true);
    }
    ok(cuInit(0));
    let context = get(|context| cuDevicePrimaryCtxRetain(context, 0));
    ok(cuCtxSetCurrent(context));
    context
}

/// A stream that does not wait for the legacy one.
pub(crate) fn new_stream() -> Handle {
    enter();
    get(|stream| cuStreamCreate(stream, 1))
}

/// A module with the entry `test(data: u64, value: u32)`.
///
/// In `body`, `%thread` and `%block` are the indices in x, `%index` is the thread's in the grid, and
/// `%mine` is the address of that word of `data`. `%r`, `%rd` and `%p` are free registers.
pub(crate) fn module_text(declarations: &str, body: &str) -> String {
    let target = if body.contains("redux") { "sm_80" } else { "sm_75" };
    format!(
        ".version 8.0
        .target {target}
        .address_size 64
        {declarations}
        .visible .entry test(.param .u64 data, .param .u32 value)
        {{
        .reg .b32 %r<10>, %thread, %block, %lane, %index, %value;
        .reg .b64 %rd<10>, %data, %mine;
        .reg .pred %p<4>;
        ld.param.u64 %data, [data];
        cvta.to.global.u64 %data, %data;
        ld.param.u32 %value, [value];
        mov.u32 %thread, %tid.x;
        mov.u32 %block, %ctaid.x;
        mov.u32 %lane, %laneid;
        mov.u32 %index, %ntid.x;
        mad.lo.u32 %index, %index, %block, %thread;
        mad.wide.u32 %mine, %index, 4, %data;
        {body}
        ret;
        }}
        "
    )
}

/// Loads an image, or gives the status and the log.
pub(crate) fn load(image: &[u8]) -> Result<Handle, (u32, String)> {
    enter();
    let image = [image, b"\0"].concat();
    let mut log = [0_u8; 1024];
    let mut values = [address_of(&raw mut log), log.len() as u64];
    let mut module = 0;
    match cuModuleLoadDataEx(&mut module, image.as_ptr(), 2, [5, 6].as_ptr(), values.as_mut_ptr()) {
        0 => Ok(module),
        status => Err((status, CStr::from_bytes_until_nul(&log).unwrap().to_string_lossy().into())),
    }
}

/// The entry `test` of a loaded module.
pub(crate) struct Kernel {
    pub(crate) text: String,
    pub(crate) module: Handle,
    pub(crate) function: Handle,
}

impl Kernel {
    #[track_caller]
    pub(crate) fn new(declarations: &str, body: &str) -> Self {
        Self::from_text(module_text(declarations, body))
    }

    #[track_caller]
    pub(crate) fn from_text(text: String) -> Self {
        let module = load(text.as_bytes()).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
        let function = get(|function| cuModuleGetFunction(function, module, c"test".as_ptr()));
        Self { text, module, function }
    }

    /// Enqueues so many blocks of so many threads.
    pub(crate) fn launch(
        &self,
        [blocks, threads]: [u32; 2],
        data: u64,
        value: u32,
        stream: Handle,
    ) -> u32 {
        self.launch_shaped([blocks, 1, 1], [threads, 1, 1], 0, (data, value), stream)
    }

    pub(crate) fn launch_shaped(
        &self,
        grid: [u32; 3],
        block: [u32; 3],
        shared: u32,
        (data, value): (u64, u32),
        stream: Handle,
    ) -> u32 {
        let each = [address_of(&data), address_of(&value)];
        cuLaunchKernel(
            self.function,
            grid[0],
            grid[1],
            grid[2],
            block[0],
            block[1],
            block[2],
            shared,
            stream,
            each.as_ptr(),
            ptr::null(),
        )
    }

    /// Runs over `words`, and gives what they become, or else the status.
    pub(crate) fn try_run<T: Word>(
        &self,
        shape: [u32; 2],
        words: &[T],
        value: u32,
    ) -> Result<Vec<T>, u32> {
        let buffer = Buffer::of(words);
        let launched = self.launch(shape, buffer.address, value, buffer.stream);
        match (launched, cuStreamSynchronize(buffer.stream)) {
            (0, 0) => Ok(buffer.read()),
            (0, status) | (status, _) => Err(status),
        }
    }

    /// Runs over a zero for each thread, and gives what they become.
    #[track_caller]
    pub(crate) fn run(&self, shape: [u32; 2], value: u32) -> Vec<u32> {
        let words = vec![0; (shape[0] * shape[1]) as usize];
        self.try_run(shape, &words, value)
            .unwrap_or_else(|status| panic!("{} in\n{}", explain(status), self.text))
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        cuModuleUnload(self.module);
    }
}

/// An error's name, with the finding behind it if there is one.
pub(crate) fn explain(status: u32) -> String {
    let finding = is_emulated().then(crate::emulated::take_finding).flatten();
    format!("{:?}: {:?}", error_name(status), finding.map(|finding| finding.message))
}

pub(crate) trait Word: Copy + Default {}
impl Word for u32 {}
impl Word for u64 {}

/// Memory on the device, and a stream of its own.
pub(crate) struct Buffer {
    pub(crate) address: u64,
    pub(crate) stream: Handle,
    bytes: usize,
}

impl Buffer {
    pub(crate) fn of<T: Word>(words: &[T]) -> Self {
        let stream = new_stream();
        let bytes = size_of_val(words);
        let address = get(|address| cuMemAlloc_v2(address, bytes));
        ok(cuMemcpyHtoDAsync_v2(address, address_of(words), bytes, stream));
        ok(cuStreamSynchronize(stream));
        Self { address, stream, bytes }
    }

    pub(crate) fn zeros(words: usize) -> Self {
        Self::of(&vec![0_u32; words])
    }

    /// What it holds after the work of its own stream.
    #[track_caller]
    pub(crate) fn read<T: Word>(&self) -> Vec<T> {
        let mut words = vec![T::default(); self.bytes / size_of::<T>()];
        ok(cuMemcpyDtoHAsync_v2(
            address_of(words.as_mut_ptr()),
            self.address,
            self.bytes,
            self.stream,
        ));
        ok(cuStreamSynchronize(self.stream));
        words
    }

    #[track_caller]
    pub(crate) fn first(&self) -> u32 {
        self.read()[0]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        cuStreamDestroy_v2(self.stream);
        cuMemFree_v2(self.address);
    }
}
