//! The CUDA backend on the emulator, which runs PTX on the CPU. It is for the kit's checks, and
//! never passes for a GPU.

use std::sync::OnceLock;

use libloading::Library;
use scrutineer_emulator::control::Controls;
pub use scrutineer_emulator::control::{
    Fault, Finding, Name, Order, Settings, Suspect, Text, Unset,
};

use super::code::Toolchain;
use super::driver::{self, Driver};
use super::gpu::Gpu;
use super::{Backend, Cuda};
use crate::scope::Progress;
use crate::{Error, Result};

const NEEDS_LINUX: &str = "the emulator runs only on Linux";

static EMULATOR: OnceLock<Result<Driver>> = OnceLock::new();

/// The CUDA backend on the emulator, whose kernels run with these `settings`.
pub fn backend(settings: Settings) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Cuda::on(Gpu::emulated(emulator()?)?, settings)?))
}

/// Why CUDA C++ cannot run on the emulator here, if it cannot. This loads nothing.
pub fn absence() -> Option<String> {
    if !cfg!(target_os = "linux") {
        return Some(NEEDS_LINUX.to_owned());
    }
    Toolchain::for_emulator().compiler().err().map(|error| error.to_string())
}

/// Runs `body`, during which code on this thread that calls the CUDA driver sees the emulator.
pub fn admitting<T>(body: impl FnOnce() -> T) -> Result<T> {
    Ok(emulator()?.admitting(body))
}

/// Lets all code in this process that calls the CUDA driver see the emulator, for good.
pub fn admit_process() -> Result<()> {
    (controls(emulator()?).admit_process)();
    Ok(())
}

/// Whether code that calls the CUDA driver reaches the emulator, and not another libcuda.
pub fn serves_foreign_code() -> bool {
    static SERVES: OnceLock<bool> = OnceLock::new();
    // cudarc tries `libcuda.so` first. It is closed again here, since it may be the toolkit's stub.
    *SERVES.get_or_init(|| {
        driver::installed_library().is_none()
            && driver::open_unless_emulator("libcuda.so").is_none()
    })
}

/// Gives `__device__` variables their first values again. It does not load the emulator.
pub fn reset_variables() {
    if let Some(Ok(emulator)) = EMULATOR.get() {
        emulator.admitting(|| (controls(emulator).reset_variables)());
    }
}

fn controls(emulator: &Driver) -> &Controls {
    emulator.controls.expect("the emulator exports its controls")
}

fn emulator() -> Result<&'static Driver> {
    EMULATOR.get_or_init(start).as_ref().map_err(Clone::clone)
}

fn start() -> Result<Driver> {
    extern "C" fn note_progress() {
        Progress::note();
    }

    // This looks for NVIDIA's driver, which cannot be found by its name once the emulator is loaded.
    serves_foreign_code();
    let library =
        load().map_err(|cause| Error::Absent(format!("the emulator cannot be loaded: {cause}")))?;
    // SAFETY: the emulator is a CUDA driver.
    let emulator = unsafe { Driver::start(Box::leak(Box::new(library))) }?;
    (controls(&emulator).on_progress)(note_progress);
    Ok(emulator)
}

/// Loads the library from a file in memory, so that no folder has to allow running code.
#[cfg(target_os = "linux")]
fn load() -> Result<Library, Box<dyn std::error::Error>> {
    use std::io::Write;
    use std::os::fd::IntoRawFd;

    use rustix::fs::{MemfdFlags, memfd_create};

    let mut file = std::fs::File::from(memfd_create("scrutineer-emulator", MemfdFlags::CLOEXEC)?);
    file.write_all(scrutineer_emulator::LIBRARY)?;
    // The file stays open. The loader knows a library by its path, so no other may get this one.
    let path = format!("/proc/self/fd/{}", file.into_raw_fd());
    // SAFETY: the library was built with this crate.
    Ok(unsafe { Library::new(path) }?)
}

#[cfg(not(target_os = "linux"))]
fn load() -> Result<Library, Box<dyn std::error::Error>> {
    Err(NEEDS_LINUX.into())
}
