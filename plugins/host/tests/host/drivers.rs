//! What the host says of drivers that cannot be used. Each is a mock, in a process of its own.

use std::process::Command;
use std::{env, fs};

use scrutineer_host::device::Cuda;
use scrutineer_host::{Device, Error};

use crate::hand_written::{c, kernel_of};

/// It is set in the process that has the mock.
const HAS_MOCK: &str = "SCRUTINEER_TEST_HAS_MOCK";

/// A driver for CUDA 13 with one GPU, of whose errors it names none.
const MOCK: &str = "
int cuInit(unsigned flags) { return INIT; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 0; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? MAJOR : 0; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return RETAIN; }
// NVRTC 13 crashes beside a driver that lacks this.
int cuGetExportTable(const void **table, const void *id) { return 801; }
";

struct Mock {
    init_status: u32,
    major_capability: u32,
    context_status: u32,
    /// The empty files that stand for NVRTC. With none, the real one is used.
    nvrtc_versions: &'static [u32],
}

const BUSY: Mock =
    Mock { init_status: 0, major_capability: 9, context_status: 46, nvrtc_versions: &[13] };

fn assert_absent(mock: Mock, expected: &str) {
    with_mock(mock, || {
        let error = Device::cuda(0).unwrap_err();
        assert!(matches!(&error, Error::Absent(cause) if cause.contains(expected)), "{error}");
    });
}

/// Runs the calling test again in a process that has `mock` for its driver, where it runs `body`.
fn with_mock(mock: Mock, body: impl FnOnce()) {
    if env::var_os(HAS_MOCK).is_some() {
        return body();
    }
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("mock.c"), MOCK).unwrap();
    for version in mock.nvrtc_versions {
        fs::write(folder.join(format!("libnvrtc.so.{version}")), "").unwrap();
    }
    let mut compiler = Command::new("cc");
    compiler.current_dir(folder).args(["-shared", "-fPIC", "mock.c", "-o", "libcuda.so.1"]);
    compiler.arg(format!("-DINIT={}", mock.init_status));
    compiler.arg(format!("-DMAJOR={}", mock.major_capability));
    compiler.arg(format!("-DRETAIN={}", mock.context_status));
    assert!(compiler.status().unwrap().success());

    let mut child = Command::new(env::current_exe().unwrap());
    let test = std::thread::current().name().expect("it has the test's name").to_owned();
    child.args(["--include-ignored", "--exact", &test]);
    child.env(HAS_MOCK, "1").env("LD_LIBRARY_PATH", folder);
    if !mock.nvrtc_versions.is_empty() {
        child.env("SCRUTINEER_NVRTC", folder);
    }
    let output = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(output.contains("1 passed"), "{output}");
}

#[test]
fn the_toolkits_stub_is_named() {
    assert_absent(Mock { init_status: 34, ..BUSY }, "the toolkit's stub");
}

#[test]
fn an_error_with_no_name_is_given_by_its_number() {
    assert_absent(Mock { init_status: 54_321, ..BUSY }, "cuInit failed with error 54321");
}

#[test]
fn a_busy_gpu_is_no_fault_of_a_plugin() {
    assert_absent(BUSY, "the GPU is busy");
}

#[test]
fn a_full_gpu_is_no_fault_of_a_plugin() {
    assert_absent(Mock { context_status: 2, ..BUSY }, "the GPU's memory is full");
}

#[test]
fn an_old_gpu_is_absent_without_nvrtc_12() {
    assert_absent(Mock { major_capability: 7, ..BUSY }, "sm_70, which only NVRTC 12 compiles for");
}

#[test]
fn an_old_gpu_is_opened_with_nvrtc_12() {
    let mock = Mock { major_capability: 7, nvrtc_versions: &[12, 13], ..BUSY };
    assert_absent(mock, "the GPU is busy");
}

#[test]
#[ignore = "needs NVRTC"]
fn code_is_compiled_for_the_gpu_that_is_there() {
    with_mock(Mock { major_capability: 8, nvrtc_versions: &[], ..BUSY }, || {
        let source = "#if __CUDA_ARCH__ != 800\n#error another GPU\n#endif\n\
            __global__ void k(void* seeds, float gain, void* out) {}";
        Cuda::compile(&kernel_of(c(source, "k"))).unwrap();
    });
}
