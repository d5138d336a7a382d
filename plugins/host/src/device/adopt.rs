//! Buffers in memory that other code owns.

use std::any::Any;

use scrutineer_sdk::ElementType;

use super::{Buffer, Call, Cpu, Cuda, Device, Dimensions, Reservation};
use crate::error::require;
use crate::{Error, Result};

/// The CPU aligns all buffers as it does the widest element.
const CPU_ALIGNMENT: u64 = 16;

impl Device {
    /// A buffer of `[rows, row_len]` elements at `address`, such as a NumPy array's or a PyTorch
    /// tensor's. The memory is neither cleared nor freed.
    ///
    /// # Safety
    /// `address` must lead to that much memory of this device, which no other buffer covers. While
    /// work that uses the buffer may run, the memory must last and nothing else may touch it.
    pub unsafe fn adopt(
        &self,
        label: &str,
        element: ElementType,
        shape: [usize; 2],
        address: u64,
    ) -> Result<Buffer> {
        self.announce(None, || Call::Alloc(label.to_owned()))?;
        require!(address != 0, "the address of `{label}` is null");
        let [rows, row_len] = shape;
        let reservation =
            Reservation::new(self, label, Dimensions { element, rows, row_len }, false)?;
        let backend: &dyn Any = &*self.shared.backend;
        let is_cpu = backend.is::<Cpu>();
        let alignment = if is_cpu { CPU_ALIGNMENT } else { element.scalar().size() as u64 };
        require!(
            address.is_multiple_of(alignment),
            "the address of `{label}` is not aligned to {alignment} bytes"
        );
        let memory = if is_cpu {
            // SAFETY: passed on from the caller, and the alignment has been checked.
            unsafe { Cpu::adopt(address, reservation.bytes) }
        } else if let Some(cuda) = backend.downcast_ref::<Cuda>() {
            cuda.adopt(address, reservation.bytes)?
        } else {
            let problem = "it adopts memory, which needs a real device";
            return Err(Error::Unsupported(problem.to_owned()));
        };
        Ok(Buffer::new(reservation, memory))
    }
}
