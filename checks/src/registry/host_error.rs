//! What an error of the host means for a check.

use scrutineer_host::Error;
use scrutineer_host::device::Event;
use scrutineer_host::device::emulation::Fault;

use super::{Finding, FindingKind, Location};

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        let finding = Self::new(kind_of(&error), error.to_string()).at(error.place().into());
        match check_about(&error) {
            Some(check) => finding.caused_by(check),
            None => finding,
        }
    }
}

impl Finding {
    /// What an error of the plugins that run before the subject means for the subject.
    pub(crate) fn upstream(error: Error) -> Self {
        let mut finding = Self::from(error);
        if finding.is_skip() {
            return finding.reword(|reason| format!("upstream, {reason}"));
        }
        finding.upstream_kind = Some(finding.kind);
        finding.kind = FindingKind::Upstream;
        finding.reword(|cause| format!("what runs before it failed: {cause}"))
    }

    /// What an error during the recording of a graph means for the subject.
    pub(crate) fn not_recorded(error: Error) -> Self {
        Self::from(error).reword_failure(|cause| format!("it could not be recorded: {cause}"))
    }

    /// Says that the subject broke the rule with one call to the device.
    pub(crate) fn of_event(event: &Event, message: String) -> Self {
        Self::Fail(message).at(Location::of_event(event))
    }
}

/// The check that is about an error which stops CUDA code in any check.
fn check_about(error: &Error) -> Option<&'static str> {
    match error.root() {
        Error::Compile { .. } => Some("kernel.compiles"),
        Error::LaunchBounds { .. } => Some("kernel.launch_limits"),
        Error::Emulated { finding, .. } => match finding.fault {
            Fault::Stray | Fault::Misaligned => Some("memory.bounds"),
            Fault::Sync => Some("kernel.sync"),
            _ => None,
        },
        _ => None,
    }
}

fn kind_of_fault(fault: Fault) -> FindingKind {
    match fault {
        Fault::Unsupported => FindingKind::NotEmulated,
        // The emulator looks for these only in the checks that are about them.
        Fault::Race | Fault::Unset | Fault::Suspect => FindingKind::BrokeRule,
        Fault::Stray | Fault::Misaligned | Fault::Sync | Fault::Trap => FindingKind::Failed,
        Fault::Endless => FindingKind::TimedOut,
    }
}

fn kind_of(error: &Error) -> FindingKind {
    match error.root() {
        Error::Emulated { finding, .. } => return kind_of_fault(finding.fault),
        Error::Compile { .. } | Error::LaunchBounds { .. } => return FindingKind::Failed,
        // A GPU that is full or busy is no fault of the call that met it.
        Error::Absent(_) | Error::BadSetting(_) => return FindingKind::Unjudged,
        _ => {}
    }
    match error {
        Error::Unsupported(_) => FindingKind::NothingToCheck,
        Error::Refused(_) => FindingKind::Refused,
        Error::DeviceLost(_) => FindingKind::Unjudged,
        Error::Plugin { .. } if error.is_panic() => FindingKind::Panicked,
        Error::Plugin { .. } => FindingKind::Failed,
        _ if error.is_too_large() => FindingKind::TooLarge,
        _ => FindingKind::BrokeRule,
    }
}
