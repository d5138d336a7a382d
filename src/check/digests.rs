//! The file of digests that the check `drift` holds plugins to.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use scrutineer_checks::internal::{Recording, counted};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::files::{self, Destination, known_format};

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
}

impl Digests {
    pub(crate) fn new(subjects: Recordings) -> Self {
        Self { format: FORMAT, subjects }
    }

    pub(super) fn into_recordings(self) -> Recordings {
        self.subjects
    }

    /// Reads a file of at most 64 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let unusable = |cause: String| {
            let path = path.display();
            Error::usage(format!("cannot read the digests in {path}: {cause}. Record them again"))
        };
        let text = files::read_text(path, MAX_MIB)?;
        let digests: Self =
            serde_json::from_str(&text).map_err(|cause| unusable(cause.to_string()))?;
        for (name, recording) in &digests.subjects {
            if recording.seeds() == 0 {
                return Err(unusable(format!("`{name}` has no seeds")));
            }
        }
        Ok(digests)
    }

    /// Writes the digests as JSON. An old file stays whole until the new one is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        Destination::prepare(path.as_ref(), &[])?.write(&self.to_json()?)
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
