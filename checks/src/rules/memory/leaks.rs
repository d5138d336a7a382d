//! The check `memory.leaks`: a dropped instance gives its memory back.

use std::thread;
use std::time::Duration;

use scrutineer_host::device::Event;
use scrutineer_host::scope::Phase;
use scrutineer_host::{Device, DeviceKind};

use crate::probes::heap::growth::require_bounded_heap;
use crate::probes::heap::words::locate_origin;
use crate::probes::heap::workload::further_batches;
use crate::probes::leftovers::require_handles_back;
use crate::probes::long_runs::{long_variant, note_long_run};
use crate::probes::sightings::{require_seen_heap, watch_calls};
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::effort::Effort;
use crate::subject::trial::Trial;
use crate::system::calls::Family;
use crate::system::ledger::{Account, Block};
use crate::system::other_threads;

/// So many instances must each leave memory behind before there seems to be a leak.
const LIVES: usize = 4;
/// So many more must each leave heap behind. A cache or another thread has that long to settle.
const TRACED_LIVES: usize = 12;
/// The pauses in which other threads may still free a block.
const WAITS_IN_MILLISECONDS: [u64; 5] = [0, 2, 10, 40, 200];

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("memory.leaks", run)
        .rule(
            "Building, running and dropping an instance gives back all device memory, file \
             descriptors, mappings and threads. The heap that the plugin's code holds does not \
             grow: neither from one instance to the next, nor while one lives.",
        )
        .method(
            "Follows instances from their build to their drop, until one leaves nothing behind: \
             the first may fill a cache. It fails if 4 each leave a device buffer, or on the CPU \
             if 8 each leave a descriptor, a mapping or a thread, or 16 a heap block that no \
             thread frees. If hot code uses the heap, one instance then repeats the same work \
             until its heap stops growing, for up to 2,048 rounds.",
        )
        .reach(
            "A whole batch, and 256 more seeds if hot code uses the heap. For a component, a long \
             run instead: past an end if it is an environment. For a loaded plugin, also the \
             blocks of its own threads.",
        )
        .cure(
            "Free in `drop` all that `build` allocated, and free a block before replacing it. In \
             Rust, look for `Box::leak`, `mem::forget`, a cycle of `Arc`s, or a list that only \
             grows. A cache or a history that stops growing only much later fails too: reserve \
             its room at once, or expect that failure.",
        )
        .cure_in_c(
            "Free in `drop` or `close` all that `build` or `init` allocated, and free a block \
             before replacing its pointer. Close what was opened. A cache or a history that stops \
             growing only much later fails too: reserve its room at once, or expect that failure.",
        )
        .skipped("When all device memory is given back, but the heap cannot be seen.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let batch = &subject.batches()[0];
    require_device_memory_back(subject, batch)?;
    // A GPU's driver allocates on the plugin's behalf.
    if subject.devices.kind()? != DeviceKind::Cpu {
        return Ok(Pass::new("device memory").with_count("envs", batch.envs()));
    }

    require_handles_back(subject)?;
    match require_seen_heap(subject) {
        Ok(()) => {}
        Err(finding) if finding.is_skip() => {
            return Err(
                finding.reword(|reason| format!("device memory is given back, but {reason}"))
            );
        }
        Err(finding) => return Err(finding),
    }
    require_heap_back(subject, batch)?;
    let envs = batch.envs() + require_heap_back_for_further_seeds(subject)?;
    let note = format!("device memory and heap, for {}", counted(envs, "env"));
    let pass = Pass::new(note).with_count("envs", envs);

    let Some(long) = long_variant(subject)? else { return judge_growth(subject, pass) };
    require_heap_back(&long, &long.batches()[0])
        .map_err(|finding| finding.when(format_args!("over {} steps", long.schedule.steps)))?;
    let pass = note_long_run(subject, pass, long.envs(), long.schedule.steps)?;
    judge_growth(if subject.declaration().is_environment { &long } else { subject }, pass)
}

fn judge_growth(subject: &Subject<'_>, pass: Pass) -> Judgement {
    if subject.effort != Effort::Full {
        return Ok(pass);
    }
    let batch = &subject.batches()[0];
    let batch = if subject.is_component() { batch.pick([batch.envs() - 1]) } else { batch.clone() };
    Ok(pass.with_count("rounds", require_bounded_heap(subject, &batch)?))
}

fn require_device_memory_back(subject: &Subject<'_>, batch: &Batch) -> Result<(), Finding> {
    let brief = subject.brief(subject.unit().clone(), batch.clone());
    let mut lives = Vec::new();
    for _ in 0..LIVES {
        lives.push(Life::of(&brief, batch)?);
        // A later instance may free what an earlier one has left.
        if !lives.iter().all(Life::leaks_device_memory) {
            return Ok(());
        }
    }
    Err(device_leak(&lives[0]))
}

/// A seed may take a path of its own through hot code. Gives the number of seeds that were run.
fn require_heap_back_for_further_seeds(subject: &Subject<'_>) -> Result<usize, Finding> {
    let is_hot = |phase| phase != Phase::Cold;
    let generate = || subject.generate(&subject.batches()[0]);
    if subject.is_component() || watch_calls(subject, Family::Heap, is_hot, generate)?.is_empty() {
        return Ok(0);
    }
    let batches = further_batches(subject)?;
    for batch in &batches {
        require_heap_back(subject, batch).map_err(|finding| finding.when("with further seeds"))?;
    }
    Ok(batches.iter().map(Batch::envs).sum())
}

/// Fails if each instance for `batch` leaves heap behind.
fn require_heap_back(subject: &Subject<'_>, batch: &Batch) -> Result<(), Finding> {
    if accounts_if_each_leaks(subject, batch, LIVES, false)?.is_none() {
        return Ok(());
    }
    // Tracing is slow, so it is done only once there seems to be a leak.
    let Some(accounts) = accounts_if_each_leaks(subject, batch, TRACED_LIVES, true)? else {
        return Ok(());
    };
    for wait in WAITS_IN_MILLISECONDS {
        thread::sleep(Duration::from_millis(wait));
        if accounts.iter().any(is_settled) {
            return Ok(());
        }
    }
    Err(heap_leak(&held_by_plugin(&accounts[0])))
}

/// An account of the heap blocks of each of so many `lives`, unless one leaves none behind.
/// `traces` keeps where each block was allocated.
fn accounts_if_each_leaks(
    subject: &Subject<'_>,
    batch: &Batch,
    lives: usize,
    traces: bool,
) -> Result<Option<Vec<Account>>, Finding> {
    let mut accounts = Vec::new();
    for _ in 0..lives {
        let follow = || Account::of(traces, || live(subject, batch));
        let is_alone = subject.process.isolation.is_some();
        let (account, lived) = if is_alone { other_threads::following(follow) } else { follow() };
        lived?;
        accounts.push(account);
        if accounts.iter().any(is_settled) {
            return Ok(None);
        }
    }
    Ok(Some(accounts))
}

/// Builds, plays and drops an instance. A second play replaces what the first has kept, such as the
/// summary of an episode. A larger batch than the usual one is there for its seeds, and needs none.
fn live(subject: &Subject<'_>, batch: &Batch) -> Result<(), Finding> {
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
    trial.play()?;
    if batch.envs() <= subject.envs() {
        trial.play()?;
    }
    Ok(())
}

fn is_settled(account: &Account) -> bool {
    held_by_plugin(account).is_empty()
}

/// What is left once an instance has been built, run and dropped.
struct Life {
    device: Device,
    /// The calls that allocated device memory.
    allocations: Vec<Event>,
}

impl Life {
    fn of(subject: &Subject<'_>, batch: &Batch) -> Result<Self, Finding> {
        let device = subject.devices.blocking()?;
        let (played, mut events) = device.watch(|| Trial::new(subject, &device, batch)?.play());
        played?;
        // Other events would keep the plugin's kernels alive.
        events.retain(|event| event.call.allocates().is_some());
        Ok(Self { device, allocations: events })
    }

    fn leaks_device_memory(&self) -> bool {
        !self.device.unfreed().is_empty()
    }
}

fn held_by_plugin(account: &Account) -> Vec<Block> {
    let mut blocks = account.held();
    blocks.retain(|block| !block.is_the_loaders());
    blocks
}

/// The failure that lists the allocations of the device buffers that `life` left behind.
fn device_leak(life: &Life) -> Finding {
    let unfreed = life.device.unfreed();
    let is_unfreed = |label: &str| unfreed.iter().any(|buffer| buffer.label() == label);
    let mut leaked: Vec<&Event> = life.allocations.iter().collect();
    leaked.retain(|event| event.call.allocates().is_some_and(is_unfreed));

    let names: Vec<_> = leaked.iter().map(ToString::to_string).collect();
    let message = format!("each instance leaves device memory behind: {}", names.join("; "));
    let at = leaked.first().map(|event| Location::of_event(event)).unwrap_or_default();
    Finding::Fail(message).at(at).with_count("buffers", leaked.len())
}

/// The failure that sums up leaked heap `blocks`, and says where the largest was allocated.
fn heap_leak(blocks: &[Block]) -> Finding {
    let bytes = blocks.iter().map(|block| block.size).sum();
    let mut message = format!(
        "each instance leaves {} of the heap behind, in {}. The largest is allocated",
        counted(bytes, "byte"),
        counted(blocks.len(), "block")
    );
    let mut at = Location::default();
    let largest = blocks.iter().max_by_key(|block| block.size);
    if let Some(origin) = largest.and_then(|block| block.origin.as_ref()) {
        message += &origin.to_string();
        at = locate_origin(origin);
    }
    Finding::Fail(message).at(at).with_count("bytes", bytes).with_count("blocks", blocks.len())
}
