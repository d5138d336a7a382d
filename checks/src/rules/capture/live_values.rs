//! Checks that a graph stays right while parameters and other instances change.

use crate::probes::batches::usable_batches;
use crate::probes::compare::{find_difference, same_envs};
use crate::probes::refusal::is_host_driven;
use crate::probes::settings::another;
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::run::baseline_of;
use crate::subject::trial::Trial;

/// The other instance has this many times the envs of the recorded one.
const GROWTH: usize = 4;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("capture.live_values", run)
        .rule(
            "A graph goes on replaying to what a fresh instance gives, after a dynamic parameter \
             changes and after other instances are built and dropped.",
        )
        .method(
            "Records an instance. Replays it after changing each dynamic parameter, after \
             building and running an instance of four times the size, and after dropping that.",
        )
        .reach("A valid env, each dynamic parameter that has another value, and a larger instance.")
        .cure(
            "Pass a dynamic parameter to kernels as its buffer, not as a value read from it. Do \
             not share a buffer between instances, or replace one that a graph may hold.",
        )
        .skipped("When the plugin is declared host-driven.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    if is_host_driven(subject) {
        skip!("declared host-driven, so it has no graph");
    }
    let [batch, other] = usable_batches(subject)?;
    let envs = batch.envs();
    let device = subject.devices.late()?;
    let mut trial = Trial::new(subject, &device, batch)?;
    let usual = subject.baseline(batch)?;
    record_replayable(subject, &mut trial, &usual)?;

    let mut changed = 0;
    for (param, value) in subject.unit().params().filter(|(param, _)| param.dynamic) {
        let Some(new_value) = another(param, value) else { continue };
        let name = &param.name;
        let config = RunConfig { param: Some((name.clone(), new_value)), ..batch.into() };
        let want = baseline_of(subject, config)?;
        trial.set_param(name, &vec![new_value; envs])?;
        expect_replay(subject, &mut trial, &want, &format!("after `{name}` changes"))?;
        trial.set_param(name, &vec![value; envs])?;
        changed += 1;
    }

    let larger_batch = other.pick((0..GROWTH * envs).map(|env| env % envs));
    let brief = subject.brief(subject.unit().clone(), larger_batch);
    let mut larger = Trial::new(&brief, &device, &brief.batches()[0])?;
    larger.play()?;
    expect_replay(subject, &mut trial, &usual, "after a larger instance is built")?;
    drop(larger);
    expect_replay(subject, &mut trial, &usual, "after another instance is dropped")?;

    let note = format!("across another instance and {}", counted(changed, "parameter"));
    Ok(Pass::new(note).with_count("parameters", changed))
}

/// Records the trial. What goes wrong with nothing changed is another check's to report.
fn record_replayable(
    subject: &Subject<'_>,
    trial: &mut Trial<'_>,
    usual: &Baseline,
) -> Result<(), Finding> {
    match difference_on_replay(subject, trial, usual) {
        Ok(None) => return Ok(()),
        Err(finding) if finding.is_skip() => return Err(finding),
        Ok(Some(_)) | Err(_) => {}
    }
    let cause = "it does not replay even with nothing changed";
    let blocked = Finding::blocked_by("capture.caller", cause);
    if subject.is_component() {
        // A component is reset between its two plays.
        return Err(blocked.reword(|message| format!("{message} and `reset.exact`")));
    }
    Err(blocked)
}

/// Records the trial, and says how its second replay differs from `usual`, if it does.
fn difference_on_replay(
    subject: &Subject<'_>,
    trial: &mut Trial<'_>,
    usual: &Baseline,
) -> Result<Option<Finding>, Finding> {
    trial.record()?;
    trial.play()?;
    let got = trial.play()?;
    find_difference(subject, &got, &usual.snapshot, same_envs(&got))
}

fn expect_replay(
    subject: &Subject<'_>,
    trial: &mut Trial<'_>,
    want: &Baseline,
    situation: &str,
) -> Result<(), Finding> {
    let got = trial.play().map_err(|finding| finding.when(situation))?;
    let heading = format!("{situation}, a replay differs from a fresh instance");
    subject.expect_same(&got, want, same_envs(&got), &heading)
}
