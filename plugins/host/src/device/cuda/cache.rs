//! Compiled kernels on disk. Any number of processes may share the folder, and any file in it may
//! be deleted or damaged at any time: the worst that follows is a compilation.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};

use super::nvrtc::Output;

/// Part of every key, so that a new layout never reads an old file.
const LAYOUT: &str = "scrutineer kernel 1";

pub(super) struct Entry(Option<PathBuf>);

fn folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache =
        || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("SCRUTINEER_CACHE").or_else(|| Some(user_cache()?.join("scrutineer")))
}

impl Entry {
    /// The entry for all that decides a compilation.
    pub(super) fn new(key: &[&str]) -> Self {
        let mut hash = Sha256::new();
        for part in [LAYOUT].iter().chain(key) {
            hash.update(part.len().to_le_bytes());
            hash.update(part);
        }
        Self(folder().map(|folder| folder.join(format!("{:x}.kernel", hash.finalize()))))
    }

    pub(super) fn read(&self) -> Option<Output> {
        let file = fs::read(self.0.as_ref()?).ok()?;
        let (checksum, body) = file.split_first_chunk::<32>()?;
        let (ptx_len, products) =
            body.split_first_chunk().filter(|_| Sha256::digest(body)[..] == checksum[..])?;
        let (ptx, cubin) = products.split_at_checked(u64::from_le_bytes(*ptx_len) as usize)?;
        Some(Output { ptx: ptx.to_vec(), cubin: cubin.to_vec() })
    }

    pub(super) fn write(&self, output: &Output) -> io::Result<()> {
        let Some((path, folder)) = self.0.as_ref().and_then(|path| Some((path, path.parent()?)))
        else {
            return Ok(());
        };
        let body =
            [&(output.ptx.len() as u64).to_le_bytes()[..], &output.ptx, &output.cubin].concat();
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&[&Sha256::digest(&body)[..], &body].concat())?;
        Ok(draft.persist(path).map(drop)?)
    }
}
