//! Digests of what a plugin gave for each seed, and the check that it still does.

use std::collections::{BTreeMap, BTreeSet};

use scrutineer_host::{DeviceKind, format_value};
use serde::{Deserialize, Serialize};

use crate::probes::episodes::by_seed_alone;
use crate::registry::{Check, Finding, Location, Outcome, counted, fail_at};
use crate::rules::{Units, follows_its_seed};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::snapshot::differing_parts;

/// The name of the check `drift`.
pub const NAME: &str = "drift";

const LARGEST_BATCH: usize = 64;
/// The steps of an environment. Stored digests depend on it.
const STEPS: usize = 128;

/// For each seed, the digest of each channel or field in hexadecimal.
type Seeds = BTreeMap<u64, BTreeMap<String, String>>;

/// What one generator or environment gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    device: DeviceKind,
    /// Those that were not at their defaults.
    params: BTreeMap<String, String>,
    seeds: Seeds,
}

impl Recording {
    /// Whether a plugin can be recorded.
    pub fn suits(plugin: &scrutineer_sdk::Declaration) -> bool {
        follows_its_seed(plugin)
    }

    /// Runs `seeds` twice, since what does not repeat itself cannot be held to a recording.
    pub fn of(subject: &Subject<'_>, seeds: &[u64]) -> Result<Self, Finding> {
        let (first, again) = (digests(subject, seeds)?, digests(subject, seeds)?);
        if let Some(seed) = first.keys().find(|seed| first[seed] != again[seed]) {
            return Err(Finding::blocked_by(
                "determinism",
                format_args!("seed {seed} does not give the same output twice"),
            )
            .at(Location { seed: Some(*seed), ..Location::default() }));
        }
        let changed = subject.unit().params().filter(|(param, value)| param.default != *value);
        let params = changed.map(|(param, value)| (param.name.clone(), format_value(param, value)));
        Ok(Self { device: subject.devices.kind()?, params: params.collect(), seeds: first })
    }

    /// The number of its seeds.
    pub fn seeds(&self) -> usize {
        self.seeds.len()
    }
}

fn digests(subject: &Subject<'_>, seeds: &[u64]) -> Result<Seeds, Finding> {
    by_seed_alone(subject, STEPS, |subject| {
        let mut digests = Seeds::new();
        for seeds in seeds.chunks(if subject.effort == Effort::Quick {
            subject.envs()
        } else {
            LARGEST_BATCH
        }) {
            let samples = seeds.iter().map(|&seed| seed as u32 as usize);
            let snapshot =
                subject.generate(&Batch::new(seeds.iter().copied()).with_samples(samples))?;
            let hexadecimal = |env| {
                snapshot.parts(env).into_iter().map(|(name, it)| (name, format!("{it:016x}")))
            };
            digests.extend(
                seeds.iter().enumerate().map(|(env, &seed)| (seed, hexadecimal(env).collect())),
            );
        }
        Ok(digests)
    })
}

/// The check `drift`, which holds each plugin to the recording under its name.
pub fn drift_check(recordings: BTreeMap<String, Recording>) -> Check<Units> {
    Check::new(NAME, move |subject: &Subject<'_>| {
        let name = &subject.declaration().name;
        let absent = || Finding::Error(format!("the digests hold nothing of `{name}`: record it"));
        run(subject, recordings.get(name).ok_or_else(absent)?)
    })
    .only_for(follows_its_seed)
    .rule("Each recorded seed still gives what it gave.")
    .method("Runs the recorded seeds with the recorded parameters, and compares digests.")
    .cure(
        "Look at what has changed since, dependencies included. If the change is meant, \
             record again.",
    )
    .skipped("On another device than that of the recording.")
}

fn run(subject: &Subject<'_>, recording: &Recording) -> Outcome {
    if subject.devices.kind()? != recording.device {
        skip!("recorded on {}", recording.device);
    }
    let mut unit = subject.unit().clone();
    for param in &subject.declaration().params {
        unit.set_param(&param.name, param.default)?;
    }
    for (name, text) in &recording.params {
        unit.parse_param(name, text)
            .map_err(|it| Finding::Error(format!("as it was recorded, {it}")))?;
    }
    let (subject, seeds) =
        (&subject.with_unit(unit), Vec::from_iter(recording.seeds.keys().copied()));
    let now = digests(subject, &seeds)?;
    let drifted = Vec::from_iter(seeds.iter().filter(|seed| now[seed] != recording.seeds[seed]));
    let Some(&first) = drifted.first() else {
        return Ok(format!("{} as recorded", counted(seeds.len(), "seed")));
    };
    Recording::of(subject, &[*first])?;
    let parts = BTreeSet::from_iter(
        drifted.iter().flat_map(|seed| differing_parts(&now[seed], &recording.seeds[seed])),
    );
    let mut at = Location { seed: Some(*first), ..Location::default() };
    at.channel = parts.first().map(|&part| part.to_owned());
    fail_at!(
        at,
        "{} of {} no longer give what was recorded, the first being seed {first}. They differ in `{}`",
        drifted.len(),
        counted(seeds.len(), "seed"),
        Vec::from_iter(parts).join("`, `")
    )
}
