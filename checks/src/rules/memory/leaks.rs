//! The check `memory.leaks`: a dropped instance gives its memory back.

use std::thread;
use std::time::Duration;

use scrutineer_host::device::Event;
use scrutineer_host::{Device, DeviceKind};

use crate::probes::leftovers::require_handles_back;
use crate::probes::sightings::{locate_code, require_seen_heap};
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::trial::Trial;
use crate::system::ledger::{Account, Block};

/// The number of instances that are followed from their build to their drop.
const LIVES: usize = 4;
/// The pauses in which other threads may still free a block.
const WAITS_IN_MILLISECONDS: [u64; 4] = [0, 2, 10, 40];

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("memory.leaks", run)
        .rule(
            "Building, running and dropping an instance gives back all device memory, and the \
             heap that the plugin's code holds does not grow.",
        )
        .method(
            "After one life of an instance, which may fill a cache, follows four more. It fails \
             if each leaves a device buffer behind, or on the CPU a heap block that no thread \
             frees.",
        )
        .cure(
            "Free in `drop` all that `build` allocated. In Rust, look for `Box::leak`, \
             `mem::forget`, a cycle of `Arc`s, or a `static` list that only grows. A cache that \
             stops growing only after many instances fails too: expect that failure.",
        )
        .skipped("When all device memory is given back, but the heap cannot be seen.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let brief = subject.brief(subject.unit().clone(), subject.batches()[0].pick(0..2));
    // The first life may fill a cache, so it does not count.
    Life::of(&brief)?;
    let followed = Followed::of(&brief, false)?;
    if followed.lives.iter().all(Life::leaks_device_memory) {
        return Err(device_leak(&followed.lives[0]));
    }
    // A GPU's driver allocates on the plugin's behalf.
    if subject.devices.kind()? != DeviceKind::Cpu {
        return Ok(pass("device memory"));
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
    if followed.heap_left_by_each().is_some() {
        // Tracing is slow, so it is done only once there seems to be a leak.
        let traced = Followed::of(&brief, true)?;
        if let Some(blocks) = traced.heap_left_by_each() {
            return Err(heap_leak(&blocks));
        }
    }
    Ok(pass("device memory and heap"))
}

fn pass(what_was_seen: &str) -> Pass {
    Pass::new(format!("{what_was_seen}, over {LIVES} lives")).with_count("instances", LIVES)
}

/// What is left once an instance has been built, run and dropped.
struct Life {
    device: Device,
    /// The calls that allocated device memory.
    allocations: Vec<Event>,
}

impl Life {
    fn of(subject: &Subject<'_>) -> Result<Self, Finding> {
        let device = subject.devices.blocking()?;
        let batch = &subject.batches()[0];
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

/// Several lives in a row, each with an account of its heap blocks.
struct Followed {
    lives: Vec<Life>,
    accounts: Vec<Account>,
}

impl Followed {
    /// Follows [`LIVES`] lives. `traces` keeps where each heap block was allocated.
    fn of(subject: &Subject<'_>, traces: bool) -> Result<Self, Finding> {
        let mut lives = Vec::new();
        let mut accounts = Vec::new();
        for _ in 0..LIVES {
            let (account, life) = Account::of(traces, || Life::of(subject));
            lives.push(life?);
            accounts.push(account);
        }
        Ok(Self { lives, accounts })
    }

    /// The blocks that the first life left, if each life left some that no thread has freed.
    fn heap_left_by_each(&self) -> Option<Vec<Block>> {
        for wait in WAITS_IN_MILLISECONDS {
            thread::sleep(Duration::from_millis(wait));
            if self.accounts.iter().any(|account| held_by_plugin(account).is_empty()) {
                return None;
            }
        }
        self.accounts.first().map(held_by_plugin)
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
        at = locate_code(&origin.code, origin.site());
    }
    Finding::Fail(message).at(at).with_count("bytes", bytes).with_count("blocks", blocks.len())
}
