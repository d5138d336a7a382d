//! Worker processes, in which loaded plugins can crash without harm.
//!
//! A worker is this same program, started again and diverted before `main`. Each message is a line
//! of JSON on a socket of its own, which nothing that a plugin prints can reach.
//!
//! | The kit sends | The worker answers |
//! |---|---|
//! | [`Order::List`] | Whether the library loaded, and then its [`Listing`] |
//! | [`Order::Run`], and then the job | Whether the library loaded, and then whether the job started |
//! | Any number of requests | A [`Reply`] to each |

mod breadcrumb;
mod child;
mod command;
mod connection;
mod death;
#[allow(unsafe_code)]
mod platform;
mod sanitizers;
mod session;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::time::Duration;

use scrutineer_checks::internal::{Variation, load_without_traps};
use scrutineer_checks::{Batch, Finding};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::{Declaration, Plugin};
use serde::{Deserialize, Serialize};

use super::{JobError, build};
use crate::builtins::BUILTINS;
use crate::error::Error;
use crate::extension::Extension;
use crate::files;
use crate::language::{self, Language};
use crate::options::Options;
use crate::report::Build;
pub(super) use child::OwnProcess;
pub(crate) use child::{KnownJob, serve};
pub(super) use command::own_program;
pub(crate) use command::{MARK, PRELOAD, is_under_valgrind, mark_for_language};
pub(crate) use platform::is_in_a_library;
pub(super) use session::{InWorker, list_plugins};

/// Where a worker finds its plugins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum PluginSource {
    Builtins,
    File {
        path: OsString,
        /// The stamp that the file must still have, if its build is pinned.
        stamp: Option<String>,
        /// The runtime of a sanitizer, if the file needs one to be preloaded.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sanitizer_runtime: Option<OsString>,
    },
    /// What the installed language knows by this word.
    Script(String),
}

impl PluginSource {
    pub(crate) fn is_script(&self) -> bool {
        matches!(self, Self::Script(_))
    }

    fn sanitizer_runtime(&self) -> Option<&OsStr> {
        let Self::File { sanitizer_runtime, .. } = self else { return None };
        sanitizer_runtime.as_deref()
    }

    /// Loads the plugins into this process, or says why they do not load.
    fn load(&self) -> Result<Extension<'static>, String> {
        match self {
            Self::Builtins => Ok(Extension::default()),
            Self::File { path, .. } => {
                platform::load(path.as_ref()).map_err(|cause| cause.to_string())
            }
            Self::Script(word) => {
                self.language().expect("a script has one").load(word).map(Extension::from)
            }
        }
    }

    /// As [`load`](Self::load), for a process that is no worker.
    pub(super) fn load_here(&self) -> Result<Extension<'static>, Error> {
        if let Some(runtime) = self.sanitizer_runtime()
            && env::var_os(PRELOAD).is_none()
        {
            return Err(Error::usage(format!(
                "with --in-process, the library's sanitizer must be loaded first: set {PRELOAD} to {}",
                runtime.display()
            )));
        }
        load_without_traps(|| self.load()).map_err(Error::usage)
    }

    /// The plugin called `name`, once this source has been `loaded`.
    pub(super) fn plugin<'e>(
        &self,
        loaded: &Extension<'e>,
        name: &str,
    ) -> Result<Plugin<'e>, Finding> {
        let plugin = match self {
            Self::Builtins => BUILTINS.plugin(name),
            Self::File { .. } | Self::Script(_) => loaded.plugin(name),
        };
        plugin.ok_or_else(|| Finding::Error(format!("the library no longer holds `{name}`")))
    }

    /// The language of a script.
    fn language(&self) -> Option<&'static dyn Language> {
        language::installed().filter(|_| self.is_script())
    }

    /// The build of a worker that has `loaded` these libraries. The built-ins have none.
    fn build(&self, loaded: &[OsString]) -> Build {
        match self {
            Self::Builtins => Build::default(),
            Self::File { path, .. } => build::of_library(path.as_ref(), loaded),
            Self::Script(_) => build::of_files(loaded),
        }
    }

    /// Fails if the file is pinned, and has been replaced since.
    pub(crate) fn require_pinned_build(&self) -> Result<(), Error> {
        if let Self::File { path, stamp: Some(pinned), .. } = self
            && files::stamp(path.as_ref())? != *pinned
        {
            return Err(Error::LibraryChanged);
        }
        Ok(())
    }
}

/// The plugin that a worker is to run a job on, and how.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub(super) source: PluginSource,
    pub(super) plugin: String,
    pub(super) options: Options,
    pub(super) device: DeviceKind,
    /// Whether kernels run for one env at a time and on one thread, so that a crash names its env.
    pub(super) names_every_env: bool,
    /// The batches that another process has searched for. To search again would run the plugin
    /// before the job does.
    pub(super) batches: Option<[Batch; 2]>,
    /// What sets the worker apart from others, if it is to be compared with them.
    pub(super) variation: Option<Variation>,
}

/// The first message to a worker.
#[derive(Serialize, Deserialize)]
enum Order {
    List(PluginSource),
    Run { job_name: String, assignment: Box<Assignment> },
}

/// What a worker finds in a library.
#[derive(Serialize, Deserialize)]
struct Listing {
    plugins: Vec<Declaration>,
    /// The paths of the libraries that the worker has loaded.
    libraries: Vec<OsString>,
}

/// What a worker says to a request.
#[derive(Serialize, Deserialize)]
struct Reply<T> {
    answer: Result<T, JobError>,
    /// How long the job worked, perhaps before anybody waited for it.
    duration: Duration,
    /// Whether a fault has left the process unable to use its GPU.
    has_lost_gpu: bool,
    /// The paths of the libraries that the worker has loaded since its last reply.
    new_libraries: Vec<OsString>,
}

fn encode(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&encode(message)?)
}
