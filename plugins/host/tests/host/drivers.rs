//! What the host does beside drivers that fail. Each is a mock, in a process of its own.

use std::process::Command;
use std::{env, fs, thread};

use scrutineer_host::device::{Cuda, Kernel};
use scrutineer_host::{Device, Error};

use crate::device_suite::{gather, total};
use crate::hand_written::{c, kernel_of};
use crate::support::*;

/// It is set in the process that has the mock.
const HAS_MOCK: &str = "SCRUTINEER_TEST_HAS_MOCK";
/// For tests that compile.
const REAL_NVRTC: &[u32] = &[];
const BUSY: &str = "CONTEXT_STATUS=46";
const SM_70: &str = "MAJOR_CAPABILITY=7";

/// Runs the calling test again in a process whose driver is `mock_driver.c` with these `defines`,
/// and runs `body` there. An empty file stands for each of `nvrtc_versions`.
fn with_mock(defines: &[&str], nvrtc_versions: &[u32], body: impl FnOnce()) {
    if env::var_os(HAS_MOCK).is_some() {
        return body();
    }
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("mock.c"), include_str!("mock_driver.c")).unwrap();
    let mut compiler = Command::new("cc");
    compiler.current_dir(folder).args(["-shared", "-fPIC", "mock.c", "-o", "libcuda.so.1"]);
    compiler.args(defines.iter().map(|define| format!("-D{define}")));
    assert!(compiler.status().unwrap().success());
    // cudarc asks for this name first, and must not find a real driver.
    std::os::unix::fs::symlink("libcuda.so.1", folder.join("libcuda.so")).unwrap();

    let mut child = Command::new(env::current_exe().unwrap());
    let test = thread::current().name().expect("it has the test's name").to_owned();
    child.args(["--include-ignored", "--exact", &test]);
    child.env(HAS_MOCK, "1").env("LD_LIBRARY_PATH", folder);
    for version in nvrtc_versions {
        fs::write(folder.join(format!("libnvrtc.so.{version}")), "").unwrap();
        child.env("SCRUTINEER_NVRTC", folder);
    }
    let output = child.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{}\n{printed}", output.status);
}

fn assert_absent(define: &str, expected: &str) {
    with_mock(&[define], &[13], || {
        let error = Device::cuda(0).unwrap_err();
        assert!(matches!(&error, Error::Absent(cause) if cause.contains(expected)), "{error}");
    });
}

#[test]
fn the_toolkits_stub_is_named() {
    assert_absent("INIT_STATUS=34", "the toolkit's stub");
}

#[test]
fn an_error_with_no_name_is_given_by_its_number() {
    assert_absent("INIT_STATUS=54321", "cuInit failed with error 54321");
}

#[test]
fn a_busy_gpu_is_absent() {
    assert_absent(BUSY, "the GPU is busy");
}

#[test]
fn a_gpu_with_no_room_for_a_context_is_absent() {
    assert_absent("CONTEXT_STATUS=2", "the GPU's memory is full");
}

#[test]
fn a_buffer_is_too_large_only_if_it_would_not_fit_on_an_idle_gpu() {
    with_mock(&[], &[13], || {
        let device = Device::cuda(0).unwrap();
        let error_for = |gib: usize| device.alloc_of::<u8>("large", gib, 1 << 30).unwrap_err();
        assert!(matches!(error_for(2), Error::Absent(_)));
        assert!(error_for(16).is_too_large());
    });
}

#[test]
fn an_old_gpu_is_absent_without_nvrtc_12() {
    assert_absent(SM_70, "sm_70, which only NVRTC 12 compiles for");
}

#[test]
fn an_old_gpu_is_there_with_nvrtc_12() {
    with_mock(&[SM_70], &[12, 13], || assert_eq!(Cuda::absence(0), None));
}

#[test]
fn the_emulator_keeps_its_raw_handles_from_an_installed_driver() {
    with_mock(&[], &[13], || {
        let device = emulator();
        let stream = device.stream().unwrap();
        let cell = device.alloc_of::<u32>("cell", 1, 1).unwrap();
        stream.upload(&cell, &[5_u32]).unwrap();
        assert_eq!(stream.read::<u32>(&cell).unwrap(), [5]);
        assert!(matches!(stream.cuda_stream(), Err(Error::Unsupported(_))));
        assert!(matches!(cell.cuda_pointer(), Err(Error::Unsupported(_))));
        assert_eq!(Cuda::absence(0), None, "the installed driver is still found");
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn code_is_compiled_for_the_gpu_that_is_there() {
    with_mock(&[], REAL_NVRTC, || {
        let source = "#if __CUDA_ARCH__ != 800\n#error another GPU\n#endif\n\
            __global__ void k(void* seeds, float gain, void* out) {}";
        Cuda::compile(&kernel_of(c(source, "k"))).unwrap();
        // Only this takes translations all the way to machine code.
        Cuda::compile(&Kernel::of::<gather>(&Device::cpu()).unwrap()).unwrap();
        Cuda::compile(&Kernel::of::<total>(&Device::cpu()).unwrap()).unwrap();
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn an_invalidated_branch_loses_the_gpu_and_is_never_ended() {
    with_mock(&[], REAL_NVRTC, || {
        let device = Device::cuda(0).unwrap();
        let recorded = record_branch(&device, wait_behind_the_hosts_back);
        assert_eq!(recorded.err(), Some(Error::CaptureInvalidated));
        assert!(Cuda::is_lost());
        assert!(matches!(device.stream(), Err(Error::DeviceLost(_))));
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn an_empty_branch_is_padded() {
    with_mock(&[], REAL_NVRTC, || {
        record_branch(&Device::cuda(0).unwrap(), |_| Ok(())).unwrap();
    });
}

#[test]
fn a_gpu_with_no_conditional_nodes_records_the_body_itself() {
    with_mock(&["CONDITION_STATUS=801"], &[13], || {
        let mut calls = 0;
        let count = |_: &_| {
            calls += 1;
            Ok(())
        };
        record_branch(&Device::cuda(0).unwrap(), count).unwrap();
        assert_eq!(calls, 1);
    });
}
