//! Finds out which build of a plugin is running.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::{Object, ReadCache};
use parking_lot::Mutex;
use scrutineer_checks::internal::loaded_libraries;
use xxhash_rust::xxh3::Xxh3;

use super::worker::own_program;
use crate::report::{Build, CodeFile};

/// The libraries in these folders, and in those that begin alike, are the system's own.
const SYSTEM_FOLDERS: [&str; 3] = ["/lib", "/usr/lib", "/System/"];
/// The kit itself opens the CUDA driver and NVRTC.
const SYSTEM_NAMES: [&str; 3] = ["libcuda.so", "libnvidia-", "libnvrtc"];
/// A library with such a path is the kit's own, as the emulator is.
const OPEN_FILES: &str = "/proc";
/// A larger file is known by the hash that its linker made of it, if it has one.
const MAX_READ_BYTES: u64 = 4 << 20;

/// All the files that the workers of one plugin have loaded. Its clones share them.
#[derive(Clone, Debug, Default)]
pub(super) struct BuildLog(Arc<Mutex<Build>>);

impl BuildLog {
    pub(super) fn starting_from(build: Build) -> Self {
        Self(Arc::new(Mutex::new(build)))
    }

    pub(super) fn add(&self, build: Build) {
        *self.0.lock() += build;
    }

    pub(super) fn read(&self) -> Build {
        self.0.lock().clone()
    }
}

/// The plugin's own `library`, with those of the `loaded` ones that are not the system's.
pub(super) fn of_library(library: &Path, loaded: &[impl AsRef<Path>]) -> Build {
    let others = loaded.iter().map(AsRef::as_ref).filter(|path| !is_of_system(path));
    others.chain([library]).filter_map(library_file).collect()
}

/// The source files of a script.
pub(super) fn of_files(files: &[impl AsRef<Path>]) -> Build {
    files.iter().map(AsRef::as_ref).filter_map(library_file).collect()
}

/// This program, with the libraries that it has loaded and that are not the system's.
pub(super) fn of_this_process() -> Build {
    let loaded = loaded_libraries();
    let libraries = loaded.iter().filter(|path| !is_of_system(path));
    libraries.filter_map(|path| library_file(path)).chain(program_file()).collect()
}

/// Whether the file's path now holds something else. A file that is gone does not count.
#[cfg(feature = "soak")]
pub(crate) fn is_outdated(file: &CodeFile) -> bool {
    digest(file.path.as_ref()).is_ok_and(|digest| digest != file.digest)
}

fn is_of_system(library: &Path) -> bool {
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    let real_path = library.canonicalize().unwrap_or_default();
    let real_path = real_path.to_string_lossy();
    library.starts_with(OPEN_FILES)
        || SYSTEM_NAMES.iter().any(|start| name.starts_with(start))
        || SYSTEM_FOLDERS.iter().any(|start| real_path.starts_with(start))
}

/// A library that was made for the moment may be gone already.
fn library_file(path: &Path) -> Option<CodeFile> {
    Some(CodeFile {
        name: path.file_name()?.to_string_lossy().into_owned(),
        path: std::path::absolute(path).ok()?.to_string_lossy().into_owned(),
        digest: digest(path).ok()?,
    })
}

fn program_file() -> Option<CodeFile> {
    Some(CodeFile {
        name: Build::PROGRAM.to_owned(),
        path: std::env::current_exe().ok()?.to_string_lossy().into_owned(),
        digest: digest(&own_program().ok()?).ok()?,
    })
}

/// Changes whenever a file is written or replaced.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stamp {
    path: PathBuf,
    inode: u64,
    len: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path, metadata: &Metadata) -> Self {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Self { path: path.to_owned(), inode: metadata.ino(), len: metadata.len(), changed }
    }
}

/// A hash of what the file holds. Each file is read once.
fn digest(path: &Path) -> io::Result<String> {
    static KNOWN: Mutex<BTreeMap<Stamp, String>> = Mutex::new(BTreeMap::new());
    let stamp = Stamp::of(path, &path.metadata()?);
    if let Some(known) = KNOWN.lock().get(&stamp) {
        return Ok(known.clone());
    }
    let digest = format!("{:016x}", hash(File::open(path)?, stamp.len)?);
    KNOWN.lock().insert(stamp, digest.clone());
    Ok(digest)
}

fn hash(mut file: File, len: u64) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    if len > MAX_READ_BYTES
        && let Some(id) = build_id(&file)
    {
        hasher.update(&id);
        hasher.update(&len.to_le_bytes());
    } else {
        file.rewind()?;
        io::copy(&mut file, &mut hasher)?;
    }
    Ok(hasher.digest())
}

fn build_id(file: &File) -> Option<Vec<u8>> {
    let cache = ReadCache::new(file);
    let parsed = object::File::parse(&cache).ok()?;
    let of_elf = parsed.build_id().ok()?.map(Vec::from);
    of_elf.or(parsed.mach_uuid().ok()?.map(Vec::from))
}
