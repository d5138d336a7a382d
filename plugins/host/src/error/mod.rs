//! What can go wrong in the host.

mod place;

use std::fmt;
use std::path::PathBuf;

use scrutineer_emulator::control::{Fault, Finding};
use scrutineer_sdk::abi::Failure;

use crate::scope::Code;
use crate::site::{Place, Site};
use crate::suggest::Unknown;

/// The result of a host call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a host call failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A library could not be opened, or is no plugin library of a known version.
    #[error("{0}")]
    Load(String),
    /// A plugin's declaration is not well formed.
    #[error("{0}")]
    Declaration(String),
    /// A plugin declined a setting or a file.
    #[error("the plugin refused: {0}")]
    Refused(String),
    /// Plugin code failed or panicked.
    #[error("{code} {failure}")]
    Plugin {
        /// Which code, such as "`build`".
        code: Box<Code>,
        /// What happened.
        failure: Box<PluginFailure>,
    },
    /// The host refused a plugin's call.
    #[error("`{call}` at {site} failed: {cause}")]
    Call {
        /// The host function.
        call: &'static str,
        /// The plugin's line.
        site: Site,
        /// The kernel, if the call was a launch of one.
        kernel: Option<String>,
        /// Why it was refused.
        cause: Box<Error>,
    },
    /// A kernel broke a rule that a checking device watches.
    #[error("{message}")]
    Breach {
        /// What it did.
        message: String,
        /// Where it did so.
        place: Box<Place>,
    },
    /// The emulator stopped a kernel for a fault of the kernel's, or refused to run it.
    #[error("{code} {} on the emulator: {}", outcome_of(finding), finding.message.as_str())]
    Emulated {
        /// The launch.
        code: Box<Code>,
        /// What the emulator found.
        finding: Box<Finding>,
        /// The env of the thread that is to blame, if the launch has a thread for each item.
        env: Option<usize>,
    },
    /// CUDA would refuse the shape of a launch.
    #[error("{0}")]
    Shape(String),
    /// The arguments of a call do not fit together.
    #[error("{0}")]
    Invalid(String),
    /// A unit does not fit its place in a program.
    #[error("`{unit}` {problem}")]
    Plan {
        /// The unit, or the domain if none is to blame.
        unit: String,
        /// What is wrong, as the rest of a sentence.
        problem: String,
    },
    /// A unit cannot read what comes before it.
    #[error("`{unit}` {problem}")]
    Source {
        /// The unit that reads.
        unit: String,
        /// What is wrong.
        problem: SourceProblem,
    },
    /// A program with these host-driven units had to be recorded into a graph.
    #[error(
        "no graph can record the host-driven `{}`: call `generate`, or enqueue outside a capture",
        .0.join("`, `")
    )]
    NotCapturable(Vec<String>),
    /// A name matches nothing.
    #[error(transparent)]
    Unknown(#[from] Unknown),
    /// A parameter cannot take a value.
    #[error("parameter `{name}` cannot be {value}: give {expected}")]
    Param {
        /// The parameter.
        name: String,
        /// The value as it was given.
        value: String,
        /// What it can take.
        expected: String,
    },
    /// A path gives no input files.
    #[error("cannot read inputs from {}: {cause}", path.display())]
    Input {
        /// The file or folder.
        path: PathBuf,
        /// Why the path gives none.
        cause: String,
    },
    /// A launch is larger than the host supports, whatever CUDA would allow.
    #[error(
        "{envs} envs of {threads_per_env} threads are past the limit of 2^32 - 1: use smaller shapes or fewer envs"
    )]
    TooManyThreads {
        /// The launch's envs.
        envs: usize,
        /// The threads of each env.
        threads_per_env: usize,
    },
    /// The device has no room for a buffer.
    #[error("`{label}` needs {size}, but {room}: use smaller shapes or fewer envs")]
    OutOfMemory {
        /// The buffer.
        label: String,
        /// The buffer's size as text, since the bytes may overflow any integer.
        size: String,
        /// The limit that it met.
        room: String,
    },
    /// A plugin or kernel has no code for this kind of device.
    #[error("{0}")]
    Unsupported(String),
    /// There is no CUDA device or no compiler for it, or other programs leave no room on it.
    #[error("{0}")]
    Absent(String),
    /// An environment variable names something that cannot be used.
    #[error("{0}")]
    BadSetting(String),
    /// CUDA code does not compile, or does not fit the kernel that it is given for.
    #[error("kernel `{kernel}` {problem}")]
    Compile {
        /// The kernel.
        kernel: String,
        /// What is wrong, as the rest of a sentence.
        problem: String,
        /// The line that declares the entry, if that is to blame.
        site: Option<Site>,
    },
    /// A launch has a block that the kernel's CUDA entry does not allow.
    #[error("kernel `{kernel}` {problem}: give the launch a block that fits")]
    LaunchBounds {
        /// The kernel.
        kernel: String,
        /// The bound and the block, as the rest of a sentence.
        problem: String,
        /// The line that declares the entry.
        site: Option<Site>,
    },
    /// The CUDA driver reported an error.
    #[error("{call} failed with {cause}")]
    Driver {
        /// The driver's function.
        call: &'static str,
        /// The error's name and description.
        cause: String,
    },
    /// An earlier fault on the GPU left its context unusable.
    #[error("an earlier fault ({0}) ended this process's use of the GPU: start a new process")]
    DeviceLost(String),
    /// A call that CUDA forbids during a capture was made during one.
    #[error("{0} is not allowed while a graph is being recorded: move it to the cold phase")]
    DuringCapture(&'static str),
    /// A capture ended after a forbidden call.
    #[error("the recording was invalidated by a call that is not allowed during a capture")]
    CaptureInvalidated,
    /// Work ran after something that it uses was released.
    #[error(
        "{work} uses {}, which has been freed: keep it as long as any graph that uses it",
        buffer.as_ref().map_or("its kernel".to_owned(), |label| format!("`{label}`"))
    )]
    UseAfterFree {
        /// The work.
        work: Box<Code>,
        /// The label of the freed buffer, or `None` if the work's kernel was freed.
        buffer: Option<String>,
    },
}

/// How plugin code failed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum PluginFailure {
    /// It panicked or returned an error.
    Reported(Failure),
    /// The GPU stopped it, with this error of the driver's.
    GpuFault(String),
}

impl fmt::Display for PluginFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported(failure) => failure.fmt(f),
            Self::GpuFault(cause) => write!(f, "faulted on the GPU with {cause}"),
        }
    }
}

/// Why a unit cannot read what comes before it. Its text is the rest of a sentence.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SourceProblem {
    /// A component that takes only closed loops was given an open path.
    #[error(
        "takes only closed loops, but `{channel}` is an open path: if it can handle that, declare `any_topology`"
    )]
    OpenPath {
        /// The path.
        channel: String,
    },
    /// A component reads a field that its source lacks.
    #[error("reads `{port}` from its source, but {unknown}")]
    MissingField {
        /// The component's name for the field.
        port: String,
        /// The field that the port leads to, and those that there are.
        unknown: Box<Unknown>,
    },
    /// A unit reads a port that the user has wired to no channel.
    #[error("reads the port `{port}`, which leads nowhere")]
    Unwired {
        /// The port.
        port: String,
    },
    /// A read fails for another reason, such as a wrong element type.
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// The error of `code` that panicked or returned a failure.
    pub(crate) fn reported(code: Code, failure: Failure) -> Self {
        Self::Plugin { code: Box::new(code), failure: Box::new(PluginFailure::Reported(failure)) }
    }

    /// The error of a `kernel` whose CUDA code has a `problem` at no known line.
    pub(crate) fn compile(kernel: &str, problem: String) -> Self {
        Self::Compile { kernel: kernel.to_owned(), problem, site: None }
    }

    /// The first cause: the error itself, or what a refused [call](Self::Call) was refused for.
    pub fn root(&self) -> &Self {
        match self {
            Self::Call { cause, .. } => cause.root(),
            _ => self,
        }
    }

    /// Whether plugin code panicked.
    pub fn is_panic(&self) -> bool {
        match self.root() {
            Self::Plugin { failure, .. } => {
                matches!(**failure, PluginFailure::Reported(Failure { is_panic: true, .. }))
            }
            _ => false,
        }
    }

    /// Whether the work needs more memory or more threads than there are.
    pub fn is_too_large(&self) -> bool {
        matches!(self.root(), Self::OutOfMemory { .. } | Self::TooManyThreads { .. })
    }

    /// The error's message, with `name_env` giving the name of the env in which a kernel failed.
    pub fn describe(&self, name_env: &dyn Fn(usize) -> String) -> String {
        match self {
            Self::Plugin { code, failure } => match &**failure {
                PluginFailure::Reported(failure) => {
                    format!("{code} {}", failure.describe(name_env))
                }
                PluginFailure::GpuFault(_) => self.to_string(),
            },
            // A plugin's own failure is never the cause of a refused call.
            _ => self.to_string(),
        }
    }
}

fn outcome_of(finding: &Finding) -> &'static str {
    if finding.fault == Fault::Unsupported { "cannot run" } else { "failed" }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
