//! Checks that hot code does not sleep, do I/O or register a kernel.

use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Call, Event};
use scrutineer_host::scope::Phase;

use crate::probes::long_runs::{COMPONENT_STEPS, long_variant, note_long_run};
use crate::probes::sightings::{require_seen_heap, sighted, watch_calls};
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Judgement, Pass};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::trial::Trial;
use crate::system::calls::{self, Family, Sighting};
use crate::system::threads;

/// The libraries that start threads again whenever the size of a team changes.
const THREAD_POOLS: [&str; 4] = ["/libgomp", "/libomp", "/libiomp", "/libtbb"];

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("hot_path.blocking", run)
        .rule(
            "Hot code does not sleep, use files, print or register a kernel, even in an \
             instance's first call. After its first run, it does not start a thread, map memory, \
             or wait until a timeout.",
        )
        .method(
            "Looks for kernels among the calls that `hot_path.host_sync` watches. On the CPU it \
             then watches the C library, on the calling thread, while a fresh instance runs. A \
             worker also watches every system call of that thread, and allows only those of \
             allocators, locks and thread pools, and those that ask for a number. What a process \
             does only once is over by then.",
        )
        .reach("A run of each batch. For a component, also one of at least 1,024 steps, which takes an \
             environment past the end of an episode.")
        .cure(
            "Load files, register kernels, start threads and map memory in `build`. Report through \
             an output instead of printing.",
        )
        .skipped("When the hot code enqueues no work, or calls into the C library cannot be seen.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let trace = Trace::of(subject)?;
    let note = trace.forbid("no kernel is registered", find_new_kernel)?;
    // A GPU's driver calls the system on the plugin's behalf.
    if subject.devices.kind()? != DeviceKind::Cpu {
        return Ok(Pass::new(note).with_count("calls", trace.calls.len()));
    }
    let mut saw_system_calls = true;
    for batch in subject.batches() {
        saw_system_calls &= judge_on_suitable_thread(subject, batch)?.has_system_calls;
    }
    let seen = match (saw_system_calls, &subject.process.isolation) {
        (true, _) => "among its system calls",
        (false, None) => "in the C library; linked, so system calls are not watched",
        (false, Some(_)) => "in the C library; system calls cannot be watched here",
    };
    let pass = Pass::new(format!("no sleep, I/O or new kernel {seen}"));
    let pass =
        pass.with_count("calls", trace.calls.len()).with_count("runs", subject.batches().len());
    judge_long_run(subject, pass)
}

fn judge_long_run(subject: &Subject<'_>, pass: Pass) -> Judgement {
    let Some(mut long) = long_variant(subject)? else { return Ok(pass) };
    // An environment with short episodes may still log only now and then.
    let is_narrowed = subject.effort != Effort::Full || subject.schedule.max_steps.is_some();
    if !is_narrowed && long.schedule.steps < COMPONENT_STEPS {
        long.schedule.set_undisturbed_steps(COMPONENT_STEPS);
        long.set_batches(long.batches().each_ref().map(|batch| batch.pick([0, batch.envs() - 1])));
    }
    judge_on_suitable_thread(&long, &long.batches()[0])?;
    note_long_run(subject, pass, long.envs(), long.schedule.steps)
}

fn find_new_kernel(_: &HotCall, event: &Event) -> Option<Finding> {
    match event.call {
        Call::LoadKernel(_) => Some(Finding::of_event(event, event.to_string())),
        _ => None,
    }
}

fn judge_on_suitable_thread(subject: &Subject<'_>, batch: &Batch) -> Result<Watched, Finding> {
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
    let mut judge = || judge_instance(subject, &mut trial);
    // A worker has no test harness, and names the code that it dies in only on its own thread.
    if subject.process.isolation.is_some() {
        return judge();
    }
    match threads::bare(judge) {
        Ok(watched) => watched,
        Err(error) => Err(Finding::Error(format!("no thread: {error}"))),
    }
}

/// Fails if a fresh instance's hot code blocks. Otherwise gives what was seen of its first run.
fn judge_instance(subject: &Subject<'_>, trial: &mut Trial<'_>) -> Result<Watched, Finding> {
    let first = Watched::play(subject, trial)?;
    // A function's name says more than the system call that it makes.
    for family in [Family::Blocking, Family::SystemCall] {
        let calls = first.of(family);
        if !calls.is_empty() {
            return Err(sighted("it calls", &calls));
        }
    }

    // The first run may start a pool of threads, or map a block that it keeps.
    let mut suspects = first.of(Family::Threading);
    suspects.retain(|call| !THREAD_POOLS.iter().any(|pool| call.passes_through(pool)));
    let mappings = first.of(Family::Mapping);
    // An allocator of the plugin's own maps its memory too, which is a matter of the heap.
    if !mappings.is_empty() && require_seen_heap(subject).is_ok() {
        suspects.extend(mappings);
    }
    if !suspects.is_empty() {
        let second = Watched::play(subject, trial)?;
        suspects.retain(|call| second.calls.iter().any(|again| again.function == call.function));
    }
    if !suspects.is_empty() {
        return Err(sighted("run after run, it calls", &suspects));
    }
    Ok(first)
}

/// The calls that may block, of the hot code in one run.
struct Watched {
    calls: Vec<Sighting>,
    /// Whether the system calls themselves were seen.
    has_system_calls: bool,
}

impl Watched {
    fn play(subject: &Subject<'_>, trial: &mut Trial<'_>) -> Result<Self, Finding> {
        let is_hot = |phase| phase != Phase::Cold;
        let (calls, has_system_calls) = calls::with_system_calls(|| {
            watch_calls(subject, Family::Blocking, is_hot, || trial.play())
        });
        Ok(Self { calls: calls?, has_system_calls })
    }

    fn of(&self, family: Family) -> Vec<Sighting> {
        self.calls.iter().filter(|call| call.family == family).cloned().collect()
    }
}
