use crate::probes::batches::usable_batches;
use crate::probes::compare::{find_difference, same_envs};
use crate::probes::refusal::is_host_driven;
use crate::probes::settings::another;
use crate::registry::{Check, Finding, Outcome, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::run::baseline_of;
use crate::subject::trial::Trial;

const GROWTH: usize = 4;

pub(crate) fn check() -> Check<Units> {
    Check::new("capture.live_values", run)
        .rule(
            "A graph goes on replaying to what a fresh instance gives, after a dynamic parameter \
             changes and after other instances are built and dropped.",
        )
        .method(
            "Records an instance. Replays it after changing each dynamic parameter, after \
             building and running an instance of four times the size, and after dropping that.",
        )
        .cure(
            "Pass a dynamic parameter to kernels as its buffer, not as a value read from it. Do \
             not share a buffer between instances, or replace one that a graph may hold.",
        )
        .skipped("When the plugin is declared host-driven, or no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if is_host_driven(subject) {
        skip!("declared host-driven, so it has no graph");
    }
    let ([batch, other], device) = (usable_batches(subject)?, subject.devices.late()?);
    let (mut trial, usual) = (Trial::new(subject, &device, batch)?, subject.baseline(batch)?);
    // What goes wrong with nothing changed is another check's to report.
    let replays = trial.record().and_then(|()| trial.play().and_then(|_| trial.play()));
    match replays.and_then(|got| find_difference(subject, &got, &usual.snapshot, same_envs(&got))) {
        Ok(None) => {}
        Err(finding) if finding.is_skip() => return Err(finding),
        _ => {
            let cause = "it does not replay even with nothing changed";
            let blocked = Finding::blocked_by("capture.caller", cause);
            if !subject.is_component() {
                return Err(blocked);
            }
            // A component is reset between its two plays.
            return Err(blocked.reword(|message| format!("{message} and `reset.exact`")));
        }
    }
    let expect = |trial: &mut Trial<'_>, want: &Baseline, situation: &str| {
        let got = trial.play().map_err(|it| it.when(situation))?;
        subject.expect_same(
            &got,
            want,
            same_envs(&got),
            &format!("{situation}, a replay differs from a fresh instance"),
        )
    };
    let mut changed = 0;
    for (param, value) in subject.unit().params().filter(|(param, _)| param.dynamic) {
        let (name, Some(other)) = (&param.name, another(param, value)) else { continue };
        let want =
            baseline_of(subject, RunConfig { param: Some((name.clone(), other)), ..batch.into() })?;
        trial.set_param(name, &vec![other; batch.envs()])?;
        expect(&mut trial, &want, &format!("after `{name}` changes"))?;
        trial.set_param(name, &vec![value; batch.envs()])?;
        changed += 1;
    }
    let brief = subject.brief(
        subject.unit().clone(),
        other.pick((0..GROWTH * batch.envs()).map(|env| env % batch.envs())),
    );
    let mut larger = Trial::new(&brief, &device, &brief.batches()[0])?;
    larger.play()?;
    expect(&mut trial, &usual, "after a larger instance is built")?;
    drop(larger);
    expect(&mut trial, &usual, "after another instance is dropped")?;
    Ok(format!("across another instance and {}", counted(changed, "parameter")))
}
