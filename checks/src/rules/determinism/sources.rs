//! Checks that a plugin does not draw from the C library's random generators.

use scrutineer_host::DeviceKind;
use scrutineer_sdk::Kind;

use crate::probes::episodes::Episodes;
use crate::probes::long_runs::long_variant;
use crate::probes::sightings::{is_by_subject, sighted, watch_calls};
use crate::registry::{Check, Finding, Judgement, Pass, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::system::calls::{self, Family, Sighting};

pub(crate) const NAME: &str = "determinism.sources";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .once_on(DeviceKind::Cpu)
        .in_sweep(SweepRole::Work)
        .rule("The plugin does not use the C library's generators, which the whole process shares.")
        .method(
            "Watches a build and a run of each batch for `rand`, `random`, `drand48`, their kin \
             and their seeding functions. An environment is also watched through the drive of \
             `env.episodes` and the best plays of its search. A worker also watches the loading, the very first build and the \
             plugin's own threads.",
        )
        .reach("A build and a run of each batch. For an environment, the whole drive.")
        .cure(
            "Keep a generator's state in the env, and start it from the env's seed. Even after \
             `srand(seed)`, envs that run at once draw from one stream.",
        )
        .skipped("When calls into the C library cannot be seen.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let batches = &subject.batches()[..subject.effort.variety()];
    let seen = watch_calls(subject, Family::Random, |_| true, || exercise(subject, batches))?;
    let seen = if seen.is_empty() { draws_elsewhere(subject)? } else { seen };
    if !seen.is_empty() {
        return Err(sighted("it calls", &seen));
    }
    let note = format!("no shared generator in {}", counted(batches.len(), "run"));
    Ok(Pass::new(note).with_count("runs", batches.len()))
}

/// In a worker, the draws that came before this check or on another thread.
fn draws_elsewhere(subject: &Subject<'_>) -> Result<Vec<Sighting>, Finding> {
    // A GPU's driver has threads of its own.
    if subject.process.isolation.is_none() || subject.devices.kind()? != DeviceKind::Cpu {
        return Ok(Vec::new());
    }
    // A call outside any instance's code may be that of a plugin that runs before the subject.
    let plugin = subject.declaration();
    let runs_first = plugin.kind == Kind::Generator || plugin.is_environment;
    let mut draws = calls::shared_draws();
    draws.retain(|draw| is_by_subject(subject, draw) || (runs_first && draw.code.unit.is_none()));
    Ok(draws)
}

/// Builds and runs the subject for each batch, and takes an environment through its episodes.
fn exercise(subject: &Subject<'_>, batches: &[Batch]) -> Result<(), Finding> {
    for batch in batches {
        subject.generate(batch)?;
    }
    if subject.declaration().is_environment {
        Episodes::drive(subject)?;
        if let Some(long) = long_variant(subject)? {
            long.generate(&long.batches()[0])?;
        }
    }
    Ok(())
}
