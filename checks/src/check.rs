//! One rule, with its manual entry and its body.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use scrutineer_host::DeviceKind;
use scrutineer_sdk::Declaration;
use serde::{Deserialize, Serialize};

/// A kind of subject that checks can be written for.
pub trait Contract: 'static {
    /// What a check's body is given.
    type Subject<'a>;

    /// What the subject says about itself, if it is a plugin. See [`Check::only_for`].
    fn declaration<'s>(_subject: &'s Self::Subject<'_>) -> Option<&'s Declaration> {
        None
    }
}

/// What a check's body returns: what it exercised, or why it did not pass.
pub type Outcome = Result<String, Finding>;

/// Why a check did not pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Finding {
    /// The subject broke the rule. Say what differed, and where.
    #[error("{0}")]
    Fail(String),
    /// The subject crashed, panicked or hung. That is a failure too, but not of the check's own
    /// rule.
    #[error("{0}")]
    Accident(String),
    /// There was nothing to exercise.
    #[error("{0}")]
    Skip(String),
    /// The subject could not be judged.
    #[error("{0}")]
    Error(String),
}

impl Finding {
    /// Whether it makes the check fail.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Fail(_) | Self::Accident(_))
    }

    /// What a failure of the plugins that run before the subject means for the subject.
    pub(crate) fn upstream(error: scrutineer_host::Error) -> Self {
        match Self::from(error) {
            Self::Skip(reason) => Self::Skip(format!("upstream, {reason}")),
            finding => Self::Error(format!("what runs before it failed: {finding}")),
        }
    }

    /// Whether it is the host's [`Refused`](scrutineer_host::Error::Refused).
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Error(cause) if cause.starts_with("the plugin refused"))
    }

    /// Whether it is the host's [`OutOfMemory`](scrutineer_host::Error::OutOfMemory) or its limit
    /// on threads, at any depth.
    pub(crate) fn is_lack_of_memory(&self) -> bool {
        matches!(self, Self::Fail(cause) | Self::Error(cause) if cause.contains("use smaller shapes or fewer envs"))
    }

    /// For a check that can judge nothing because of what another check is about.
    pub(crate) fn see(check: &str, cause: impl fmt::Display) -> Self {
        Self::Error(format!("{cause}: see `{check}`"))
    }

    /// Puts `situation` before the message of a failure.
    pub(crate) fn when(self, situation: impl fmt::Display) -> Self {
        self.reword_failure(|cause| format!("{situation}, {cause}"))
    }

    /// Rewords a failure, and leaves any other finding as it is.
    pub(crate) fn reword_failure(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Fail(message) => Self::Fail(reword(message)),
            Self::Accident(message) => Self::Accident(reword(message)),
            other => other,
        }
    }
}

impl From<scrutineer_host::Error> for Finding {
    fn from(error: scrutineer_host::Error) -> Self {
        use scrutineer_host::Error::{Absent, DeviceLost, Plugin, Refused, Unsupported};
        match error {
            Unsupported(reason) => Self::Skip(reason),
            Refused(_) | Absent(_) | DeviceLost(_) => Self::Error(error.to_string()),
            Plugin { .. } => Self::Accident(error.to_string()),
            _ => Self::Fail(error.to_string()),
        }
    }
}

/// Runs `body` so that a failure names `situation`, even if it is a crash or a hang.
pub(crate) fn in_situation<T>(
    situation: impl fmt::Display,
    body: impl FnOnce() -> Result<T, Finding>,
) -> Result<T, Finding> {
    scrutineer_host::scope::within(&situation, body).map_err(|it| it.when(situation))
}

/// Returns [`Finding::Fail`] with a formatted message.
macro_rules! fail {
    ($($message:tt)+) => {
        return Err($crate::Finding::Fail(format!($($message)+)))
    };
}

/// Returns [`Finding::Skip`] with a formatted message.
macro_rules! skip {
    ($($message:tt)+) => {
        return Err($crate::Finding::Skip(format!($($message)+)))
    };
}
pub(crate) use {fail, skip};

/// A check's manual entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct About {
    /// Dots separate a group from its members, as in `hot_path.stream`.
    pub name: String,
    /// What must hold, in a sentence.
    pub rule: String,
    /// How the check finds out.
    pub method: String,
    /// The usual cause of a failure, and what to do.
    pub cure: String,
    /// When there is nothing to exercise.
    pub skipped: String,
}

impl About {
    /// The parts that have text, each with its heading.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [
            ("Rule", &self.rule),
            ("Method", &self.method),
            ("Cure", &self.cure),
            ("Skipped", &self.skipped),
        ]
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(heading, text)| (heading, text.as_str()))
    }
}

type Body<C> = dyn for<'a> Fn(&<C as Contract>::Subject<'a>) -> Outcome + Send + Sync;

/// One rule of the contract `C`.
pub struct Check<C: Contract> {
    pub(crate) about: About,
    pub(crate) is_prerequisite: bool,
    pub(crate) runs_subject: bool,
    is_lengthy: bool,
    home: Option<DeviceKind>,
    applies: fn(&Declaration) -> bool,
    body: Arc<Body<C>>,
}

impl<C: Contract> Check<C> {
    /// A check called `name`. A panic in its body, such as a failed `assert!`, is a failure.
    pub fn new(
        name: impl Into<String>,
        body: impl for<'a> Fn(&C::Subject<'a>) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        let about = About { name: name.into(), ..About::default() };
        Self {
            about,
            is_prerequisite: false,
            runs_subject: true,
            is_lengthy: false,
            home: None,
            applies: |_| true,
            body: Arc::new(body),
        }
    }

    /// Says what must hold. A failure shows it.
    pub fn rule(mut self, text: impl Into<String>) -> Self {
        self.about.rule = text.into();
        self
    }

    /// Says how the check finds out.
    pub fn method(mut self, text: impl Into<String>) -> Self {
        self.about.method = text.into();
        self
    }

    /// Gives the usual cause of a failure and what to do. A failure shows it.
    pub fn cure(mut self, text: impl Into<String>) -> Self {
        self.about.cure = text.into();
        self
    }

    /// Says when there is nothing to exercise.
    pub fn skipped(mut self, text: impl Into<String>) -> Self {
        self.about.skipped = text.into();
        self
    }

    /// Makes the checks after this one pointless unless it holds, so that they are not run.
    pub fn prerequisite(mut self) -> Self {
        self.is_prerequisite = true;
        self
    }

    /// Says that the check judges the subject's code and not its behaviour. Beside checks that were
    /// all skipped, its pass does not count as having exercised the subject.
    pub fn without_running(mut self) -> Self {
        self.runs_subject = false;
        self
    }

    /// Runs the check once for a subject, not on each device: on `device` if the run has it.
    pub fn once_on(mut self, device: DeviceKind) -> Self {
        self.home = Some(device);
        self
    }

    /// Lets a library's check run in a second worker, beside the others. It should come after them.
    pub(crate) fn lengthy(mut self) -> Self {
        self.is_lengthy = true;
        self
    }

    /// Whether it takes so long that it is worth a worker of its own.
    pub fn is_lengthy(&self) -> bool {
        self.is_lengthy
    }

    /// Limits the check to some plugins, such as those of one domain. Reports of others leave it
    /// out.
    pub fn only_for(mut self, applies: fn(&Declaration) -> bool) -> Self {
        self.applies = applies;
        self
    }

    /// Whether it is meant for this plugin.
    pub fn applies_to(&self, plugin: &Declaration) -> bool {
        (self.applies)(plugin)
    }

    /// Whether it belongs on `device`, in a run on `devices`.
    pub fn belongs_on(&self, device: DeviceKind, devices: &[DeviceKind]) -> bool {
        self.home.is_none_or(|home| {
            Some(&device) == devices.iter().find(|&&it| it == home).or(devices.first())
        })
    }

    /// Its manual entry.
    pub fn about(&self) -> &About {
        &self.about
    }

    /// Runs the body.
    pub fn run(&self, subject: &C::Subject<'_>) -> Outcome {
        if let Some(plugin) = C::declaration(subject).filter(|plugin| !self.applies_to(plugin)) {
            skip!("it does not apply to this {}", plugin.kind);
        }
        panic::catch_unwind(AssertUnwindSafe(|| (self.body)(subject))).unwrap_or_else(|panic| {
            fail!("the check panicked: {}", scrutineer_sdk::abi::panic_message(&*panic))
        })
    }
}

impl<C: Contract> Clone for Check<C> {
    fn clone(&self) -> Self {
        Self { about: self.about.clone(), body: Arc::clone(&self.body), ..*self }
    }
}

impl<C: Contract> fmt::Debug for Check<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Check").field(&self.about.name).finish()
    }
}
