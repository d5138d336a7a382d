use scrutineer_host::device::Settings;
use scrutineer_host::{Device, DeviceKind};

use crate::probes::compare::same_envs;
use crate::probes::sightings::locate_code;
use crate::probes::trace::Trace;
use crate::registry::{Check, Finding, Outcome, SoakRole, SweepRole, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::trial::Trial;
use crate::system::pages;
use crate::system::pages::Edge;

/// The name of the check `memory.bounds`.
pub(crate) const NAME: &str = "memory.bounds";

pub(crate) fn check() -> Check<Units> {
    Check::new(NAME, run)
        .in_soak(SoakRole::Compared)
        .in_sweep(SweepRole::Work)
        .rule(
            "No kernel reads or writes outside a buffer, writes one that it may only read, or \
             uses one that was freed.",
        )
        .method(
            "Runs a batch, and envs alone, looking at each launch's buffers and the marked memory \
             around them before and after it. The marks differ from the usual ones, so a read of \
             them changes the result. In a worker, on the CPU, each buffer is also put against a \
             guard page, first at its end and then at its start.",
        )
        .cure(
            "Index only within the rows that the kernel is given, and write only to outputs and \
             scratch: look for a bound that is one off.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let trace = Trace::of(subject)?;
    trace.require_work()?;
    let batch = &subject.batches()[0];
    // In a batch, only the first and the last env can reach past a buffer.
    let alone = Vec::from_iter(
        batch
            .spaced_envs()
            .map(|env| (env, batch.pick([env])))
            .filter(|_| subject.effort != Effort::Brief),
    );
    let when_alone = |env: usize| {
        move |finding: Finding| {
            finding
                .when(format_args!("with {} alone", subject.name_env(batch, env)))
                .relocate(|at| at.in_env(subject.locate_env(batch, env)))
        }
    };
    let has_pages =
        subject.process.isolation.is_some() && subject.devices.kind()? == DeviceKind::Cpu;
    for edge in [Edge::End, Edge::Start].into_iter().filter(|_| has_pages) {
        between_guards(subject, batch, edge)?;
        if !trace.kernels().iter().all(|kernel| kernel.is_tracked()) {
            alone.iter().try_for_each(|(env, alone)| {
                between_guards(subject, alone, edge).map_err(when_alone(*env))
            })?;
        }
    }
    let audited = |subject: &Subject<'_>, batch| {
        Trial::new(
            subject,
            &subject.devices.with(Settings { audited: true, ..subject.devices.settings() })?,
            batch,
        )?
        .play()
    };
    let got = audited(subject, batch)?;
    let situation = "with other bytes around its buffers it differs, so it reads outside one";
    subject.expect_same(&got, &*subject.baseline(batch)?, same_envs(&got), situation)?;
    alone
        .iter()
        .try_for_each(|(env, alone)| audited(subject, alone).map(drop).map_err(when_alone(*env)))?;
    Ok(format!("between marks{}", if has_pages { " and guard pages" } else { "; no guard pages" }))
}

fn between_guards(subject: &Subject<'_>, batch: &Batch, edge: Edge) -> Result<(), Finding> {
    let ((played, events), stray) = pages::guarding(edge, |cpu| {
        let device =
            Device::new(Box::new(cpu), Settings { fenced: false, ..subject.devices.settings() });
        device.watch(|| Trial::new(subject, &device, batch)?.play())
    });
    let Some(stray) = stray else { return played.map(drop) };
    let label = events
        .iter()
        .filter_map(|it| it.call.allocates())
        .nth(stray.allocation)
        .unwrap_or_default();
    let place = stray.place();
    let code = &stray.code;
    let at = locate_code(code, stray.site()).in_buffer(label);
    match events.iter().flat_map(|event| event.call.buffers()).find(|it| it.label() == label) {
        Some(buffer) => {
            let (index, len) = (
                stray.offset.div_euclid(buffer.element().size() as isize),
                buffer.rows() * buffer.row_len(),
            );
            fail_at!(
                at.at_index(index),
                "element {index} of `{label}`, which has {len}, is touched{place}, in {code}"
            )
        }
        None => fail_at!(at, "memory beside `{label}` is touched{place}, in {code}"),
    }
}
