//! Compiled kernels on disk. Any number of processes may share the folder, and any file in it may
//! be deleted or damaged at any time: the worst that follows is a compilation.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::locate::path_variable;
use super::nvrtc::Output;

/// Part of every key, so that a new layout never reads an old file.
const LAYOUT: &str = "scrutineer kernel 2";

/// The file for one compilation. It holds a checksum of the rest, the length of the PTX,
/// the PTX and the cubin.
pub(super) struct CacheEntry {
    folder: PathBuf,
    path: PathBuf,
}

fn cache_folder() -> Option<PathBuf> {
    if let Some(chosen) = path_variable("SCRUTINEER_CACHE") {
        return Some(chosen);
    }
    let user_cache = match path_variable("XDG_CACHE_HOME") {
        Some(folder) => folder,
        None => path_variable("HOME")?.join(".cache"),
    };
    Some(user_cache.join("scrutineer"))
}

impl CacheEntry {
    /// The entry for `key`, which is all that decides a compilation. Without a cache there is none.
    pub(super) fn new(key: &[&str]) -> Option<Self> {
        let folder = cache_folder()?;
        let mut hash = Xxh3::new();
        for part in [LAYOUT].iter().chain(key) {
            hash.update(&part.len().to_le_bytes());
            hash.update(part.as_bytes());
        }
        let path = folder.join(format!("{:032x}.kernel", hash.digest128()));
        Some(Self { folder, path })
    }

    /// The stored output, unless the file is missing or damaged.
    pub(super) fn read(&self) -> Option<Output> {
        let file = fs::read(&self.path).ok()?;
        let (checksum, body) = file.split_first_chunk()?;
        if xxh3_128(body) != u128::from_le_bytes(*checksum) {
            return None;
        }
        let (ptx_len, products) = body.split_first_chunk()?;
        let (ptx, cubin) = products.split_at_checked(u64::from_le_bytes(*ptx_len) as usize)?;
        Some(Output { ptx: ptx.to_vec(), cubin: cubin.to_vec() })
    }

    pub(super) fn write(&self, output: &Output) -> io::Result<()> {
        let mut body = (output.ptx.len() as u64).to_le_bytes().to_vec();
        body.extend(&output.ptx);
        body.extend(&output.cubin);
        fs::create_dir_all(&self.folder)?;
        // The file is renamed into place, so that no other process reads half of it.
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(&xxh3_128(&body).to_le_bytes())?;
        draft.write_all(&body)?;
        draft.persist(&self.path)?;
        Ok(())
    }
}
