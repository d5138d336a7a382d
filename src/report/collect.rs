//! Keeps a copy of each report of a test run, if the environment asks for that.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Report, printable};
use crate::Error;

const FOLDER: &str = "SCRUTINEER_REPORTS";

impl Report {
    /// Each copy has a file of its own, since tests may run in many processes. A failure to write
    /// one changes no verdict.
    pub(crate) fn collected(self) -> Self {
        if let Some(folder) = std::env::var_os(FOLDER).filter(|it| !it.is_empty())
            && let Err(cause) = self.keep_in(folder.as_ref())
        {
            let _ = writeln!(
                io::stderr(),
                "scrutineer: for {FOLDER}, {}",
                printable(&cause.to_string())
            );
        }
        self
    }

    fn keep_in(&self, folder: &Path) -> Result<(), Error> {
        static KEPT: AtomicUsize = AtomicUsize::new(0);
        let test = String::from_iter(
            test_name()
                .chars()
                .take(100)
                .map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }),
        );
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let name = format!(
            "{test}-{now}-{}-{}.json",
            std::process::id(),
            KEPT.fetch_add(1, Ordering::Relaxed)
        );
        std::fs::create_dir_all(folder).map_err(Error::path(folder))?;
        self.save(folder.join(name))
    }
}

/// Test harnesses name a thread after its test.
pub(crate) fn test_name() -> String {
    std::thread::current().name().unwrap_or("test").to_owned()
}
