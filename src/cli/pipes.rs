//! Copies the inputs that can be read only once, such as `<(...)`. A run reads each many times.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::files::Draft;

const MAX_MIB: u64 = 1024;
/// A worker has a standard input of its own.
const STANDARD_INPUT: [&str; 2] = ["/dev/stdin", "/dev/fd/0"];

/// Copies of pipes, which last as long as this does.
pub(super) struct PipeCopies {
    _drafts: Vec<Draft>,
}

impl PipeCopies {
    /// Reads each pipe among `paths` to its end, and puts the path of a copy in its place.
    pub(super) fn of<'p>(paths: impl IntoIterator<Item = &'p mut PathBuf>) -> Result<Self, Error> {
        let mut drafts = Vec::new();
        for path in paths.into_iter().filter(|path| is_read_once(path)) {
            let draft = Draft::temporary()?;
            *path = copy(path, &draft).map_err(Error::path(&path))?;
            drafts.push(draft);
        }
        Ok(Self { _drafts: drafts })
    }
}

fn is_read_once(path: &Path) -> bool {
    let is_pipe = path.metadata().is_ok_and(|found| found.file_type().is_fifo());
    is_pipe || STANDARD_INPUT.iter().any(|name| path == Path::new(name))
}

/// Fills `draft` from the pipe, and gives the draft's path.
fn copy(pipe: &Path, draft: &Draft) -> io::Result<PathBuf> {
    let max_bytes = MAX_MIB << 20;
    let copied = io::copy(&mut File::open(pipe)?.take(max_bytes + 1), &mut draft.file())?;
    if copied > max_bytes {
        let cause = format!("it is past the limit of {MAX_MIB} MiB for a pipe: save it as a file");
        return Err(io::Error::other(cause));
    }
    draft.share()
}
