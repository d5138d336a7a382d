use crate::check::skip;
use crate::probes::compare::same_envs;
use crate::probes::settings::another;
use crate::probes::trial::Trial;
use crate::recipe::{Baseline, Recipe};
use crate::{Check, Finding, Outcome, Subject, Units, counted};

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
    if subject.is_host_driven() {
        skip!("declared host-driven, so it has no graph");
    }
    let ([batch, other], device) = (subject.usable_batches()?, subject.late_device()?);
    let (mut trial, usual) = (subject.trial(&device, batch)?, subject.baseline(batch)?);
    // What goes wrong with nothing changed is another check's to report.
    let replays = trial.record().and_then(|()| trial.play().and_then(|_| trial.play()));
    match replays.and_then(|got| subject.difference(&got, &usual.snapshot, same_envs(&got))) {
        Ok(None) => {}
        Err(skip @ Finding::Skip(_)) => return Err(skip),
        _ => {
            // A component is reset between its two plays.
            let see = if subject.is_component() {
                "capture.caller` and `reset.exact"
            } else {
                "capture.caller"
            };
            return Err(Finding::see(see, "it does not replay even with nothing changed"));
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
            subject.baseline(Recipe { param: Some((name.clone(), other)), ..batch.into() })?;
        trial.set_param(name, &vec![other; batch.envs()])?;
        expect(&mut trial, &want, &format!("after `{name}` changes"))?;
        trial.set_param(name, &vec![value; batch.envs()])?;
        changed += 1;
    }
    let brief = subject.brief(
        subject.unit().clone(),
        other.pick((0..GROWTH * batch.envs()).map(|env| env % batch.envs())),
    );
    let mut larger = brief.trial(&device, &brief.batches()[0])?;
    larger.play()?;
    expect(&mut trial, &usual, "after a larger instance is built")?;
    drop(larger);
    expect(&mut trial, &usual, "after another instance is dropped")?;
    Ok(format!("across another instance and {}", counted(changed, "parameter")))
}
