//! The file of digests that the check `drift` holds plugins to.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use scrutineer_checks::internal::{Recording, counted};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::files::{self, Destination, FileKind, known_format};

/// The version of the file.
const FORMAT: u32 = 1;
const MAX_MIB: u64 = 64;

/// The recording of each plugin, by its name.
pub(crate) type Recordings = BTreeMap<String, Recording>;

/// What generators and environments gave for each seed. [`Kit::against`](crate::Kit::against)
/// holds them to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use = "digests are of use only once they are saved"]
pub struct Digests {
    #[serde(deserialize_with = "known_format::<_, FORMAT>")]
    format: u32,
    subjects: Recordings,
    /// The path of the library that each plugin came from, if it came from one. Version 0.1 saved
    /// none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    libraries: BTreeMap<String, PathBuf>,
}

impl Digests {
    pub(crate) const FILE_KIND: FileKind =
        FileKind { name: "a file of digests", matches: |path| Self::open(path).is_ok() };

    pub(crate) fn empty() -> Self {
        Self { format: FORMAT, subjects: BTreeMap::new(), libraries: BTreeMap::new() }
    }

    /// Adds a plugin's recording, in place of any that it had.
    pub(crate) fn insert(&mut self, plugin: &str, recording: Recording, library: Option<&Path>) {
        self.subjects.insert(plugin.to_owned(), recording);
        // JSON cannot hold a path that is not UTF-8.
        match library.filter(|path| path.to_str().is_some()) {
            Some(path) => {
                let path = path.strip_prefix(".").unwrap_or(path);
                self.libraries.insert(plugin.to_owned(), path.to_owned())
            }
            None => self.libraries.remove(plugin),
        };
    }

    pub(crate) fn recordings(&self) -> &Recordings {
        &self.subjects
    }

    pub(super) fn library_of(&self, plugin: &str) -> Option<&Path> {
        self.libraries.get(plugin).map(PathBuf::as_path)
    }

    /// Reads a file of at most 64 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let unusable = |cause: String| {
            let path = path.display();
            Error::usage(format!(
                "cannot read the digests in {path}: {cause}. Record them again, into a new file"
            ))
        };
        let text = files::read_text(path, MAX_MIB)?;
        let digests: Self =
            serde_json::from_str(&text).map_err(|cause| unusable(cause.to_string()))?;
        for (name, recording) in &digests.subjects {
            if recording.seeds() == 0 {
                return Err(unusable(format!("`{name}` has no seeds")));
            }
            if recording.steps() == Some(0) {
                return Err(unusable(format!("`{name}` has no steps")));
            }
        }
        Ok(digests)
    }

    /// Writes the digests as JSON. If the file already holds digests, those of other plugins are
    /// kept. A file that holds anything else is not replaced.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let destination = Destination::prepare(path.as_ref(), Self::FILE_KIND, &[])?;
        // Tests that run at once may each save a plugin to the same file.
        let _lock = destination.lock_folder();
        let mut all = match destination.earlier_file() {
            Some(file) => Self::open(file)?,
            None => Self::empty(),
        };
        for (name, recording) in &self.subjects {
            all.insert(name, recording.clone(), self.library_of(name));
        }
        destination.write(&all.to_json()?)
    }

    /// The text of the file.
    pub fn to_json(&self) -> Result<String, Error> {
        let text = serde_json::to_string_pretty(self).expect("digests are plain data") + "\n";
        if text.len() as u64 > MAX_MIB << 20 {
            return Err(Error::usage(format!(
                "the digests are past the limit of {MAX_MIB} MiB: record fewer seeds"
            )));
        }
        Ok(text)
    }
}

impl fmt::Display for Digests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        for (name, recording) in &self.subjects {
            parts.push(format!("{} of `{name}`", counted(recording.seeds(), "seed")));
        }
        f.write_str(&parts.join(", "))
    }
}
