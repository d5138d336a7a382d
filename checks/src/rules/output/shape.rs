use scrutineer_host::ChannelLayout;
use scrutineer_sdk::ScalarType;

use crate::probes::locate::locate;
use crate::probes::poison::{Poisoned, poisoned_frames};
use crate::registry::{Check, Finding, Location, Outcome, counted, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::row::{Fault, Row};
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::new("output.shape", run)
        .rule(
            "The channels and their shapes depend on neither the seeds nor the batch size, every \
             `bool` is 0 or 1, and the validity flag is written as 0 or 1 for every env.",
        )
        .method(
            "Compares the channels of instances with other seeds and another size, then reads the \
             flags in the batches of `output.finite`.",
        )
        .cure(
            "Size channels from static parameters alone, and declare a count for data of varying \
             length. Write the validity flag on every path.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [first, second] = subject.batches();
    let layouts = |batch: &Batch| -> Result<Vec<ChannelLayout>, Finding> {
        Ok(Trial::new(subject, &subject.devices.blocking()?, batch)?
            .outputs()?
            .iter()
            .map(|(layout, _)| layout.clone())
            .collect())
    };
    let usual = layouts(first)?;
    let larger = first.clone().then(&second.pick([0]));
    for (batch, change) in [(second, "other seeds"), (&larger, "one more env")] {
        let other = layouts(batch)?;
        if let Some(i) = (0..usual.len().max(other.len())).find(|&i| usual.get(i) != other.get(i)) {
            let channel = usual.get(i).or(other.get(i)).map(|layout| layout.name.clone());
            fail_at!(
                Location { channel, ..Location::default() },
                "with {change}, {} becomes {}",
                describe(usual.get(i)),
                describe(other.get(i))
            );
        }
    }
    for poisoned in poisoned_frames(subject)? {
        for env in 0..subject.envs() {
            for row in poisoned.snapshot().specified(env) {
                if let Some(fault) = bad_flag(subject, &poisoned, env, row)? {
                    return Err(locate(subject, poisoned.snapshot(), env, row.layout, fault));
                }
            }
        }
    }
    Ok(format!("{} of fixed shape", counted(usual.len(), "channel")))
}

fn describe(layout: Option<&ChannelLayout>) -> String {
    let Some(ChannelLayout { name, element, shape, count, .. }) = layout else {
        return "no channel".to_owned();
    };
    let count = count.as_ref().map(|count| format!(", count {:?}", count.bounds));
    format!("`{name}` ({element}, shape {shape:?}{})", count.unwrap_or_default())
}

fn bad_flag(
    subject: &Subject<'_>,
    poisoned: &Poisoned,
    env: usize,
    row: Row<'_>,
) -> Result<Option<Fault>, Finding> {
    let bad = if row.layout.is_validity {
        if poisoned.first_unwritten(subject, env, row, 0)?.is_some() {
            return Ok(Some(
                row.fault(0, format!("the validity flag {} is never written", row.place(0))),
            ));
        }
        (![0.0, 1.0].contains(&row.number())).then_some(0)
    } else if row.layout.element.scalar() == ScalarType::Bool {
        row.bytes.iter().position(|&byte| byte > 1)
    } else {
        None
    };
    Ok(bad.map(|element| {
        row.fault(element, format!("{} is {}, not 0 or 1", row.place(element), row.value(element)))
    }))
}
