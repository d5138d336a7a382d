//! What the host makes of the emulator and its findings.

use std::fs;

use scrutineer_host::device::emulation::{self, Fault};
use scrutineer_host::device::{Cuda, Settings};
use scrutineer_host::{Device, DeviceKind, Error, Site};
use scrutineer_sdk::{Thread, Whole, kernel};

use crate::hand_written::*;
use crate::support::*;

/// The last thread of the last env writes just past the end, on line 3.
const OVERRUN: &str = "__global__ void shift(const void* seeds, float gain, unsigned* out) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  out[thread + 1] = thread;
}";

fn tracking_races() -> Device {
    let settings = emulation::Settings { tracks_races: true, ..Default::default() };
    Device::new(emulation::backend(settings).unwrap(), Settings::default())
}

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
    let error = run(&tracking_races(), &[c(source, "clash")], BLOCKS).unwrap_err();
    assert_eq!(fault_of(&error), Fault::Race);
    run(&emulator(), &[c(source, "clash")], BLOCKS).unwrap();
}

#[test]
#[ignore = "needs NVRTC"]
fn an_emulated_device_outlives_an_invalidated_branch() {
    let device = emulator();
    let recorded = emulation::admitting(|| record_branch(&device, wait_behind_the_hosts_back));
    let error = recorded.unwrap().unwrap_err();
    if emulation::serves_foreign_code() {
        assert_eq!(error, Error::CaptureInvalidated);
    } else {
        assert!(matches!(error, Error::Unsupported(_)), "{error}");
    }
    let counter = Counter::new(&device);
    counter.add(1).unwrap();
    assert_eq!(counter.get(), 1);
}

#[kernel]
fn clash(thread: Thread, cell: &Whole<u32>) {
    cell.set(0, thread.env as u32);
}

#[test]
#[ignore = "needs NVRTC"]
fn an_emulated_finding_outlives_its_stream() {
    let device = tracking_races();
    let cell = device.alloc_of::<u32>("cell", 1, 1).unwrap();
    launch::<clash>(&device.stream().unwrap(), shape(64, 1), vec![buffer(&cell)]).unwrap();
    let error = device.stream().unwrap().synchronize().unwrap_err();
    assert_eq!(fault_of(&error), Fault::Race);
}

#[test]
#[ignore = "needs NVRTC"]
fn what_cannot_be_emulated_is_refused_at_its_line() {
    let source = "__global__ void timed(const void* seeds, float gain, unsigned* out) {
      out[threadIdx.x] = clock();
    }";
    let error = run(&emulator(), &[c(source, "timed")], BLOCKS).unwrap_err();
    assert_eq!(fault_of(&error), Fault::Unsupported);
    assert_eq!(error.place().kernel.as_deref(), Some("timed"));
    assert_eq!(error.place().site, Some(Site { file: "timed.cu".into(), line: 2 }));
}
