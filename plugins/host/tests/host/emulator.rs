//! What the host makes of the emulator and its findings.

use std::fs;

use scrutineer_host::device::emulation::{self, Fault};
use scrutineer_host::device::{Cuda, Settings};
use scrutineer_host::{Device, DeviceKind, Error, Site};

use crate::hand_written::*;
use crate::support::*;

/// The last thread of the last env writes just past the end, on line 3.
const OVERRUN: &str = "__global__ void shift(const void* seeds, float gain, unsigned* out) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  out[thread + 1] = thread;
}";

#[track_caller]
fn fault_of(error: &Error) -> Fault {
    match error.root() {
        Error::Emulated { finding, .. } => finding.fault,
        other => panic!("{other}"),
    }
}

#[test]
fn it_never_passes_for_a_gpu() {
    let device = emulator();
    assert_eq!(device.kind(), DeviceKind::Emulated);
    // A machine may have a real GPU, but then its driver is installed.
    let has_gpu = emulation::admitting(|| Device::cuda(0).is_ok()).unwrap();
    assert!(!has_gpu || !emulation::serves_foreign_code());
    assert_eq!(Cuda::absence(0).is_none(), has_gpu);
}

#[test]
#[ignore = "needs NVRTC"]
fn an_emulated_overrun_into_a_fence_names_its_kernel_buffer_env_and_line() {
    let backend = emulation::backend(Default::default()).unwrap();
    let device = Device::new(backend, Settings { fenced: true, ..Settings::default() });
    let error = run(&device, &[c(OVERRUN, "shift")], BLOCKS).unwrap_err();
    assert_eq!(fault_of(&error), Fault::Stray);
    let place = error.place();
    assert_eq!(place.kernel.as_deref(), Some("shift"));
    assert_eq!(place.buffer.as_deref(), Some("out"));
    assert_eq!(place.env, Some(ENVS - 1));
    assert_eq!(place.site, Some(Site { file: "shift.cu".into(), line: 3 }));

    assert!(!Cuda::is_lost());
    let counter = Counter::new(&device);
    counter.add(1).unwrap();
    assert_eq!(counter.get(), 1);
}

#[test]
#[ignore = "needs NVRTC"]
fn an_emulated_finding_in_a_file_has_its_path_and_no_guessed_env() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("terrain.cu");
    let path = path.to_str().unwrap();
    fs::write(path, OVERRUN).unwrap();
    let larger_grid = BLOCKS.grid([ENVS as u32 + 1, 1, 1]);
    let error = run(&emulator(), &[file(path, "shift", &[], &[])], larger_grid).unwrap_err();
    assert_eq!(error.place().site, Some(Site { file: path.into(), line: 3 }));
    assert_eq!(error.place().env, None);
}

#[test]
#[ignore = "needs NVRTC"]
fn each_emulated_device_has_its_own_settings() {
    let source = "__global__ void clash(const void* seeds, float gain, unsigned* out) {
      out[0] = blockIdx.x;
    }";
    let settings = emulation::Settings { tracks_races: true, ..Default::default() };
    let tracking = Device::new(emulation::backend(settings).unwrap(), Settings::default());
    let error = run(&tracking, &[c(source, "clash")], BLOCKS).unwrap_err();
    assert_eq!(fault_of(&error), Fault::Race);
    run(&emulator(), &[c(source, "clash")], BLOCKS).unwrap();
}
