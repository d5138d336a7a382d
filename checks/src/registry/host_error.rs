//! What an error of the host means for a check.

use scrutineer_host::Error;
use scrutineer_host::device::Event;

use super::{Finding, FindingKind, Location};

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        Self::new(kind_of(&error), error.to_string()).at(error.place().into())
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

fn kind_of(error: &Error) -> FindingKind {
    match error {
        Error::Unsupported(_) => FindingKind::NothingToCheck,
        Error::Refused(_) => FindingKind::Refused,
        Error::Absent(_) | Error::BadSetting(_) | Error::DeviceLost(_) => FindingKind::Unjudged,
        Error::Plugin { .. } if error.is_panic() => FindingKind::Panicked,
        Error::Plugin { .. } => FindingKind::Failed,
        _ if error.is_too_large() => FindingKind::TooLarge,
        _ => FindingKind::BrokeRule,
    }
}
