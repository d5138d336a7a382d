//! Runs before `main` in every program that links the kit, so that a test program can be its own
//! worker. This is the one file that lists the jobs.

use std::{env, io, panic};

use crate::check::CheckJob;
use crate::runner::worker::{self, KnownJob};
use crate::runner::{FingerprintJob, HeapJob};

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = divert;

extern "C" fn divert() {
    serve_if_marked(str::to_owned);
}

/// Does for the process of a [language](crate::language) what is otherwise done before `main`.
/// Call it while the process has one thread.
pub fn serve_for_language() {
    serve_if_marked(worker::mark_for_language);
}

/// Never returns in a process that the kit has started for its own work.
fn serve_if_marked(name_of: fn(&str) -> String) {
    #[cfg(feature = "soak")]
    if let Some(task) = take_variable(&name_of(crate::tools::soak::TASK_MARK)) {
        exit_after(|| crate::tools::soak::serve_task(&task));
    }
    if take_variable(&name_of(worker::MARK)).is_some() {
        // The programs that a plugin starts could not load the kit's library.
        if worker::is_in_a_library() {
            take_variable(worker::PRELOAD);
        }
        exit_after(|| worker::serve(&known_jobs()));
    }
}

fn known_jobs() -> Vec<KnownJob> {
    vec![
        KnownJob::of::<CheckJob>(),
        KnownJob::of::<FingerprintJob>(),
        KnownJob::of::<HeapJob>(),
        #[cfg(feature = "generate")]
        KnownJob::of::<crate::tools::generate::GenerateJob>(),
        #[cfg(feature = "record")]
        KnownJob::of::<crate::tools::record::RecordJob>(),
        #[cfg(feature = "soak")]
        KnownJob::of::<crate::tools::soak::SoakJob>(),
        #[cfg(feature = "suites")]
        KnownJob::of::<crate::tools::suite::ObserveJob>(),
    ]
}

/// Removes a variable, so that the programs which this process starts are not diverted too.
fn take_variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    // SAFETY: no other thread exists before `main`, or when a language's process asks to serve.
    unsafe { env::remove_var(name) };
    Some(value)
}

fn exit_after(work: impl FnOnce() -> io::Result<()> + panic::UnwindSafe) -> ! {
    let status = match panic::catch_unwind(work) {
        Ok(Ok(())) => 0,
        _ => 1,
    };
    // SAFETY: it only ends the process, without the exit handlers that a plugin may have left.
    unsafe { libc::_exit(status) }
}
