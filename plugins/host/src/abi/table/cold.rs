//! The host functions that allocate, wait or record, which hot code must not call.

use std::ffi::{c_char, c_void};

use scrutineer_sdk::abi::{ScrBody, ScrBuffer, ScrKernel, ScrStatus, ScrType};

use super::serve::host_functions;
use crate::abi::buffers::{self, Owner};
use crate::abi::kernel::register_kernel;
use crate::abi::read;
use crate::device::Purpose;
use crate::error::require;
use crate::{Buffer, Result};

host_functions! {
    fn kernel(caller, raw: *const ScrKernel) -> u64 {
        let kernel = register_kernel(&caller.device, raw, Some(caller.instance.unit()))?;
        Ok(caller.instance.keep_kernel(kernel))
    }

    fn alloc(
        caller,
        name: *const c_char,
        element: ScrType,
        rows: usize,
        row_len: usize,
    ) -> ScrBuffer {
        let name = read::name(name, "buffer")?;
        let element = read::element(element)?;
        let buffer =
            caller.device.alloc_unwritten(&name, element, rows, row_len, Purpose::Scratch)?;
        Ok(caller.instance.lend(buffer, Owner::Plugin))
    }

    fn free(caller, buffer: u64) -> ScrStatus {
        buffers::free(&caller.device, buffer)
    }

    fn stream(caller) -> u64 {
        Ok(caller.instance.keep_stream(caller.device.stream()?))
    }

    fn synchronize(caller, whole_device: bool) -> ScrStatus {
        if whole_device { caller.device.synchronize() } else { caller.stream()?.synchronize() }
    }

    fn upload(caller, buffer: u64, data: *const c_void, bytes: usize) -> ScrStatus {
        let stream = caller.stream()?;
        let buffer = buffer_of_size(buffer, bytes)?;
        stream.upload_bytes(&buffer, read::bytes(data, bytes)?)
    }

    fn read(caller, buffer: u64, data: *mut c_void, bytes: usize) -> ScrStatus {
        let stream = caller.stream()?;
        let buffer = buffer_of_size(buffer, bytes)?;
        read::write_back(data, &stream.read_bytes(&buffer)?)
    }

    fn capture(caller, body: ScrBody, data: *mut c_void) -> u64 {
        let graph = caller.stream()?.capture(|| caller.call_back(body, data))?;
        Ok(caller.instance.keep_graph(graph))
    }

    fn launch_graph(caller, graph: u64) -> ScrStatus {
        caller.stream()?.launch_graph(&caller.instance.graph(graph)?)
    }
}

fn buffer_of_size(id: u64, bytes: usize) -> Result<Buffer> {
    let buffer = buffers::find(id)?;
    require!(bytes == buffer.byte_len(), "{bytes} bytes do not fit {buffer:?}");
    Ok(buffer)
}
