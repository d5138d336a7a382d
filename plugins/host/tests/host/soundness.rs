//! Safe code cannot give a kernel a `bool` that is neither 0 nor 1.

use scrutineer_host::device::{Backend, Cpu, Cuda, Handle, Queue, Settings, emulation};
use scrutineer_host::{Device, DeviceKind, Result};

use crate::support::assert_refused;

fn assert_queue_checks_uploads(backend: Box<dyn Backend>) {
    let queue = backend.queue(false).unwrap();
    let device = Device::new(backend, Settings::default());
    let flags = device.alloc_of::<bool>("flags", 2, 1).unwrap();

    queue.upload(&flags, &[0, 1]).unwrap();
    assert_refused(queue.upload(&flags, &[1, 2]), "a `bool` must be 0 or 1");
    assert_refused(queue.upload(&flags, &[1]), "1 bytes do not fit `flags`");

    let mut bytes = [9; 2];
    queue.read(&flags, &mut bytes).unwrap();
    assert_eq!(bytes, [0, 1]);
}

#[test]
fn a_queue_refuses_an_illegal_upload() {
    assert_queue_checks_uploads(Box::new(Cpu::fast()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_queue_refuses_an_illegal_upload_when_emulated() {
    assert_queue_checks_uploads(emulation::backend(Default::default()).unwrap());
}

#[test]
#[ignore = "needs a GPU"]
fn a_queue_refuses_an_illegal_upload_on_real_hardware() {
    assert_queue_checks_uploads(Box::new(Cuda::new(0).unwrap()));
}

#[test]
fn memory_from_a_users_allocator_is_zeroed() {
    let cpu = Cpu::fast().allocating(|bytes| {
        let dirty = vec![u128::MAX; bytes.div_ceil(size_of::<u128>())];
        Some(Box::new(dirty.into_boxed_slice()))
    });
    let device = Device::new(Box::new(cpu), Settings::default());
    let flags = device.alloc_of::<bool>("flags", 20, 1).unwrap();
    assert_eq!(device.stream().unwrap().read_bytes(&flags).unwrap(), [0; 20]);
}

/// A backend that gives out one allocation every time.
struct Reusing<B> {
    backend: B,
    memory: Option<Handle>,
}

impl<B: Backend> Backend for Reusing<B> {
    fn kind(&self) -> DeviceKind {
        self.backend.kind()
    }

    fn alloc(&self, _bytes: usize) -> Result<Option<Handle>> {
        Ok(self.memory.clone())
    }

    fn queue(&self, blocking: bool) -> Result<Box<dyn Queue>> {
        self.backend.queue(blocking)
    }
}

fn assert_memory_serves_one_buffer(backend: impl Backend) {
    let memory = backend.alloc(1).unwrap();
    let device = Device::new(Box::new(Reusing { backend, memory }), Settings::default());
    let stream = device.stream().unwrap();
    let byte = device.alloc_of::<u8>("byte", 1, 1).unwrap();
    let flag = device.alloc_of::<bool>("flag", 1, 1).unwrap();

    stream.upload(&byte, &[2_u8]).unwrap();
    assert_refused(stream.read_bytes(&flag), "`flag` is on another device");
}

#[test]
fn memory_that_a_backend_gives_out_twice_is_refused() {
    assert_memory_serves_one_buffer(Cpu::fast());
}

#[test]
#[ignore = "needs a GPU"]
fn memory_that_a_backend_gives_out_twice_is_refused_on_real_hardware() {
    assert_memory_serves_one_buffer(Cuda::new(0).unwrap());
}
