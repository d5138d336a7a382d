//! Runs a program, or a part of a test, in a process that inherits nothing by accident.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, fmt};

use scrutineer_host::DeviceKind;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::process::{self, Ended, describe_end, with_stderr};
use crate::report::test_name;

/// The variables that a program needs to find other programs and its libraries.
const INHERITED: [&str; 8] = [
    "PATH",
    "HOME",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
];
const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";
const INHERITED_FOR_GPU: [&str; 8] = [
    VISIBLE_GPUS,
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_ROOT",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    "SCRUTINEER_NVRTC",
    "SCRUTINEER_CACHE",
];
const DEVICE: &str = "SCRUTINEER_DEVICE";
/// Set in the process that [`FreshProcess::call`] starts.
const CALLED: &str = "SCRUTINEER_CALLED";
const STDERR_LINES: usize = 20;

/// A process with a scrubbed environment, a chosen device and a time limit. Whatever it starts ends
/// with it.
///
/// It inherits only `PATH`, `HOME`, `TMPDIR`, the library path and the homes of cargo and rustup.
/// `SCRUTINEER_DEVICE` names its device, and no GPU is visible unless that is `cuda`.
///
/// ```
/// # use std::time::Duration;
/// # use scrutineer::testing::FreshProcess;
/// let script = r#"echo starting; echo "[\"$SCRUTINEER_DEVICE\", $LEVEL]""#;
/// let process = FreshProcess::new("sh", Duration::from_secs(60)).args(["-c", script]);
/// let said: (String, u32) = process.env("LEVEL", "3").run()?.last_json()?;
/// assert_eq!(said, ("cpu".to_owned(), 3));
/// # Ok::<(), scrutineer::testing::ProcessError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing starts until `run` or `call`"]
pub struct FreshProcess {
    program: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    device: DeviceKind,
    timeout: Duration,
}

/// A process that ended in time.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a failed process fails no test by itself: call `check` or `last_json`"]
pub struct Finished {
    program: PathBuf,
    /// How the process ended.
    pub status: ExitStatus,
    /// The last 16 MiB of the process's standard output.
    pub stdout: String,
    /// The last 16 MiB of the process's standard error.
    pub stderr: String,
}

/// Why a process gave no result. It debugs as it displays, so that a test shows it readably.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named for what they hold")]
pub enum ProcessError {
    /// The process did not start.
    #[error("cannot start {}: {cause}", program.display())]
    Start { program: PathBuf, cause: io::Error },
    /// The process ran out of time, and was killed.
    #[error("{} {}", program.display(), with_stderr(crate::process::describe_timeout(*timeout, ""), stderr, STDERR_LINES))]
    Timeout { program: PathBuf, timeout: Duration, stderr: String },
    /// The process crashed, or its status is not 0.
    #[error("{} {}", program.display(), with_stderr(describe_end(*status), stderr, STDERR_LINES))]
    Failed { program: PathBuf, status: ExitStatus, stderr: String },
    /// The last line that the process printed is not the JSON that was wanted.
    #[error("the last line of {} is not JSON of that type: {cause}. It is: {line}", program.display())]
    Json { program: PathBuf, line: String, cause: String },
}

impl fmt::Debug for ProcessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::printable(&self.to_string()))
    }
}

impl FreshProcess {
    /// Prepares to run `program` on the CPU, and to kill it after `timeout`.
    pub fn new(program: impl Into<PathBuf>, timeout: Duration) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            folder: None,
            device: DeviceKind::Cpu,
            timeout,
        }
    }

    /// Prepares to run the current test again, alone, for [`call`](Self::call).
    pub fn this_test(timeout: Duration) -> Self {
        let only_this = ["--exact", &test_name(), "--include-ignored", "--nocapture"];
        Self::new(env::current_exe().unwrap_or_default(), timeout).args(only_this)
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Sets the working directory.
    pub fn current_dir(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(folder.as_ref().to_owned()), ..self }
    }

    /// Chooses the device. For CUDA the process also inherits the variables that say which GPUs it
    /// may use and where NVRTC is.
    pub fn device(self, device: DeviceKind) -> Self {
        Self { device, ..self }
    }

    /// Runs the process to its end.
    pub fn run(&self) -> Result<Finished, ProcessError> {
        let program = self.program.clone();
        let Ended { status, stdout, stderr } = match process::run(&mut self.command(), self.timeout)
        {
            Ok(ended) => ended,
            Err(cause) => return Err(ProcessError::Start { program, cause }),
        };
        match status {
            Some(status) => Ok(Finished { program, status, stdout, stderr }),
            None => Err(ProcessError::Timeout { program, timeout: self.timeout, stderr }),
        }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command.env_clear();
        inherit(&mut command, &INHERITED);
        match self.device {
            DeviceKind::Cpu => {
                command.env(VISIBLE_GPUS, "");
            }
            DeviceKind::Cuda => inherit(&mut command, &INHERITED_FOR_GPU),
            // The emulator needs NVRTC, and the process must not reach a GPU.
            DeviceKind::Emulated => {
                inherit(&mut command, &INHERITED_FOR_GPU);
                command.env(VISIBLE_GPUS, "");
            }
        }
        command.env(DEVICE, self.device.to_string());
        command.envs(self.env.iter().cloned());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    /// Gives what `body` returns in the new process of [`this_test`](Self::this_test), which runs
    /// the test up to this call and then ends.
    ///
    /// ```test_harness
    /// # use std::time::Duration;
    /// # use scrutineer::testing::{FreshProcess, ProcessError};
    /// #[test]
    /// fn the_level_comes_from_the_environment() -> Result<(), ProcessError> {
    ///     let process = FreshProcess::this_test(Duration::from_secs(60)).env("LEVEL", "3");
    ///     assert_eq!(process.call(|| std::env::var("LEVEL").unwrap())?, "3");
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Panics
    /// At a second call in one test, which the new process would never reach.
    #[track_caller]
    pub fn call<T: Serialize + DeserializeOwned>(
        self,
        body: impl FnOnce() -> T,
    ) -> Result<T, ProcessError> {
        thread_local!(static HAS_CALLED: Cell<bool> = const { Cell::new(false) });
        assert!(!HAS_CALLED.replace(true), "a test can make only one such call: split it");
        if env::var_os(CALLED).is_some() {
            let json = serde_json::to_string(&body()).expect("the result has a JSON form");
            let is_written = writeln!(io::stdout(), "\n{json}").is_ok();
            std::process::exit(if is_written { 0 } else { 1 });
        }
        self.env(CALLED, "1").run()?.last_json()
    }
}

/// Passes on to `command` those of `variables` that are set in this process.
fn inherit(command: &mut Command, variables: &[&str]) {
    for name in variables {
        if let Some(value) = env::var_os(name) {
            command.env(name, value);
        }
    }
}

impl Finished {
    /// Returns an error with the end of standard error, unless the process succeeded.
    pub fn check(&self) -> Result<(), ProcessError> {
        if self.status.success() {
            return Ok(());
        }
        Err(ProcessError::Failed {
            program: self.program.clone(),
            status: self.status,
            stderr: self.stderr.clone(),
        })
    }

    /// [Checks](Self::check) the process, and reads the last line that it printed. An error names
    /// the field that does not fit.
    pub fn last_json<T: DeserializeOwned>(&self) -> Result<T, ProcessError> {
        self.check()?;
        let line = self.stdout.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        parse_json(line).map_err(|cause| ProcessError::Json {
            program: self.program.clone(),
            line: process::last_lines(line, 1),
            cause,
        })
    }
}

/// Parses all of `text`. An error names the field that does not fit.
fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| error.to_string())?;
    json.end().map_err(|error| error.to_string())?;
    Ok(value)
}
