//! The folder from which a soak resumes.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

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
    pub(super) fn of(order: &Order<'_>, build: String) -> Result<Self, Error> {
        let (timeout, jobs, envs) = Default::default();
        // As they were given, since a later version may have more checks.
        let checks = order.selection.clone();
        let options = Options { checks, timeout, jobs, envs, ..order.kit.options.clone() };
        let inputs = options.inputs.iter().flat_map(|it| {
            walkdir::WalkDir::new(it).max_depth(1).follow_links(true).sort_by_file_name()
        });
        let inputs = inputs
            .flatten()
            .filter(|it| it.file_type().is_file())
            .map(walkdir::DirEntry::into_path);
        let is_data = |path: &PathBuf| !path.ends_with(FILE) && !path.ends_with(LOCK);
        let inputs = digest(inputs.filter(is_data))?;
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
    let (mut digest, mut chunk) = (None, vec![0; 1 << 16]);
    for path in paths {
        let mut add = || -> io::Result<()> {
            let (mut file, digest) = (File::open(&path)?, digest.get_or_insert_with(Xxh3::new));
            while let read @ 1.. = file.read(&mut chunk)? {
                digest.update(&chunk[..read]);
            }
            Ok(())
        };
        add().map_err(Error::path(path.as_ref()))?;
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
    pub(super) folder: PathBuf,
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

    pub(super) fn save(&self) -> Result<(), Error> {
        save(&self.folder.join(FILE), &self.state)
    }
}

pub(super) fn save(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_string(value).map_err(|cause| Error::Usage(cause.to_string()))?;
    Destination::prepare(path, &[], &[])?.write(&json)
}
