//! Buffers in memory that other code owns.

use std::any::Any;

use scrutineer_sdk::ElementType;

use super::buffer::Reservation;
use super::{Buffer, Call, Cpu, Cuda, Device};
use crate::error::require;
use crate::{Error, Result};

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
        let reservation = Reservation::new(self, label, element, shape, false)?;
        let (backend, bytes): (&dyn Any, _) = (&*self.shared.backend, reservation.bytes());
        let alignment = if backend.is::<Cpu>() { 16 } else { element.scalar().size() as u64 };
        require!(
            address.is_multiple_of(alignment),
            "the address of `{label}` is not aligned to {alignment} bytes"
        );
        let memory = match backend.downcast_ref::<Cuda>() {
            Some(cuda) => cuda.adopt(address, bytes),
            // SAFETY: passed on from the caller, and the alignment has been checked.
            None if backend.is::<Cpu>() => unsafe { Cpu::adopt(address, bytes) },
            None => {
                return Err(Error::Unsupported(
                    "it adopts memory, which needs a real device".to_owned(),
                ));
            }
        };
        reservation.into_buffer(Some(memory))
    }
}
