//! Finds process-wide state in source that is not built.

mod attributes;
mod documents;
mod file;
mod imports;
mod nesting;
mod reader;
mod results;
mod rules;
mod source;
mod types;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::{Error, Report, files};
use file::File;

/// The parser recurses, so it needs a large stack to reach the limit on nesting.
const STACK_BYTES: usize = 256 << 20;
/// Cargo links what is in these folders of a crate into no plugin.
const NOT_SHIPPED: [&str; 2] = ["tests", "benches"];

/// Looks for mutable statics, load-time constructors, writes to the environment and logger set-up:
/// in Rust files, and in the code blocks of their doc comments and of Markdown files.
///
/// Tests and `fn main` are left out, and so is a line with a comment `// scrutineer: allow` on it
/// or just above it. Each finding is a failure with its file and line, and a file that cannot be
/// read is an `error`. Only a path that does not exist or has no such files is an [`Error`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let file = folder.path().join("noise.rs");
/// std::fs::write(&file, "const SIZE: u32 = 8;\nstatic mut CALLS: u32 = 0;")?;
///
/// let report = scrutineer::scan([&file])?;
/// let found: Vec<_> =
///     report.failures().map(|failure| (failure.check.as_str(), failure.line)).collect();
/// assert_eq!(found, [("scan.mutable_static", Some(2))]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn scan(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Report, Error> {
    let given: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
    let mut files = read_all(shipped_paths(&given)?)?;
    remove_test_modules(&mut files, &given);
    if files.is_empty() {
        return Err(Error::Usage("nothing is selected: the folders hold only tests".to_owned()));
    }
    Ok(Report::new(results::of_files(&files), Vec::new()).collected())
}

/// Lists each Rust and Markdown file under `given` once, leaving out crates' tests and benches.
fn shipped_paths(given: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    for path in given {
        path.metadata().map_err(Error::path(path))?;
    }
    let mut paths = files::walk(given, &["rs", "md"])?;
    paths.retain(|path| is_shipped(path, given));
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(paths)
}

/// Whether `path` is outside any crate's tests and benches. A folder that the user named counts as
/// shipped.
fn is_shipped(path: &Path, given: &[PathBuf]) -> bool {
    let is_given = |folder: &Path| given.iter().any(|root| root == folder);
    !path.ancestors().take_while(|folder| !is_given(folder)).any(is_unshipped_folder)
}

fn is_unshipped_folder(folder: &Path) -> bool {
    NOT_SHIPPED.iter().any(|name| folder.ends_with(name))
        && folder.with_file_name("Cargo.toml").exists()
}

fn read_all(paths: Vec<PathBuf>) -> Result<Vec<File>, Error> {
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build()
        .map_err(|cause| Error::Worker(std::io::Error::other(cause)))?;
    Ok(pool.install(|| paths.into_par_iter().map(File::read).collect()))
}

/// Removes the files of test modules, apart from those that the user named.
fn remove_test_modules(files: &mut Vec<File>, given: &[PathBuf]) {
    let test_modules: Vec<PathBuf> = files.iter().flat_map(File::test_modules).collect();
    files.retain(|file| {
        let module = file.path.with_extension("");
        let is_test = test_modules.iter().any(|test_module| module.starts_with(test_module));
        given.contains(&file.path) || !is_test
    });
}
