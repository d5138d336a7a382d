//! The folder from which a soak resumes.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use scrutineer_host::files_in;
use scrutineer_sdk::Declaration;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Handle;
use super::covered::{Covered, Seeds};
use super::plan::SoakPlan;
use crate::builtins::BUILTINS;
use crate::error::Error;
use crate::files::{self, Destination, FileKind, known_format};
use crate::language;
use crate::options::Options;
use crate::report::Build;

/// The version of `soak.json`, and of what tasks write.
pub(super) const FORMAT: u32 = 1;
const STATE_FILE: &str = "soak.json";
const LOCK_FILE: &str = "soak.lock";
/// The folder for the files of backends.
const RUNS_FOLDER: &str = "soak.runs";
const MAX_MIB: u64 = 256;
/// At most this much work is done again after a kill.
pub(super) const SAVE_INTERVAL: Duration = Duration::from_millis(200);

/// What must stay the same for a soak to be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    plugin: String,
    seeds: Range<u64>,
    options: Options,
    /// Tells one build of the plugin from another. It is empty for a built-in.
    build: String,
    /// A digest of the input files.
    inputs: String,
}

impl Identity {
    /// `library` has the other plugins of the soaked one's library, which may read the input files.
    pub(super) fn of(
        plan: &SoakPlan<'_>,
        library: &[Declaration],
        build: String,
    ) -> Result<Self, Error> {
        Ok(Self {
            plugin: plan.plugin_name().to_owned(),
            seeds: plan.seeds.clone(),
            options: deciding_options(plan),
            build,
            inputs: digest(input_files(plan, library))?,
        })
    }

    /// Whether `plan` comes from the command that began this soak, whatever its files hold now.
    pub(super) fn is_asked_for_by(&self, plan: &SoakPlan<'_>) -> bool {
        self.plugin == plan.plugin_name()
            && self.seeds == plan.seeds
            && self.options == deciding_options(plan)
    }

    fn difference(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.plugin != other.plugin, "another plugin"),
            (self.seeds != other.seeds, "other seeds"),
            (self.options != other.options, "other options"),
            (self.build != other.build, "another build of the plugin"),
            (self.inputs != other.inputs, "other input files"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}

/// The options without those that only change how quickly a soak gets to its result.
fn deciding_options(plan: &SoakPlan<'_>) -> Options {
    // The user's patterns are kept as they were given, since a later version may have more checks.
    let checks = plan.given_selection.clone();
    Options { checks, timeout: None, jobs: None, envs: None, ..plan.config.options.clone() }
}

/// The input files, with each folder replaced by those of its files that any plugin could read.
fn input_files(plan: &SoakPlan<'_>, library: &[Declaration]) -> Vec<PathBuf> {
    let linked = plan.config.extras.extension.plugins.iter().chain(&BUILTINS.plugins);
    let linked: Vec<_> = linked.map(|plugin| plugin.declare()).collect();
    let plugins = library.iter().chain(&linked).chain([plan.runner.plugin()]);
    let extensions: BTreeSet<_> = plugins.flat_map(|plugin| &plugin.file_extension).collect();
    let mut files = Vec::new();
    for input in &plan.config.options.inputs {
        if input.is_dir() {
            for extension in &extensions {
                files.extend(files_in(input, extension).unwrap_or_default());
            }
        } else {
            files.push(input.clone());
        }
    }
    files
}

/// A digest of the bytes of these files. It is empty if there are no files.
pub(super) fn digest(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<String, Error> {
    let mut hasher = None;
    for path in paths {
        let path = path.as_ref();
        let mut file = File::open(path).map_err(Error::path(path))?;
        io::copy(&mut file, hasher.get_or_insert_with(Xxh3::new)).map_err(Error::path(path))?;
    }
    Ok(hasher.map(|hasher| format!("{:016x}", hasher.digest())).unwrap_or_default())
}

/// Tells one build of a library or a script from another. It is empty for a built-in.
pub(super) fn digest_of_library(library: Option<&Path>) -> Result<String, Error> {
    match library.and_then(language::of_script) {
        Some((language, word)) => Ok(language.digest(word)),
        None => digest(library),
    }
}

/// Tasks that were submitted, and whose work is not yet in the state's `covered`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Submitted {
    pub(super) handle: Handle,
    /// The seeds of each task.
    pub(super) parts: Vec<Seeds>,
}

/// What `soak.json` holds.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct State {
    #[serde(deserialize_with = "known_format::<_, FORMAT>")]
    format: u32,
    pub(super) identity: Identity,
    pub(super) covered: Covered,
    pub(super) submitted: Option<Submitted>,
}

impl State {
    /// Returns `None` if the folder holds no soak.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(STATE_FILE);
        if !path.exists() {
            return Ok(None);
        }
        let text = files::read_text(&path, MAX_MIB)?;
        serde_json::from_str(&text).map_err(|cause| {
            Error::usage(format!("cannot read the soak in {}: {cause}", path.display()))
        })
    }
}

/// A state folder that no other soak can use meanwhile.
pub(super) struct Store {
    folder: PathBuf,
    pub(super) state: State,
    _lock: File,
}

impl Store {
    /// Opens the folder, which must be empty or hold the soak with this identity and `build`.
    pub(super) fn open(folder: &Path, identity: Identity, build: Build) -> Result<Self, Error> {
        let name = folder.display();
        fs::create_dir_all(folder).map_err(Error::path(folder))?;
        let lock = File::create(folder.join(LOCK_FILE)).map_err(Error::path(folder))?;
        // Any other error is let pass, since some shared file systems have no locks.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::usage(format!("another soak is using {name}")));
        }
        let stored = State::read(folder)?;
        if let Some(stored) = &stored
            && let Some(what) = stored.identity.difference(&identity)
        {
            return Err(holds_another_soak(folder, what));
        }
        let new = State { format: FORMAT, identity, covered: Covered::default(), submitted: None };
        let mut store =
            Self { folder: folder.to_owned(), state: stored.unwrap_or(new), _lock: lock };
        store.require_build(&build)?;
        store.state.covered.build += build;
        Ok(store)
    }

    /// Fails if a file of code has been rebuilt since it ran any of the soak's seeds.
    pub(super) fn require_build(&self, present: &Build) -> Result<(), Error> {
        let Some(name) = self.state.covered.rebuilt_file(present) else { return Ok(()) };
        Err(holds_another_soak(&self.folder, &format!("another build of `{name}`")))
    }

    /// Makes the folder in which a backend may keep files.
    pub(super) fn runs_folder(&self) -> Result<PathBuf, Error> {
        let folder = self.folder.join(RUNS_FOLDER);
        fs::create_dir_all(&folder).map_err(Error::path(&folder))?;
        Ok(folder)
    }

    /// Removes the soak's own files, and the folder if it holds no others. What cannot be removed
    /// is left, since that must not cost the user the report.
    pub(super) fn remove(self) {
        let _ = fs::remove_dir_all(self.folder.join(RUNS_FOLDER));
        let _ = fs::remove_file(self.folder.join(STATE_FILE));
        let _ = fs::remove_file(self.folder.join(LOCK_FILE));
        let _ = fs::remove_dir(&self.folder);
    }

    pub(super) fn save(&self) -> Result<(), Error> {
        save(&self.folder.join(STATE_FILE), &self.state)
    }
}

/// `what` says how that soak differs, as in "other seeds".
fn holds_another_soak(folder: &Path, what: &str) -> Error {
    Error::usage(format!(
        "{} holds a soak with {what}: delete it to start again, or keep this one's state elsewhere",
        folder.display()
    ))
}

/// Replaces the file at `path` with `value` as JSON.
pub(super) fn save(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string(value).map_err(Error::usage)?;
    // The soak names these files itself, and has read any that were there before it.
    let own_file = FileKind { name: "a soak's own file", matches: |_| true };
    Destination::prepare(path, own_file, &[])?.write(&json)
}
