use scrutineer_host::DeviceKind;
use scrutineer_host::device::Order;

use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::trace::Trace;
use crate::registry::{Check, Outcome, SoakRole};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::new("kernel.order", run)
        .once_on(DeviceKind::Cpu)
        .in_soak(SoakRole::Explainer)
        .rule("The result does not depend on the order in which the threads of a launch run.")
        .method(
            "Runs every launch's threads backwards and in two shuffles, and compares with \
             forwards. A component's state shows in its later steps.",
        )
        .cure(
            "Sum floats in one thread, in a fixed order, and give each thread its own slots. If \
             an atomic sum must stay, declare `float_atomics` and a `tolerance`.",
        )
        .skipped(
            "When no env is valid, or the run has no CPU device. With `float_atomics` declared, a \
             result within the tolerance is a skip.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    subject.devices.require_cpu()?;
    Trace::of(subject)?.require_work()?;
    let [batch, other] = usable_batches(subject)?;
    let shuffle = |batch: &Batch| Order::Shuffled(batch.seeds()[0]);
    for (batch, order, way) in [
        (batch, Order::Backwards, "backwards"),
        (batch, shuffle(batch), "shuffled"),
        (other, shuffle(other), "shuffled"),
    ] {
        let situation = format!("with threads run {way}");
        let got = Trial::new(subject, &subject.devices.ordered(order)?, batch)
            .and_then(|mut it| it.play())
            .map_err(|it| it.when(&situation))?;
        subject.expect_same(
            &got,
            &*subject.baseline(batch)?,
            same_envs(&got),
            &format!("{situation}, it differs"),
        )?;
    }
    if subject.declaration().float_atomics {
        skip!("declared float atomics, and within its tolerance");
    }
    Ok("forwards, backwards and shuffled".to_owned())
}
