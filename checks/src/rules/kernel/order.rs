//! The check `kernel.order`: the order of a launch's threads does not change the result.

use scrutineer_host::DeviceKind;
use scrutineer_host::device::Order;

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::trace::Trace;
use crate::registry::{Check, Finding, Outcome, SoakRole};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::new("kernel.order", run)
        .once_on(DeviceKind::Cpu)
        .on_emulator()
        .in_soak(SoakRole::Explainer)
        .rule("The result depends neither on the order in which the threads of a launch run, nor on \
             how many of them one call of the kernel is given.")
        .method(
            "Runs every launch's threads backwards, in two shuffles, all in one call and three to \
             a call, and compares with forwards. A component's state shows in its later steps. \
             On `emulated`, blocks, warps and the lanes of an atomic go backwards and shuffled.",
        )
        .reach("Valid envs in each of those orders.")
        .cure(
            "Sum floats in one thread, in a fixed order, and give each thread its own slots. Carry \
             nothing, such as a random stream, from one env of a call to the next. If an atomic sum \
             must stay, declare `float_atomics` and a `tolerance`.",
        )
        .skipped(
            "On a GPU. With `float_atomics` declared, a result within the tolerance is a skip.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let is_emulated = subject.devices.is_emulated()?;
    if !is_emulated {
        subject.devices.require_cpu()?;
    }
    Trace::of(subject)?.require_work()?;
    let [first, second] = usable_batches(subject)?;
    expect_same_in_order(subject, first, Order::Backwards, "backwards")?;
    for batch in [first, second] {
        expect_same_in_order(subject, batch, Order::Shuffled(batch.seeds()[0]), "shuffled")?;
    }
    let mut note = "forwards, backwards and shuffled";
    if !is_emulated {
        // The host cuts a launch into runs by the batch size and the number of cores.
        expect_same_in_order(subject, first, Order::InRunsOf(usize::MAX), "all in one call")?;
        expect_same_in_order(subject, second, Order::InRunsOf(3), "three to a call")?;
        note = "forwards, backwards, shuffled, and in runs";
    }
    if subject.declaration().float_atomics {
        skip!("declared float atomics, and within its tolerance");
    }
    Ok(note.to_owned())
}

/// Fails unless `batch` gives its baseline when threads run in `order`.
fn expect_same_in_order(
    subject: &Subject<'_>,
    batch: &Batch,
    order: Order,
    order_name: &str,
) -> Result<(), Finding> {
    let situation = format!("with threads run {order_name}");
    let device = subject.devices.ordered(order)?;
    let played = Trial::new(subject, &device, batch).and_then(|mut trial| trial.play());
    let got = played.map_err(|finding| finding.when(&situation))?;
    let want = subject.baseline(batch)?;
    subject.expect_same(&got, &want, same_envs(&got), &format!("{situation}, it differs"))
}
