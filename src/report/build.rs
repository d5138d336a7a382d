//! The files of code that a run has judged.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// A plugin's library or program, and the libraries that were loaded with it.
///
/// A library may be opened only for some seeds or plugins, so two records of one build need not
/// list the same files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Build(BTreeSet<CodeFile>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CodeFile {
    /// What the file is known by on any machine.
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) digest: String,
}

impl Build {
    /// The name of the file that holds a linked plugin.
    pub(crate) const PROGRAM: &str = "program";

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &CodeFile> {
        self.0.iter()
    }

    /// A file that was seen with two contents, and so was replaced meanwhile.
    pub(crate) fn replaced_file(&self) -> Option<&CodeFile> {
        let mut paths = BTreeSet::new();
        self.files().find(|file| !paths.insert(&file.path))
    }

    /// The name of a file that shows `other` to be another build.
    pub(crate) fn difference(&self, other: &Self) -> Option<&str> {
        self.files().map(|file| file.name.as_str()).find(|name| {
            // Files in different folders may share a name, and either record may lack some.
            let own = self.digests_of(name);
            let others = other.digests_of(name);
            !own.is_subset(&others) && !others.is_subset(&own)
        })
    }

    fn digests_of(&self, name: &str) -> BTreeSet<&str> {
        self.files().filter(|file| file.name == name).map(|file| file.digest.as_str()).collect()
    }
}

impl FromIterator<CodeFile> for Build {
    fn from_iter<I: IntoIterator<Item = CodeFile>>(files: I) -> Self {
        Self(files.into_iter().collect())
    }
}

impl AddAssign for Build {
    fn add_assign(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// The build of each library of a run, under its path as it was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Builds(BTreeMap<String, Build>);

impl Builds {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, library: String, build: Build) {
        if !build.is_empty() {
            *self.0.entry(library).or_default() += build;
        }
    }

    /// The name of a file that differs in `other`, which is of another shard of the same run.
    #[cfg(feature = "reports")]
    pub(super) fn difference<'b>(&'b self, other: &'b Self) -> Option<&'b str> {
        // Each shard lists every library of its run.
        self.0.keys().chain(other.0.keys()).find_map(|library| {
            match (self.0.get(library), other.0.get(library)) {
                (Some(own), Some(others)) => own.difference(others),
                _ => Some(library.as_str()),
            }
        })
    }
}

impl AddAssign for Builds {
    fn add_assign(&mut self, other: Self) {
        for (library, build) in other.0 {
            self.add(library, build);
        }
    }
}
