//! What can go wrong in the host.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Unknown;

/// The result of a host call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A line of a plugin's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The file, as the plugin's compiler named it.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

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
    #[error("{code} {message}")]
    Plugin {
        /// Which code, such as "`build`".
        code: String,
        /// What happened, as the rest of a sentence.
        message: String,
    },
    /// The host refused a plugin's call.
    #[error("`{call}` at {site} failed: {cause}")]
    Call {
        /// The host function.
        call: &'static str,
        /// The plugin's line.
        site: Site,
        /// Why it was refused.
        cause: Box<Error>,
    },
    /// A kernel broke a rule that a checking device watches.
    #[error("{0}")]
    Breach(String),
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
        /// Why not.
        cause: String,
    },
    /// A launch is larger than the host supports, whatever CUDA would allow.
    #[error(
        "{envs} envs of {threads_per_env} threads are past the limit of 2^32 - 1: use smaller shapes or fewer envs"
    )]
    TooManyThreads {
        /// The launch's envs.
        envs: usize,
        /// The threads of each.
        threads_per_env: usize,
    },
    /// The device has no room for a buffer.
    #[error("`{label}` needs {size}, but {room}: use smaller shapes or fewer envs")]
    OutOfMemory {
        /// The buffer.
        label: String,
        /// Its size in words, since the bytes may overflow any integer.
        size: String,
        /// The limit that it met.
        room: String,
    },
    /// A plugin or kernel has no code for this kind of device.
    #[error("{0}")]
    Unsupported(String),
    /// There is no CUDA device, or no compiler for it.
    #[error("{0}")]
    Absent(String),
    /// CUDA code does not compile, or does not fit the kernel that it is given for.
    #[error("kernel `{kernel}` {problem}")]
    Compile {
        /// The kernel.
        kernel: String,
        /// What is wrong, as the rest of a sentence.
        problem: String,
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
    #[error("{work} uses {what}, which has been freed: keep it as long as any graph that uses it")]
    UseAfterFree {
        /// The work.
        work: String,
        /// The buffer or kernel.
        what: String,
    },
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
