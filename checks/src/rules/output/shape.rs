//! The check `output.shape`: the channels are the same for every batch, and each flag is 0 or 1.

use scrutineer_host::ChannelLayout;
use scrutineer_sdk::ScalarType;

use crate::probes::locate::locate;
use crate::probes::poison::{Poisoned, poisoned_frames};
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::row::{Fault, Row};
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("output.shape", run)
        .rule(
            "The channels and their shapes depend on neither the seeds nor the batch size, every \
             `bool` is 0 or 1, and the validity flag is written as 0 or 1 for every env.",
        )
        .method(
            "Compares the channels of instances with other seeds and another size, then reads the \
             flags in the batches of `output.finite`.",
        )
        .reach("Every channel, in every env of the batches.")
        .cure(
            "Size channels from static parameters alone, and declare a count for data of varying \
             length. Write the validity flag on every path.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let [first, second] = subject.batches();
    let larger = first.clone().then(&second.pick([0]));
    let usual = layouts_for(subject, first)?;
    expect_same_layouts(&usual, &layouts_for(subject, second)?, "other seeds")?;
    expect_same_layouts(&usual, &layouts_for(subject, &larger)?, "one more env")?;

    for poisoned in poisoned_frames(subject) {
        let poisoned = poisoned?;
        for env in 0..subject.envs() {
            for row in poisoned.snapshot().specified(env) {
                if let Some(fault) = bad_flag(subject, &poisoned, env, row)? {
                    return Err(locate(subject, poisoned.snapshot(), env, row.layout, fault));
                }
            }
        }
    }
    let note = format!("{} of fixed shape", counted(usual.len(), "channel"));
    Ok(Pass::new(note).with_count("channels", usual.len()))
}

/// The channels that an instance for `batch` declares.
fn layouts_for(subject: &Subject<'_>, batch: &Batch) -> Result<Vec<ChannelLayout>, Finding> {
    let trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
    Ok(trial.outputs()?.iter().map(|(layout, _)| layout.clone()).collect())
}

/// Fails at the first channel that is not as usual after `change`.
fn expect_same_layouts(
    usual: &[ChannelLayout],
    changed: &[ChannelLayout],
    change: &str,
) -> Result<(), Finding> {
    for index in 0..usual.len().max(changed.len()) {
        let before = usual.get(index);
        let after = changed.get(index);
        if before != after {
            let channel = before.or(after).map(|layout| layout.name.clone());
            let at = Location { channel, ..Location::default() };
            fail_at!(at, "with {change}, {} becomes {}", describe(before), describe(after));
        }
    }
    Ok(())
}

fn describe(layout: Option<&ChannelLayout>) -> String {
    let Some(ChannelLayout { name, element, shape, count, .. }) = layout else {
        return "no channel".to_owned();
    };
    match count {
        Some(count) => format!("`{name}` ({element}, shape {shape:?}, count {:?})", count.bounds),
        None => format!("`{name}` ({element}, shape {shape:?})"),
    }
}

/// Says so if `row` has a validity flag that is unwritten, or any flag that is not 0 or 1.
fn bad_flag(
    subject: &Subject<'_>,
    poisoned: &Poisoned,
    env: usize,
    row: Row<'_>,
) -> Result<Option<Fault>, Finding> {
    if row.layout.is_validity && poisoned.first_unwritten(subject, env, row, 0)?.is_some() {
        return Ok(Some(row.unwritten(0, "the validity flag ")));
    }
    let Some(element) = first_flag_not_0_or_1(row) else { return Ok(None) };
    let text = format!("{} is {}, not 0 or 1", row.place(element), row.value(element));
    Ok(Some(row.fault(element, text)))
}

fn first_flag_not_0_or_1(row: Row<'_>) -> Option<usize> {
    if row.layout.is_validity {
        let flag = row.number();
        if flag == 0.0 || flag == 1.0 { None } else { Some(0) }
    } else if row.layout.element.scalar() == ScalarType::Bool {
        row.bytes.iter().position(|&byte| byte > 1)
    } else {
        None
    }
}
