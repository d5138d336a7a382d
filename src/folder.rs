//! Finds the plugin libraries in a folder, and tells them from the libraries that they use.

use std::collections::BTreeSet;
use std::env::consts::DLL_EXTENSION;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection, ObjectSymbol, ReadCache};

use crate::error::Error;
use crate::files;

const ENTRY: &str = "scrutineer_entry";
/// The sections with the names of what a library is linked with, and of what it opens itself.
const SECTIONS_WITH_NAMES: [&str; 2] = [".dynstr", ".rodata"];

/// What a folder holds, at any depth.
pub(crate) struct Folder {
    /// The libraries to check, in sorted order.
    pub(crate) libraries: Vec<PathBuf>,
    /// The libraries that are no plugins, and were not meant as any.
    pub(crate) left_out: Vec<PathBuf>,
}

/// One library of a folder.
struct Candidate {
    /// Its links and copies too, as `libx.so` and `libx.so.1`. The nearest to the folder is first.
    paths: Vec<PathBuf>,
    /// Whether it is a well-formed library that has no entry point.
    lacks_entry: bool,
}

impl Folder {
    pub(crate) fn read(folder: &Path) -> Result<Self, Error> {
        let refusal = |cause: String| Error::path(folder)(io::Error::other(cause));
        let candidates = candidates_in(folder);
        if candidates.is_empty() {
            return Err(refusal(format!("the folder has no .{DLL_EXTENSION} files")));
        }
        let (mut unused, mut chosen): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|candidate| candidate.lacks_entry);
        let mut left_out = take_dependencies(&mut unused, &chosen);
        for candidate in unused {
            // In the folder itself, it is a plugin whose author forgot to export it. Subfolders
            // hold much else, such as cargo's macros.
            if candidate.path().parent() == Some(folder) {
                chosen.push(candidate);
            } else {
                left_out.push(candidate);
            }
        }
        if chosen.is_empty() {
            return Err(refusal(format!("none of the folder's libraries exports `{ENTRY}`")));
        }
        Ok(Self { libraries: sorted_paths(&chosen), left_out: sorted_paths(&left_out) })
    }
}

impl Candidate {
    fn path(&self) -> &Path {
        &self.paths[0]
    }

    fn is_named_in(&self, names: &BTreeSet<String>) -> bool {
        self.paths.iter().any(|path| names.contains(&file_name(path)))
    }
}

fn candidates_in(folder: &Path) -> Vec<Candidate> {
    let mut paths = files::matching(folder, &is_library);
    // A link that leads back to a folder above it is no library.
    paths.retain(|path| !path.is_dir() || fs::read_dir(path).is_err());
    paths.sort_by_key(|path| path.components().count());
    let mut candidates: Vec<Candidate> = Vec::new();
    for path in paths {
        match candidates.iter_mut().find(|known| have_same_bytes(known.path(), &path)) {
            Some(known) => known.paths.push(path),
            None => {
                let lacks_entry = has_entry(&path) == Some(false);
                candidates.push(Candidate { paths: vec![path], lacks_entry });
            }
        }
    }
    candidates
}

/// Takes from `others` those that `users` name, and those that these name in turn.
fn take_dependencies(others: &mut Vec<Candidate>, users: &[Candidate]) -> Vec<Candidate> {
    if others.is_empty() || users.is_empty() {
        return Vec::new();
    }
    let names = users.iter().filter_map(|user| libraries_named_in(user.path())).flatten().collect();
    let mut taken: Vec<_> = others.extract_if(.., |other| other.is_named_in(&names)).collect();
    let indirect = take_dependencies(others, &taken);
    taken.extend(indirect);
    taken
}

fn sorted_paths(candidates: &[Candidate]) -> Vec<PathBuf> {
    let mut paths: Vec<_> = candidates.iter().map(|found| found.path().to_owned()).collect();
    paths.sort();
    paths
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether a file is named as a library.
pub(crate) fn is_library(path: &Path) -> bool {
    is_library_name(&file_name(path))
}

/// Whether a name is like `libx.so` or `libx.so.1.2`.
fn is_library_name(name: &str) -> bool {
    let is_version = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    let Some((_, endings)) = name.split_once('.') else { return false };
    let extension = endings.rsplit('.').find(|part| !is_version(part));
    extension.is_some_and(|found| found.eq_ignore_ascii_case(DLL_EXTENSION))
}

fn have_same_bytes(one: &Path, other: &Path) -> bool {
    let length = |path: &Path| path.metadata().ok().map(|found| found.len());
    if length(one) != length(other) {
        return false;
    }
    matches!((fs::read(one), fs::read(other)), (Ok(one), Ok(other)) if one == other)
}

/// Whether a library defines the entry point, exported or not. `None` if the file is no library.
fn has_entry(path: &Path) -> Option<bool> {
    let bytes = ReadCache::new(File::open(path).ok()?);
    let library = object::File::parse(&bytes).ok()?;
    let mut symbols = library.dynamic_symbols().chain(library.symbols());
    // Mach-O puts an underscore before each name.
    let is_entry = |name: &str| name.trim_start_matches('_') == ENTRY;
    Some(symbols.any(|symbol| symbol.is_definition() && symbol.name().is_ok_and(is_entry)))
}

/// The file names of libraries among the strings of a library.
fn libraries_named_in(path: &Path) -> Option<Vec<String>> {
    let bytes = ReadCache::new(File::open(path).ok()?);
    let library = object::File::parse(&bytes).ok()?;
    let mut names = Vec::new();
    for section in SECTIONS_WITH_NAMES.iter().filter_map(|name| library.section_by_name(name)) {
        let strings = section.data().ok()?.split(|&byte| byte == 0 || byte == b'/');
        let strings = strings.flat_map(str::from_utf8);
        names.extend(strings.filter(|name| is_library_name(name)).map(str::to_owned));
    }
    Some(names)
}
