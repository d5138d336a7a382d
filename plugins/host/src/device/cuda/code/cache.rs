//! Compiled kernels on disk. Any number of processes may share the folder, and any file in it may
//! be deleted or damaged at any time: the worst that follows is a compilation.

use std::fs;
use std::hash::Hash;
use std::io::{self, Write};
use std::path::PathBuf;

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::nvrtc::Output;
use crate::folders::cache_folder;

/// Part of every key, so that a new layout never reads an old file.
const LAYOUT: &str = "scrutineer kernel 3";

/// The file for one compilation. It holds a checksum of the rest, and then the PTX, the cubin
/// and the lowered name, each after its length.
pub(super) struct CacheEntry {
    folder: PathBuf,
    path: PathBuf,
}

impl CacheEntry {
    /// The entry for `key`, which is all that decides a compilation. Without a cache there is none.
    pub(super) fn new(key: impl Hash) -> Option<Self> {
        let folder = cache_folder()?;
        let mut hash = Xxh3::new();
        (LAYOUT, key).hash(&mut hash);
        let path = folder.join(format!("{:032x}.kernel", hash.digest128()));
        Some(Self { folder, path })
    }

    /// The stored output, unless the file is missing or damaged.
    pub(super) fn read(&self) -> Option<Output> {
        let file = fs::read(&self.path).ok()?;
        let (checksum, mut body) = file.split_first_chunk()?;
        if xxh3_128(body) != u128::from_le_bytes(*checksum) {
            return None;
        }
        let ptx = String::from_utf8(take_part(&mut body)?).ok()?;
        let cubin = take_part(&mut body)?;
        let lowered_name = String::from_utf8(take_part(&mut body)?).ok()?;
        Some(Output { ptx, cubin, lowered_name })
    }

    pub(super) fn write(&self, output: &Output) -> io::Result<()> {
        let mut body = Vec::new();
        for part in [output.ptx.as_bytes(), &output.cubin, output.lowered_name.as_bytes()] {
            body.extend((part.len() as u64).to_le_bytes());
            body.extend(part);
        }
        fs::create_dir_all(&self.folder)?;
        // The file is renamed into place, so that no other process reads half of it.
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(&xxh3_128(&body).to_le_bytes())?;
        draft.write_all(&body)?;
        draft.persist(&self.path)?;
        Ok(())
    }
}

/// Takes a length and that many bytes off the front of `body`.
fn take_part(body: &mut &[u8]) -> Option<Vec<u8>> {
    let (len, rest) = body.split_first_chunk()?;
    let (part, rest) = rest.split_at_checked(u64::from_le_bytes(*len) as usize)?;
    *body = rest;
    Some(part.to_vec())
}
