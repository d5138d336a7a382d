//! Keeps a copy of each report of a test run, if the environment asks for that.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::UNIX_EPOCH;
use std::{env, fs, process, thread};

use super::Report;
use crate::error::Error;
use crate::text::printable;

const FOLDER_VARIABLE: &str = "SCRUTINEER_REPORTS";
const MAX_NAME_LETTERS: usize = 100;

impl Report {
    /// Writes a copy to the folder that the environment names, if it names one. A failure to write
    /// changes no verdict.
    pub(crate) fn collected(self) -> Self {
        let folder = env::var_os(FOLDER_VARIABLE).unwrap_or_default();
        if !folder.is_empty()
            && let Err(cause) = self.keep_in(folder.as_ref())
        {
            let cause = printable(&cause.to_string());
            let _ = writeln!(io::stderr(), "scrutineer: for {FOLDER_VARIABLE}, {cause}");
        }
        self
    }

    fn keep_in(&self, folder: &Path) -> Result<(), Error> {
        fs::create_dir_all(folder).map_err(Error::path(folder))?;
        self.save(folder.join(unique_file_name()))
    }
}

/// Each copy has a file of its own, since tests may run in many processes.
fn unique_file_name() -> String {
    static COPIES: AtomicUsize = AtomicUsize::new(0);
    let test = test_name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let copy = COPIES.fetch_add(1, Ordering::Relaxed);
    format!("{test:.MAX_NAME_LETTERS$}-{now}-{}-{copy}.json", process::id())
}

/// The name of the running test, which test harnesses give to its thread.
pub(crate) fn test_name() -> String {
    thread::current().name().unwrap_or("test").to_owned()
}
