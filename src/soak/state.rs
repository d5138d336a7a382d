//! The folder from which a soak resumes.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use scrutineer_host::files_in;
use scrutineer_sdk::Declaration;
use scrutineer_track::BUILTINS;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Handle;
use super::covered::{Covered, Seeds};
use super::order::Order;
use crate::report::known_format;
use crate::{Destination, Error, Options, files};

/// The version of `soak.json`, and of what tasks write.
pub(super) const FORMAT: u32 = 1;
const FILE: &str = "soak.json";
const LOCK: &str = "soak.lock";
/// The folder for the files of backends.
const RUNS: &str = "soak.runs";
const MOST_MIB: u64 = 256;
/// At most this much work is done again after a kill.
pub(super) const SAVE_EVERY: Duration = Duration::from_millis(200);

/// What must stay the same for a soak to be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    plugin: String,
    seeds: Range<u64>,
    options: Options,
    /// Tells one build of the plugin from another. Empty for a built-in.
    build: String,
    inputs: String,
}

impl Identity {
    /// `company` has the other plugins of its library, which may read the files.
    pub(super) fn of(
        order: &Order<'_>,
        company: &[Declaration],
        build: String,
    ) -> Result<Self, Error> {
        let (timeout, jobs, envs) = Default::default();
        // As they were given, since a later version may have more checks.
        let checks = order.selection.clone();
        let options = Options { checks, timeout, jobs, envs, ..order.kit.options.clone() };
        let linked =
            Vec::from_iter(order.kit.extras.plugins.iter().chain(BUILTINS).map(|it| it.declare()));
        let extensions = BTreeSet::from_iter(
            company.iter().chain(&linked).chain([order.plugin]).flat_map(|it| &it.file_extension),
        );
        let files = |input: &PathBuf| match input.is_dir() {
            true => extensions.iter().flat_map(|it| files_in(input, it)).flatten().collect(),
            false => vec![input.clone()],
        };
        let inputs = digest(options.inputs.iter().flat_map(files))?;
        Ok(Self {
            plugin: order.plugin.name.clone(),
            seeds: order.range.clone(),
            options,
            build,
            inputs,
        })
    }

    /// Whether the same command gives both, whatever its files hold.
    pub(super) fn is_asked_as(&self, other: &Self) -> bool {
        (&self.plugin, &self.seeds, &self.options) == (&other.plugin, &other.seeds, &other.options)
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

/// Tells one build of a file from another, more quickly than its digest.
pub(super) fn stamp(path: &Path) -> Result<String, Error> {
    let (bytes, time) =
        path.metadata().and_then(|it| Ok((it.len(), it.modified()?))).map_err(Error::path(path))?;
    Ok(format!("{bytes}-{}", time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()))
}

/// Of the bytes of these files. Empty for none.
pub(super) fn digest(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<String, Error> {
    let mut digest = None;
    for path in paths {
        let add = |mut file| io::copy(&mut file, digest.get_or_insert_with(Xxh3::new));
        File::open(&path).and_then(add).map_err(Error::path(path.as_ref()))?;
    }
    Ok(digest.map(|it| format!("{:016x}", it.digest())).unwrap_or_default())
}

/// Tasks that were submitted, and are not yet in the state's `covered`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Submitted {
    pub(super) handle: Handle,
    pub(super) parts: Vec<Seeds>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct State {
    #[serde(deserialize_with = "known_format::<_, FORMAT>")]
    format: u32,
    pub(super) identity: Identity,
    pub(super) covered: Covered,
    pub(super) submitted: Option<Submitted>,
}

impl State {
    /// `None` if the folder holds no soak.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(None);
        }
        serde_json::from_str(&files::read_text(&path, MOST_MIB)?).map_err(|cause| {
            Error::Usage(format!("cannot read the soak in {}: {cause}", path.display()))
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
    pub(super) fn open(folder: &Path, identity: Identity) -> Result<Self, Error> {
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::create(folder.join(LOCK)))
            .map_err(Error::path(folder))?;
        // Some shared file systems have no locks.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::Usage(format!("another soak is using {}", folder.display())));
        }
        let state = match State::read(folder)? {
            None => {
                State { format: FORMAT, identity, covered: Covered::default(), submitted: None }
            }
            Some(state) => match state.identity.difference(&identity) {
                None => state,
                Some(what) => {
                    return Err(Error::Usage(format!(
                        "{} holds a soak with {what}: delete it to start again, or keep this one's state elsewhere",
                        folder.display()
                    )));
                }
            },
        };
        Ok(Self { folder: folder.to_owned(), state, _lock: lock })
    }

    pub(super) fn runs(&self) -> Result<PathBuf, Error> {
        let runs = self.folder.join(RUNS);
        fs::create_dir_all(&runs).map_err(Error::path(&runs)).map(|()| runs)
    }

    /// Leaves what others have put in the folder. What cannot be removed must not cost the report.
    pub(super) fn remove(self) {
        let _ = fs::remove_dir_all(self.folder.join(RUNS));
        let _ = [FILE, LOCK].map(|file| fs::remove_file(self.folder.join(file)));
        let _ = fs::remove_dir(&self.folder);
    }

    pub(super) fn save(&self) -> Result<(), Error> {
        save(&self.folder.join(FILE), &self.state)
    }
}

pub(super) fn save(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string(value).map_err(|cause| Error::Usage(cause.to_string()))?;
    Destination::prepare(path, &[], &[])?.write(&json)
}
