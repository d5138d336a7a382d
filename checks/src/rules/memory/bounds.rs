//! The check `memory.bounds`: no code reaches outside its buffers or its heap blocks.

use scrutineer_host::device::{Event, Settings};
use scrutineer_host::{Device, DeviceKind};

use crate::probes::compare::same_envs;
use crate::probes::heap;
use crate::probes::sightings::locate_code;
use crate::probes::trace::Trace;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;
use crate::system::pages::{self, Edge, Stray};

/// The name of the check `memory.bounds`.
pub(crate) const NAME: &str = "memory.bounds";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence(NAME, run)
        .on_emulator()
        .explaining_crashes()
        .in_soak(SoakRole::Compared)
        .in_sweep(SweepRole::Work)
        .rule(
            "No kernel reads or writes outside a buffer, writes one that it may only read, or \
             uses one that was freed. No code reaches outside a block of the plugin's own heap, \
             uses a freed block, or frees one twice.",
        )
        .method(
            "Runs a batch, and envs alone, looking at each launch's buffers and the marked memory \
             around them before and after it. The marks differ from the usual ones, so a read of \
             them changes the result. In a worker, on the CPU, each buffer is also put against a \
             guard page, first at its end and then at its start. Heap blocks get marks too, and \
             freed ones are overwritten and held back. A loaded plugin is run so in new processes, \
             where its blocks also have guard pages. One instance is recorded, and replayed once \
             larger ones have been built. On `emulated`, each access of the CUDA code must be \
             aligned, and within one buffer or one shared variable.",
        )
        .reach(
            "Every launch of a batch. On the heap, two batches, and 256 more seeds unless the \
             plugin is in Rust. For a component, a long run instead: past an end if it is an \
             environment. For a loaded plugin, also the blocks that it makes once for a process or \
             on its own threads.",
        )
        .cure(
            "Index only within the rows that the kernel is given, and write only to outputs and \
             scratch: look for a bound that is one off. On the heap, also look for a pointer that \
             outlives a `free`, a `realloc` or the growth of a vector, as one in a graph may. An \
             environment's observations and actions are heap blocks, so check their `len` and type.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    // A misuse of the heap may crash the runs that follow, which would not name the block.
    heap::require_in_bounds(subject)?;
    let trace = Trace::of(subject)?;
    trace.require_work()?;
    let batch = &subject.batches()[0];

    let has_guard_pages =
        subject.process.isolation.is_some() && subject.devices.kind()? == DeviceKind::Cpu;
    if has_guard_pages {
        let has_untracked_kernel = trace.kernels().iter().any(|kernel| !kernel.is_tracked());
        for edge in [Edge::End, Edge::Start] {
            play_between_guards(subject, batch, edge)?;
            if has_untracked_kernel {
                judge_envs_alone(subject, batch, |alone| {
                    play_between_guards(subject, alone, edge)
                })?;
            }
        }
    }

    let got = play_between_marks(subject, batch)?;
    let want = subject.baseline(batch)?;
    let situation = "with other bytes around its buffers it differs, so it reads outside one";
    subject.expect_same(&got, &want, same_envs(&got), situation)?;
    judge_envs_alone(subject, batch, |alone| play_between_marks(subject, alone).map(drop))?;

    let note = if has_guard_pages {
        "between marks and guard pages"
    } else if subject.devices.is_emulated()? {
        "every access of its CUDA code"
    } else {
        "between marks; no guard pages"
    };
    heap::note_heap(subject, Pass::new(note))
}

/// Gives `judge` some envs of `batch`, each as a batch of one. In a larger batch, only the first
/// and the last env can reach past a buffer.
fn judge_envs_alone(
    subject: &Subject<'_>,
    batch: &Batch,
    judge: impl Fn(&Batch) -> Result<(), Finding>,
) -> Result<(), Finding> {
    if subject.effort == Effort::Brief {
        return Ok(());
    }
    for env in batch.spaced_envs() {
        if let Err(finding) = judge(&batch.pick([env])) {
            let finding = finding.when(format_args!("with {} alone", subject.name_env(batch, env)));
            return Err(finding.relocate(|at| at.in_env(subject.locate_env(batch, env))));
        }
    }
    Ok(())
}

/// Plays `batch` on a device that looks at the marked memory around each launch's buffers.
fn play_between_marks(subject: &Subject<'_>, batch: &Batch) -> Result<Snapshot, Finding> {
    let device = subject.devices.with(Settings { audited: true, ..subject.devices.settings() })?;
    Trial::new(subject, &device, batch)?.play()
}

/// Plays `batch` with that `edge` of each buffer against a guard page.
fn play_between_guards(subject: &Subject<'_>, batch: &Batch, edge: Edge) -> Result<(), Finding> {
    let settings = Settings { fenced: false, ..subject.devices.settings() };
    let ((played, events), stray) = pages::guarding(edge, |cpu| {
        let device = Device::new(Box::new(cpu), settings);
        device.watch(|| Trial::new(subject, &device, batch)?.play())
    });
    match stray {
        Some(stray) => Err(stray_failure(&stray, &events)),
        None => played.map(drop),
    }
}

/// The failure for an access to a guard page. The run's `events` tell which buffer it was beside.
fn stray_failure(stray: &Stray, events: &[Event]) -> Finding {
    let mut labels = events.iter().filter_map(|event| event.call.allocates());
    let label = labels.nth(stray.allocation).unwrap_or_default();
    let place = stray.place();
    let code = &stray.code;
    let at = locate_code(code, stray.site()).in_buffer(label);

    let mut buffers = events.iter().flat_map(|event| event.call.buffers());
    let Some(buffer) = buffers.find(|buffer| buffer.label() == label) else {
        let message = format!("memory beside `{label}` is touched{place}, in {code}");
        return Finding::Fail(message).at(at);
    };
    let index = stray.offset.div_euclid(buffer.element().size() as isize);
    let len = buffer.rows() * buffer.row_len();
    let message =
        format!("element {index} of `{label}`, which has {len}, is touched{place}, in {code}");
    Finding::Fail(message).at(at.at_index(index)).with_count("elements", len)
}
