use std::sync::Barrier;

use scrutineer_host::Unit;
use scrutineer_sdk::Param;

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::fingerprint::{difference_in_new_process, exact_isolation};
use crate::probes::settings::another;
use crate::registry::{Check, Finding, Outcome, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;

const MORE_ENVS: usize = 3;

pub(crate) fn check() -> Check<Units> {
    Check::new("instances.isolated", run)
        .rule("Instances with different settings and sizes do not disturb each other.")
        .method(
            "Runs two alone: the usual one, and a larger one with other parameters. Then builds \
             both before running either: in each order, taking turns, and on two threads at once. \
             Each must give what it gave alone. A loaded plugin's other parameters are also tried \
             as the first of a process.",
        )
        .cure(
            "Keep settings and state in the instance. A `static`, or a cell in the plugin value, \
             is shared by them all.",
        )
        .skipped("When no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [batch, other] = usable_batches(subject)?;
    let larger = other.clone().then(&batch.pick(0..MORE_ENVS.min(batch.envs())));
    let (unit, changed) = with_other_settings(subject);
    let variants = [subject.fresh(), subject.with_unit(unit)];
    let alone = [subject.baseline(batch)?, variants[1].baseline(&larger)?];
    let judge = |index: usize, got: Result<Snapshot, Finding>, situation: &str| {
        let (got, which) = (
            got.map_err(|it| it.when(situation))?,
            ["the usual instance", "the larger one"][index],
        );
        variants[index].expect_same(
            &got,
            &alone[index],
            same_envs(&got),
            &format!("{situation}, {which} differs from itself alone"),
        )
    };
    let build = |index: usize, device: &_| {
        Trial::new(&variants[index], device, alone[index].snapshot.batch())
    };

    for (order, situation) in [
        ([0, 1], "with a larger instance built after it"),
        ([1, 0], "with a larger instance built first"),
    ] {
        let device = subject.devices.blocking()?;
        let mut trials =
            [(order[0], build(order[0], &device)?), (order[1], build(order[1], &device)?)];
        for half in 0..2 {
            for (index, trial) in &mut trials {
                match trial.play_half(half) {
                    Ok(_) if half == 0 => {}
                    got => judge(
                        *index,
                        got.map(|it| it.expect("the second half has a result")),
                        situation,
                    )?,
                }
            }
        }
    }

    let trials = [build(0, &subject.devices.blocking()?)?, build(1, &subject.devices.blocking()?)?];
    let start = &Barrier::new(trials.len());
    let outcomes = std::thread::scope(|scope| {
        let threads = trials.map(|mut trial| scope.spawn(move || (start.wait(), trial.play()).1));
        threads.map(|thread| thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
    });
    outcomes
        .into_iter()
        .enumerate()
        .try_for_each(|(index, got)| judge(index, got, "on two threads at once"))?;
    if let Some(isolation) = exact_isolation(subject)?.filter(|_| changed > 0)
        && let Some(difference) = difference_in_new_process(&variants[1], isolation, 0)?
        && difference_in_new_process(subject, isolation, 0)?.is_none()
    {
        return Err(difference.when(
            "with other parameters, after the usual instance and not as the first of a process",
        ));
    }
    Ok(format!("2 sizes, {} apart", counted(changed, "parameter")))
}

/// Changes each parameter that it can, and counts them.
fn with_other_settings<'a>(subject: &Subject<'a>) -> (Unit<'a>, usize) {
    let change = |unit: &Unit<'a>, names: &mut dyn Iterator<Item = (&Param, f64)>| {
        let mut unit = unit.clone();
        let changed = names
            .filter_map(|(param, value)| unit.set_param(&param.name, another(param, value)?).ok())
            .count();
        subject
            .with_unit(unit.clone())
            .generate(&subject.batches()[0].pick([0]))
            .ok()
            .map(|_| (unit, changed))
    };
    let usual = subject.unit();
    change(usual, &mut usual.params()).unwrap_or_else(|| {
        usual.params().fold((usual.clone(), 0), |(unit, count), param| {
            match change(&unit, &mut [param].into_iter()) {
                Some((changed, more)) => (changed, count + more),
                None => (unit, count),
            }
        })
    })
}
