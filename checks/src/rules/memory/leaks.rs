use std::time::Duration;

use scrutineer_host::device::Event;
use scrutineer_host::{Device, DeviceKind};

use crate::probes::sightings::{locate_code, require_seen_heap};
use crate::registry::{Check, Finding, Location, Outcome, counted, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::trial::Trial;
use crate::system::ledger::{Account, Block};

const LIVES: usize = 4;
/// In milliseconds.
const WAITS: [u64; 4] = [0, 2, 10, 40];

pub(crate) fn check() -> Check<Units> {
    Check::new("memory.leaks", run)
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

fn run(subject: &Subject<'_>) -> Outcome {
    let brief = subject.brief(subject.unit().clone(), subject.batches()[0].pick(0..2));
    let live = || -> Result<(Device, Vec<Event>), Finding> {
        let device = brief.devices.blocking()?;
        let (played, events) =
            device.watch(|| Trial::new(&brief, &device, &brief.batches()[0])?.play());
        // Other events would keep the plugin's kernels alive.
        played.map(|_| {
            (device, events.into_iter().filter(|it| it.call.allocates().is_some()).collect())
        })
    };
    let follow = |traces| {
        let lives = (0..LIVES).map(|_| Account::of(traces, live));
        lives
            .map(|(account, life)| Ok((account, life?)))
            .collect::<Result<(Vec<_>, Vec<_>), Finding>>()
    };
    live()?;
    let (accounts, lives) = follow(false)?;
    if lives.iter().all(|(device, _)| !device.unfreed().is_empty()) {
        let (unfreed, allocations) = (lives[0].0.unfreed(), lives[0].1.iter());
        let leaked = allocations
            .filter(|it| unfreed.iter().any(|buffer| it.call.allocates() == Some(buffer.label())));
        let at = leaked.clone().next().map(Location::of_event).unwrap_or_default();
        fail_at!(
            at,
            "each instance leaves device memory behind: {}",
            Vec::from_iter(leaked.map(Event::to_string)).join("; ")
        );
    }
    // A GPU's driver allocates on the plugin's behalf.
    if subject.devices.kind()? != DeviceKind::Cpu {
        return Ok(format!("device memory, over {LIVES} lives"));
    }
    require_seen_heap(subject).map_err(|finding| {
        if !finding.is_skip() {
            return finding;
        }
        finding.reword(|reason| format!("device memory is given back, but {reason}"))
    })?;
    if kept_by_all(&accounts).is_some()
        && let Some(blocks) = kept_by_all(&follow(true)?.0)
    {
        let (bytes, largest) = (
            blocks.iter().map(|it| it.size).sum::<usize>(),
            blocks.iter().max_by_key(|it| it.size),
        );
        let origin = largest.and_then(|block| block.origin.as_ref());
        let at = origin.map(|origin| locate_code(&origin.code, origin.site())).unwrap_or_default();
        let origin = origin.map(ToString::to_string).unwrap_or_default();
        fail_at!(
            at,
            "each instance leaves {} of the heap behind, in {}. The largest is allocated{origin}",
            counted(bytes, "byte"),
            counted(blocks.len(), "block")
        );
    }
    Ok(format!("device memory and heap, over {LIVES} lives"))
}

/// What the first life still holds, if each of them holds something once other threads have had
/// time to free.
fn kept_by_all(accounts: &[Account]) -> Option<Vec<Block>> {
    let held = |account: &Account| {
        Vec::from_iter(account.held().into_iter().filter(|it| !it.is_the_loaders()))
    };
    for wait in WAITS {
        std::thread::sleep(Duration::from_millis(wait));
        if accounts.iter().any(|account| held(account).is_empty()) {
            return None;
        }
    }
    accounts.first().map(held)
}
