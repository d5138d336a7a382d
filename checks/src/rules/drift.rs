//! Digests of what a plugin gave for each seed, and the check that it still does.

use std::collections::{BTreeMap, BTreeSet};

use scrutineer_host::{DeviceKind, format_value};
use scrutineer_sdk::Declaration;
use serde::{Deserialize, Serialize};

use crate::probes::digests::with_digests;
use crate::probes::episodes::{Episodes, by_seed_alone};
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted};
use crate::rules::{Units, follows_its_seed};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::snapshot::differing_parts;

/// The name of the check `drift`.
pub const NAME: &str = "drift";

const MAX_ENVS: usize = 64;
/// The least steps of an environment, since a change need not show in its first short episodes.
const MIN_STEPS: usize = 1_000;
/// The steps of an environment whose recording does not say, as those of version 0.1 do not.
const UNSTATED_STEPS: usize = 128;

/// For each seed, the digest of each channel or field in hexadecimal.
type Digests = BTreeMap<u64, BTreeMap<String, String>>;

/// What one generator or environment gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    device: DeviceKind,
    /// The parameters that were not at their defaults.
    params: BTreeMap<String, String>,
    /// The steps that an environment was taken through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    steps: Option<usize>,
    seeds: Digests,
}

impl Recording {
    /// Whether a plugin can be recorded.
    pub fn suits(plugin: &Declaration) -> bool {
        follows_its_seed(plugin)
    }

    /// Runs `seeds` twice, since what does not repeat itself cannot be held to a recording.
    pub fn of(subject: &Subject<'_>, seeds: &[u64]) -> Result<Self, Finding> {
        let steps = steps_to_record(subject)?;
        let seeds = repeatable_digests(subject, seeds, steps)?;
        let mut params = BTreeMap::new();
        for (param, value) in subject.unit().params() {
            if value != param.default {
                params.insert(param.name.clone(), format_value(param, value));
            }
        }
        Ok(Self { device: subject.devices.kind()?, params, steps, seeds })
    }

    /// The number of its seeds.
    pub fn seeds(&self) -> usize {
        self.seeds.len()
    }

    /// The steps that an environment was taken through, if the recording says.
    pub fn steps(&self) -> Option<usize> {
        self.steps
    }

    /// The device that it was made on.
    pub fn device(&self) -> DeviceKind {
        self.device
    }
}

/// For an environment, the steps that the user has set, or else enough for whole episodes.
fn steps_to_record(subject: &Subject<'_>) -> Result<Option<usize>, Finding> {
    if !subject.is_component() {
        return Ok(None);
    }
    if let Some(steps) = subject.schedule.max_steps {
        return Ok(Some(steps));
    }
    // The length of an episode depends on the actions, so the drive has those of a recording.
    let drive = by_seed_alone(subject, subject.schedule.steps, Episodes::drive)?;
    let longest_of = |env: usize| drive.lengths(env).iter().copied().max().unwrap_or(drive.steps);
    let longest = (0..drive.envs()).map(longest_of).max().unwrap_or(0);
    // Other seeds may have longer episodes, and the start of the next episode counts too.
    Ok(Some((2 * longest).min(drive.steps).max(MIN_STEPS)))
}

/// The check `drift`, which holds each plugin to the recording under its name.
pub fn drift_check(recordings: BTreeMap<String, Recording>) -> Check<Units> {
    Check::with_evidence(NAME, move |subject: &Subject<'_>| run(subject, &recordings))
        .only_for(follows_its_seed)
        .rule("Each recorded seed still gives what it gave.")
        .method("Runs the recorded seeds with the recorded parameters, and compares digests.")
        .reach(
            "Every recorded seed, and for an environment every recorded step. A recorded plugin \
             that is gone from its library, or whose library is gone, is an error.",
        )
        .cure(
            "Look at what has changed since, dependencies included. If the change is meant, \
             record again.",
        )
        .skipped("On another device than that of the recording.")
}

fn run(subject: &Subject<'_>, recordings: &BTreeMap<String, Recording>) -> Judgement {
    let name = &subject.declaration().name;
    let Some(recording) = recordings.get(name) else {
        return Err(Finding::Error(format!("the digests hold nothing of `{name}`: record it")));
    };
    if subject.devices.kind()? != recording.device {
        skip!("recorded on {}", recording.device);
    }
    let subject = with_recorded_params(subject, recording)?;
    let seeds: Vec<u64> = recording.seeds.keys().copied().collect();
    let current = digests(&subject, &seeds, recording.steps)?;

    let mut drifted = Vec::new();
    let mut parts = BTreeSet::new();
    for (seed, recorded) in &recording.seeds {
        if current[seed] != *recorded {
            drifted.push(*seed);
            parts.extend(differing_parts(&current[seed], recorded));
        }
    }
    let Some(&first) = drifted.first() else {
        return Ok(pass(&subject, recording));
    };
    // A seed that does not repeat itself is for `determinism` to report.
    repeatable_digests(&subject, &[first], recording.steps)?;

    let parts: Vec<_> = parts.into_iter().collect();
    let message = format!(
        "{} of {} no longer give what was recorded, the first being seed {first}. They differ in \
         `{}`",
        drifted.len(),
        counted(seeds.len(), "seed"),
        parts.join("`, `")
    );
    let channel = parts.first().map(|&part| part.to_owned());
    Err(Finding::Fail(message)
        .at(Location { seed: Some(first), channel, ..Location::default() })
        .with_count("seeds", seeds.len())
        .with_count("drifted_seeds", drifted.len()))
}

fn pass(subject: &Subject<'_>, recording: &Recording) -> Pass {
    let seeds = recording.seeds();
    let note = format!("{} as recorded", counted(seeds, "seed"));
    if !subject.is_component() {
        return Pass::new(note).with_count("seeds", seeds);
    }
    let steps = recording.steps.unwrap_or(UNSTATED_STEPS);
    let note = format!("{note}, over {}", counted(steps, "step"));
    Pass::new(note).with_count("seeds", seeds).with_count("steps", steps)
}

/// A variant of the subject that has the recorded parameters, and the defaults of all others.
fn with_recorded_params<'a>(
    subject: &Subject<'a>,
    recording: &Recording,
) -> Result<Subject<'a>, Finding> {
    let mut unit = subject.unit().clone();
    for param in &subject.declaration().params {
        unit.set_param(&param.name, param.default)?;
    }
    for (name, text) in &recording.params {
        unit.parse_param(name, text)
            .map_err(|error| Finding::Error(format!("as it was recorded, {error}")))?;
    }
    Ok(subject.with_unit(unit))
}

/// The digests of `seeds`, or an error if a second run gives others.
fn repeatable_digests(
    subject: &Subject<'_>,
    seeds: &[u64],
    steps: Option<usize>,
) -> Result<Digests, Finding> {
    let first = digests(subject, seeds, steps)?;
    let again = digests(subject, seeds, steps)?;
    if let Some(&seed) = first.keys().find(|seed| first[seed] != again[seed]) {
        let cause = format!("seed {seed} does not give the same output twice");
        let at = Location { seed: Some(seed), ..Location::default() };
        return Err(Finding::blocked_by("determinism", cause).at(at));
    }
    Ok(first)
}

fn digests(subject: &Subject<'_>, seeds: &[u64], steps: Option<usize>) -> Result<Digests, Finding> {
    let max_envs = if subject.effort == Effort::Quick { subject.envs() } else { MAX_ENVS };
    by_seed_alone(subject, steps.unwrap_or(UNSTATED_STEPS), |subject| {
        let subject = with_digests(subject);
        let mut digests = Digests::new();
        for seeds in seeds.chunks(max_envs) {
            // The seed picks the input too, so that a digest does not depend on the batch.
            let batch = Batch::by_seed(seeds.iter().copied());
            let snapshot = subject.generate(&batch)?;
            for (env, &seed) in seeds.iter().enumerate() {
                digests.insert(seed, in_hexadecimal(snapshot.parts(env)));
            }
        }
        Ok(digests)
    })
}

fn in_hexadecimal(parts: BTreeMap<String, u64>) -> BTreeMap<String, String> {
    parts.into_iter().map(|(name, digest)| (name, format!("{digest:016x}"))).collect()
}
