//! Digests of what plugins give for each seed, and the file that holds them.

use std::collections::BTreeMap;
use std::path::Path;

use scrutineer_checks::{Batch, Recording, counted};
use scrutineer_host::declaration_of;
use scrutineer_sdk::{Declaration, IntoPlugin, Plugin};
use serde::{Deserialize, Serialize};

use crate::report::known_format;
use crate::run::devices;
use crate::run::setup::{self, Extras, Unready, usage};
use crate::worker::Worker;
use crate::{Destination, Error, Kit, Options, Target, files};

/// The version of the file.
const FORMAT: u32 = 1;
const MOST_MIB: u64 = 64;
const USUAL_SEEDS: usize = 256;
const MOST_SEEDS: usize = 16_384;

/// What generators and environments gave for each seed. [`Kit::against`] holds them to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use = "digests are of use only once they are saved"]
pub struct Digests {
    #[serde(deserialize_with = "known_format::<_, FORMAT>")]
    format: u32,
    pub(crate) subjects: BTreeMap<String, Recording>,
}

impl Digests {
    /// Reads a file of at most 64 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let unfit = |cause: &dyn std::fmt::Display| {
            Error::Usage(format!(
                "cannot read the digests in {}: {cause}. Record them again",
                path.display()
            ))
        };
        let digests: Self =
            serde_json::from_str(&files::read_text(path, MOST_MIB)?).map_err(|it| unfit(&it))?;
        match digests.subjects.iter().find(|(_, it)| it.seeds() == 0) {
            Some((name, _)) => Err(unfit(&format_args!("`{name}` has no seeds"))),
            None => Ok(digests),
        }
    }

    /// Writes them as JSON. An old file stays whole until the new one is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        Destination::prepare(path.as_ref(), &[], &[])?.write(&self.to_json()?)
    }

    /// The text of the file.
    pub fn to_json(&self) -> Result<String, Error> {
        let text = serde_json::to_string_pretty(self).expect("digests are plain data") + "\n";
        match text.len() as u64 > MOST_MIB << 20 {
            true => Err(Error::Usage(
                "the digests are past the limit of 64 MiB: record fewer seeds".to_owned(),
            )),
            false => Ok(text),
        }
    }
}

impl std::fmt::Display for Digests {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let each = self
            .subjects
            .iter()
            .map(|(name, it)| format!("{} of `{name}`", counted(it.seeds(), "seed")));
        f.write_str(&Vec::from_iter(each).join(", "))
    }
}

impl Kit {
    /// Records a linked generator or environment, for 256 seeds from 0 on the CPU. The kit's
    /// `envs`, `seed`, `device` and parameters change that.
    pub fn record<'a, W: ?Sized>(&self, plugin: impl IntoPlugin<'a, W>) -> Result<Digests, Error> {
        let plugin = plugin.into_plugin();
        let declaration = declaration_of(plugin).map_err(|it| Error::Usage(it.to_string()))?;
        self.record_each(&[(&declaration, ())], |(), options| {
            Ok(plugin.lend(|| record(plugin, &self.extras, options)))
        })
    }

    /// The same for the generators and environments among built-ins and libraries, in workers.
    pub fn record_targets(&self, targets: &[Target]) -> Result<Digests, Error> {
        self.require_nothing_linked()?;
        let libraries = targets.iter().map(|it| self.open(it)).collect::<Result<Vec<_>, _>>()?;
        let plugins = libraries
            .iter()
            .flat_map(|library| library.plugins().iter().map(move |it| (it, (library, &it.name))));
        self.record_each(&Vec::from_iter(plugins), |(library, name), options| {
            Ok(Worker::opened(&library.source, options.timeout()?)?
                .and_then(|mut it| it.record(name, options)))
        })
    }

    fn record_each<T>(
        &self,
        plugins: &[(&Declaration, T)],
        record: impl Fn(&T, &Options) -> Result<Result<Recording, Unready>, Error>,
    ) -> Result<Digests, Error> {
        self.options.require_subjects_among(plugins.iter().map(|it| it.0))?;
        let chosen = &self.options.subjects;
        let is_wanted = |it: &Declaration| {
            Recording::suits(it) && (chosen.is_empty() || chosen.contains(&it.name))
        };
        let plugins = Vec::from_iter(plugins.iter().filter(|(it, _)| is_wanted(it)));
        if plugins.is_empty() {
            return Err(Error::Usage(
                "nothing is selected: only generators and environments can be recorded".to_owned(),
            ));
        }
        self.options.validate_for(&Vec::from_iter(plugins.iter().map(|it| it.0)), true)?;
        devices::choose(&self.options.devices)?;
        let mut subjects = BTreeMap::new();
        for (plugin, handle) in plugins {
            let recording = record(handle, &self.options.for_plugin(plugin))?
                .map_err(|it| it.into_error(&plugin.name))?;
            if subjects.insert(plugin.name.clone(), recording).is_some() {
                return Err(Error::Usage(format!(
                    "two plugins are named `{}`: record them apart",
                    plugin.name
                )));
            }
        }
        Ok(Digests { format: FORMAT, subjects })
    }
}

/// Records one plugin, in whichever process holds it.
pub(crate) fn record<'a>(
    plugin: Plugin<'a>,
    extras: &Extras<'a>,
    options: &Options,
) -> Result<Recording, Unready> {
    let count = options.envs.unwrap_or(USUAL_SEEDS);
    if !(1..=MOST_SEEDS).contains(&count) {
        return Err(usage(format_args!("record from 1 to {MOST_SEEDS} seeds, not {count}")));
    }
    let (first, device) = options.first_seed_and_device("a recording").map_err(usage)?;
    let seeds = Batch::consecutive(first, count);
    let subject =
        setup::subject(plugin, extras, &Options { envs: None, ..options.clone() }, device)?;
    Recording::of(&subject, seeds.seeds()).map_err(Unready::Plugin)
}
