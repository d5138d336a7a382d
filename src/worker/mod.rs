//! Worker processes, in which loaded plugins can crash without harm.
//!
//! A worker is this same program, started again and diverted before `main`. It is asked to open a
//! source, then to save a batch, or to prepare one subject and run checks by name. Each request and
//! each answer is a line of JSON on a socket of its own, which nothing that a plugin prints can
//! reach.

mod breadcrumb;
mod child;
mod parent;
#[allow(unsafe_code)]
mod platform;

use std::ffi::OsString;
use std::io::{self, Write};
use std::time::Duration;

use scrutineer_checks::{Errand, Exhibit, Outcome};
use scrutineer_host::DeviceKind;
use serde::{Deserialize, Serialize};

use crate::BatchFile;

pub(crate) use parent::{Ran, Worker, is_overrun, overran};
pub(crate) use platform::task_command;

/// Where a worker finds its plugins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Source {
    Builtins,
    File(OsString),
}

/// What a worker does with one plugin.
#[derive(Serialize, Deserialize)]
enum Job {
    /// On a device, and perhaps on one thread.
    Check(DeviceKind, bool),
    /// Runs the first batch, for another worker to compare with.
    Fingerprint(DeviceKind, Errand),
    Generate(BatchFile),
    Record,
    Soak(DeviceKind),
    Observe(crate::suite::Request),
}

/// What a worker says of a check.
#[derive(Serialize, Deserialize)]
struct Answer {
    outcome: Outcome,
    exhibit: Exhibit,
    /// How long it ran, which may have been before anybody waited for it.
    took: Duration,
    /// Whether a fault has left the process unable to use its GPU.
    lost_gpu: bool,
}

fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}
