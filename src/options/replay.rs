//! The option `replay`, which holds a replay or names a file that does.

use std::fs;
use std::path::{Path, PathBuf};

use scrutineer_checks::Replay;
use scrutineer_host::cache_folder;
use xxhash_rust::xxh3::xxh3_64;

use super::Options;
use crate::error::Error;

/// The most characters of a replay that a repeat line holds itself.
const MAX_INLINE: usize = 200;
const MAX_FILE_BYTES: u64 = 256 << 20;
/// What comes before the name of a file.
const FILE_MARK: char = '@';

impl Options {
    /// The replay that is set, if one is.
    pub(crate) fn read_replay(&self) -> Result<Option<Replay>, Error> {
        let Some(option) = &self.replay else { return Ok(None) };
        let text = match option.strip_prefix(FILE_MARK) {
            Some(path) => &read(Path::new(path))?,
            None => option,
        };
        let replay = text.trim_start_matches('\u{feff}').parse();
        replay
            .map(Some)
            .map_err(|cause| Error::usage(format!("the replay is not valid, as {cause}")))
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let about = path.metadata().map_err(Error::path(path))?;
    if !about.is_file() || about.len() > MAX_FILE_BYTES {
        let most = MAX_FILE_BYTES >> 20;
        return Err(Error::usage(format!("{} is no file of at most {most} MiB", path.display())));
    }
    fs::read_to_string(path).map_err(Error::path(path))
}

/// The option for the text of a replay. A long one is saved in the cache, if there is one.
pub(crate) fn replay_option(text: &str) -> String {
    let file = (text.len() > MAX_INLINE).then(|| save(text)).flatten();
    match file.as_deref().and_then(Path::to_str) {
        Some(file) => format!("{FILE_MARK}{file}"),
        None => text.to_owned(),
    }
}

fn save(text: &str) -> Option<PathBuf> {
    let folder = cache_folder()?.join("replays");
    fs::create_dir_all(&folder).ok()?;
    let path = folder.join(format!("{:016x}.txt", xxh3_64(text.as_bytes())));
    // Another run may be reading a file of that name.
    let draft = tempfile::NamedTempFile::new_in(&folder).ok()?;
    fs::write(&draft, text).ok()?;
    draft.persist(&path).ok()?;
    Some(path)
}
