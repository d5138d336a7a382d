//! Reads all that a compilation reads, apart from the toolkit's own headers.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::Hash;
use std::path::{self, Path, PathBuf};

use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3;

use crate::device::CudaSource;

/// The file name under which code that was given as text is compiled. It is the same for all
/// kernels, so that those of one text share a module.
const GIVEN_SOURCE: &str = "/scrutineer/scrutineer-given.cu";
/// Its last part, which is all that the emulator's messages have.
const GIVEN_FILE: &str = "scrutineer-given.cu";

/// Returns `text` with `<kernel>.cu` as the file name of code that was given as text.
pub(in crate::device::cuda) fn name_given_source(text: &str, kernel: &str) -> String {
    let name = format!("{kernel}.cu");
    text.replace(GIVEN_SOURCE, &name).replace(GIVEN_FILE, &name)
}

/// A source, as it is now.
pub(super) struct Input<'a> {
    pub(super) source: &'a CudaSource,
    /// The absolute path of the file.
    pub(super) path: PathBuf,
    pub(super) text: Cow<'a, str>,
    /// These are absolute too, since NVRTC repeats them in the PTX.
    pub(super) include_folders: Vec<PathBuf>,
    pub(super) summary: Summary,
}

/// What a scan of the code and its headers found.
#[derive(Clone, Default)]
pub(super) struct Summary {
    /// A hash of the code, the files that it includes and its options. The entry is no part of it.
    pub(super) fingerprint: u128,
    /// Whether the fingerprint may have missed a file, because a macro names it.
    pub(super) has_computed_include: bool,
    /// The names that are included in quotes, and that lead to a file.
    pub(super) own_headers: BTreeSet<String>,
}

impl<'a> Input<'a> {
    /// The error is the rest of a sentence about the kernel.
    pub(super) fn read(source: &'a CudaSource) -> Result<Self, String> {
        let (path, text) = match &source.file {
            Some(file) => (absolute(file), read_file(file)?.into()),
            None => (GIVEN_SOURCE.into(), Cow::Borrowed(&*source.text)),
        };
        let include_folders = source.include_folders.iter().map(|path| absolute(path)).collect();
        let mut input = Self { source, path, text, include_folders, summary: Summary::default() };
        input.summary = input.scan_unless_known();
        Ok(input)
    }

    /// Every instance registers the same long translations, which are known by their address.
    fn scan_unless_known(&self) -> Summary {
        type Key = (usize, usize, u8);
        static KNOWN: Mutex<BTreeMap<Key, Summary>> = Mutex::new(BTreeMap::new());
        let CudaSource { text: Cow::Borrowed(text), file: None, language, defines, .. } =
            self.source
        else {
            return self.scan();
        };
        if !defines.is_empty() || !self.include_folders.is_empty() {
            return self.scan();
        }
        let key = (text.as_ptr().addr(), text.len(), *language as u8);
        KNOWN.lock().entry(key).or_insert_with(|| self.scan()).clone()
    }

    fn scan(&self) -> Summary {
        let mut scan = Scan {
            folders: &self.include_folders,
            hash: Xxh3::new(),
            seen: BTreeSet::new(),
            summary: Summary::default(),
        };
        (self.source.language, &self.source.defines, &self.include_folders).hash(&mut scan.hash);
        scan.add(&self.path, &self.text);
        Summary { fingerprint: scan.hash.digest128(), ..scan.summary }
    }
}

fn absolute(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

fn read_file(path: &Path) -> Result<String, String> {
    match fs::read(path) {
        // Old sources have comments in other encodings.
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) => {
            Err(format!("is in {}, which cannot be read: {cause}", absolute(path).display()))
        }
    }
}

/// Hashes a file and all that it may include. It heeds no `#if`, and so errs by taking too much.
struct Scan<'a> {
    folders: &'a [PathBuf],
    hash: Xxh3,
    seen: BTreeSet<PathBuf>,
    summary: Summary,
}

impl Scan<'_> {
    fn add(&mut self, path: &Path, text: &str) {
        (path, text).hash(&mut self.hash);
        for operand in text.lines().filter_map(include_operand) {
            let Some(name) = header_name(operand) else {
                self.summary.has_computed_include = true;
                continue;
            };
            let is_found = self.add_header(name, path);
            if is_found && operand.starts_with('"') {
                self.summary.own_headers.insert(name.to_owned());
            }
        }
    }

    /// Adds each file that `name` could mean in the file `includer`. Says whether there is one.
    fn add_header(&mut self, name: &str, includer: &Path) -> bool {
        let mut is_found = false;
        let folders = self.folders.iter().map(PathBuf::as_path);
        for folder in includer.parent().into_iter().chain(folders) {
            let path = folder.join(name);
            let Ok(real_path) = path.canonicalize() else { continue };
            is_found = true;
            if self.seen.insert(real_path)
                && let Ok(text) = read_file(&path)
            {
                self.add(&path, &text);
            }
        }
        is_found
    }
}

/// What follows `#include` on this line, if it is such a line.
fn include_operand(line: &str) -> Option<&str> {
    let directive = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix('#')?;
    Some(directive.trim_start().strip_prefix("include")?.trim_start())
}

/// The `name` of `"name"` or `<name>`.
fn header_name(operand: &str) -> Option<&str> {
    let (name, _) = operand.strip_prefix(['"', '<'])?.split_once(['"', '>'])?;
    Some(name)
}
