//! The commands that start workers.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::OnceLock;
use std::{env, io};

use scrutineer_checks::internal::Variation;

use super::platform::own_library;
use super::sanitizers;
use crate::language::Language;

/// The environment variable that makes this program a worker.
pub(crate) const MARK: &str = "SCRUTINEER_WORKER";
pub(crate) const PRELOAD: &str = "LD_PRELOAD";

/// The name of a `mark` for a process of a language, which must not be diverted until that is ready.
pub(crate) fn mark_for_language(mark: &str) -> String {
    format!("{mark}_OF_LANGUAGE")
}

/// A path that leads to this program, on Linux even after a rebuild has replaced its file.
pub(in crate::runner) fn own_program() -> io::Result<PathBuf> {
    // Under Valgrind, the system would take that path to mean Valgrind.
    if cfg!(target_os = "linux") && !is_under_valgrind() {
        Ok("/proc/self/exe".into())
    } else {
        env::current_exe()
    }
}

/// Valgrind preloads libraries of its own into each program that it runs.
pub(crate) fn is_under_valgrind() -> bool {
    env::var(PRELOAD).is_ok_and(|libraries| libraries.contains("/vgpreload_core-"))
}

/// The command that starts this program again, as a worker.
pub(super) fn for_native_code(sanitizer_runtime: Option<&OsStr>) -> io::Result<Command> {
    let mut command = Command::new(own_program()?);
    // If the program were not diverted, a test harness would reject the argument and not run its
    // tests again.
    command.arg0("scrutineer-worker").arg("--scrutineer-worker").env(MARK, "1");
    // A plugin that adopts the user's locale then leaves "C", whatever the user's is.
    command.env("LC_ALL", "C.UTF-8");
    sanitizers::set_options(&mut command);
    let mut preloaded: Vec<OsString> = sanitizer_runtime.iter().map(OsString::from).collect();
    // Loaded first, a library diverts the program and has its hooks in place as a program would.
    if let Some(library) = own_library() {
        preloaded.push(path_without_spaces(library)?.into());
    }
    if !preloaded.is_empty() {
        command.env(PRELOAD, preloaded.join(OsStr::new(":")));
    }
    Ok(command)
}

/// The loader takes a space or a colon for the end of a path.
fn path_without_spaces(own_library: PathBuf) -> io::Result<String> {
    static OPEN: OnceLock<File> = OnceLock::new();
    let opened = File::open(own_library)?;
    let descriptor = OPEN.get_or_init(|| opened).as_raw_fd();
    Ok(format!("/proc/{}/fd/{descriptor}", process::id()))
}

/// The command that starts a worker for a script.
pub(super) fn for_script(language: &dyn Language, variation: Option<Variation>) -> Command {
    let (program, arguments) = language.command().split_first().expect("a command has a program");
    let number = variation.map_or(0, |Variation(index)| index + 1);
    let mut command = Command::new(program);
    command.args(arguments).env(mark_for_language(MARK), "1");
    command.envs([language.variable_of_worker(number)]);
    command
}
