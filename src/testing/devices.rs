//! Lets a test say which devices it needs.

use std::io::{self, Write};
use std::panic::Location;

use scrutineer_checks::internal::counted;
use scrutineer_checks::{Finding, FindingKind};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::Cuda;

use crate::report::test_name;
use crate::{CheckResult, Report, printable};

const REQUIRE: &str = "SCRUTINEER_REQUIRE_DEVICES";

/// Whether fewer than `count` devices of this kind exist, so that the test should return. There is
/// one CPU device. The emulator never counts.
///
/// A Rust test cannot skip itself, so the reason goes to standard error, past the harness's
/// capture, and as a `skip` to any collected report.
///
/// ```
/// use scrutineer::{DeviceKind, testing::lacks_devices};
///
/// if lacks_devices(DeviceKind::Cuda, 2) {
///     return;
/// }
/// ```
///
/// # Panics
/// Instead of skipping, if `SCRUTINEER_REQUIRE_DEVICES` is set, as it should be in a GPU lane.
#[must_use = "the test goes on unless it returns"]
#[track_caller]
pub fn lacks_devices(device: DeviceKind, count: usize) -> bool {
    let Some(absence) = absence(device, count) else { return false };
    let reason = format!("it needs {}: {absence}", counted(count, &format!("{device} device")));
    let is_required = std::env::var_os(REQUIRE).is_some_and(|value| !value.is_empty());
    let test = test_name();
    let caller = Location::caller();
    let kind = if is_required { FindingKind::BrokeRule } else { FindingKind::NothingToCheck };
    let result = CheckResult {
        device,
        file: Some(caller.file().to_owned()),
        line: Some(caller.line() as usize),
        ..CheckResult::of(&test, "devices", Err(Finding::new(kind, &reason)))
    };
    let _ = Report::new(vec![result], Vec::new()).collected();
    assert!(!is_required, "{REQUIRE} is set, and {reason}");
    let _ = writeln!(io::stderr(), "{}", printable(&format!("skipped {test}: {reason}")));
    true
}

/// Says why there are fewer than `count` devices of this kind, if there are.
fn absence(device: DeviceKind, count: usize) -> Option<String> {
    if count == 0 {
        return None;
    }
    match device {
        DeviceKind::Cpu if count == 1 => None,
        DeviceKind::Cpu => Some("there is only one".to_owned()),
        DeviceKind::Cuda => Cuda::absence(count - 1),
        DeviceKind::Emulated => Some("the emulator is only for the kit's checks".to_owned()),
    }
}
