//! Fills and copies, and the host's own kernels for those that the driver cannot make.

use std::ffi::c_void;
use std::sync::Arc;

use super::driver::call;
use super::emulation::Settings;
use super::functions::Function;
use super::gpu::Gpu;
use super::kernels::{Grid, Target, parameter};
use crate::Result;
use crate::device::{Buffer, CudaSource, Language, Transfer, Value};

/// The threads in a block of a fill or a copy.
const BLOCK: u32 = 256;
/// Older drivers cannot load code while a capture is open.
const LOADS_DURING_CAPTURES: i32 = 12_030;

#[derive(Clone, Copy)]
pub(super) enum OwnKernel {
    Fill,
    CopyRows,
    SetCondition,
    Nothing,
}

impl OwnKernel {
    fn load(self, gpu: &'static Gpu) -> Result<Arc<Function>> {
        static ROWS: &str = include_str!("kernels.cu");
        static CONDITIONAL: &str = include_str!("conditional.cu");
        let (text, entry) = match self {
            Self::Fill => (ROWS, "fill"),
            Self::CopyRows => (ROWS, "copy_rows"),
            Self::SetCondition => (CONDITIONAL, "set_condition"),
            Self::Nothing => (CONDITIONAL, "nothing"),
        };
        gpu.function("scrutineer", &CudaSource::new(Language::C, text.into(), entry.into()))
    }

    /// Loads the kernels that a capture may need, if the driver could not load them then. Otherwise
    /// each is loaded when it is first needed.
    pub(super) fn prepare_for_captures(gpu: &'static Gpu) -> Result<()> {
        if gpu.driver.version < LOADS_DURING_CAPTURES {
            Self::Fill.load(gpu)?;
            Self::CopyRows.load(gpu)?;
        }
        Ok(())
    }
}

/// The `N` bytes that `element` repeats, if it does and `address` is aligned to them.
fn repeated<const N: usize>(element: &[u8], address: u64) -> Option<[u8; N]> {
    let (words, []) = element.as_chunks::<N>() else { return None };
    let first = words.first()?;
    let fits = address.is_multiple_of(N as u64) && words.iter().all(|word| word == first);
    fits.then_some(*first)
}

impl Target<'_> {
    /// # Safety
    /// `parameters` must point to what the kernel takes, and that must be safe for it to run on.
    pub(super) unsafe fn launch_own(
        &self,
        kernel: OwnKernel,
        blocks: u32,
        threads: u32,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let function = kernel.load(self.gpu)?;
        let grid = Grid { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 };
        // They copy whatever they are given, so the emulator has nothing to look for in them.
        // SAFETY: passed on from the caller.
        unsafe { self.launch(&function, grid, &Settings::PLAIN, parameters) }
    }

    pub(super) fn copy(&self, copy: &Transfer) -> Result<()> {
        let to = self.gpu.address(copy.to())?;
        let from = self.gpu.address(copy.from())?;
        let Some(mask) = copy.mask() else {
            let bytes = copy.to().byte_len();
            // SAFETY: a transfer's buffers have one size, and do not overlap.
            return unsafe {
                call!(self.gpu.driver, cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream))
            };
        };
        let mask = self.gpu.address(mask)?;
        let row_bytes = copy.to().row_bytes() as u64;
        let period = copy.from().byte_len() as u64;
        let rest = [parameter(&from), parameter(&mask), parameter(&row_bytes), parameter(&period)];
        self.launch_over(OwnKernel::CopyRows, copy.to(), &[from, row_bytes], &rest)
    }

    pub(super) fn fill(&self, buffer: &Buffer, value: &Value) -> Result<()> {
        let Self { gpu: Gpu { driver, .. }, stream, .. } = *self;
        let element = value.bytes();
        let to = self.gpu.address(buffer)?;
        let bytes = buffer.byte_len();
        if let Some([byte]) = repeated(element, to) {
            // SAFETY: it covers just the buffer.
            return unsafe { call!(driver, cuMemsetD8Async(to, byte, bytes, stream)) };
        }
        if let Some(half) = repeated(element, to).map(u16::from_ne_bytes) {
            // SAFETY: it covers just the buffer, which is aligned.
            return unsafe { call!(driver, cuMemsetD16Async(to, half, bytes / 2, stream)) };
        }
        if let Some(word) = repeated(element, to).map(u32::from_ne_bytes) {
            // SAFETY: it covers just the buffer, which is aligned.
            return unsafe { call!(driver, cuMemsetD32Async(to, word, bytes / 4, stream)) };
        }
        let mut pattern = [0_u8; 32];
        pattern[..element.len()].copy_from_slice(element);
        let period = element.len() as u64;
        self.launch_over(OwnKernel::Fill, buffer, &[], &[parameter(&pattern), parameter(&period)])
    }

    /// Launches a fill or a copy with a thread for each word of `buffer`. A word has 4 bytes if the
    /// buffer and all `offsets` are aligned to that, and otherwise 1.
    fn launch_over(
        &self,
        kernel: OwnKernel,
        buffer: &Buffer,
        offsets: &[u64],
        rest: &[*mut c_void],
    ) -> Result<()> {
        let to = self.gpu.address(buffer)?;
        let bytes = buffer.byte_len() as u64;
        let is_aligned = [to, bytes].iter().chain(offsets).all(|offset| offset.is_multiple_of(4));
        let width: u64 = if is_aligned { 4 } else { 1 };
        let words = bytes / width;
        let blocks = words.div_ceil(BLOCK.into()) as u32;
        let mut parameters = vec![parameter(&to), parameter(&words), parameter(&width)];
        parameters.extend(rest);
        // SAFETY: both kernels take these three and then `rest`, and stay within `words`.
        unsafe { self.launch_own(kernel, blocks, BLOCK, &mut parameters) }
    }
}
