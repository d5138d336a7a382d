//! What only the emulator does. Each finding is paired with a correct kernel that looks like it.

mod admission;
mod bounds;
mod late;
mod mutation;
mod progress;
mod races;
mod refusals;
mod repeats;
mod sync;
mod unset;

use scrutineer_emulator::control::{Fault, Finding, Name, Order, Settings};

use crate::cuda::{controls, cuStreamSynchronize};
use crate::rig::{Buffer, Kernel, explain};

const ORDERS: [Order; 4] =
    [Order::Forwards, Order::Backwards, Order::Shuffled(1), Order::Shuffled(2)];
/// Tracks races, with a budget that ends a stuck kernel soon.
const WATCHFUL: Settings = Settings { tracks_races: true, budget: 1 << 20, ..Settings::PLAIN };
const UNTRACKED: Settings = Settings { tracks_races: false, ..WATCHFUL };

pub(crate) fn take_finding() -> Option<Finding> {
    let mut finding = Finding::default();
    (controls().take_finding)(&mut finding).then_some(finding)
}

/// Runs a kernel over a zero for each thread, in a buffer named `data`. Gives the words or the status.
fn run(kernel: &Kernel, shape: [u32; 2], value: u32, settings: Settings) -> Result<Vec<u32>, u32> {
    // Loading it again keeps what an earlier run left in its variables out of this one.
    let kernel = Kernel::from_text(kernel.text.clone());
    let words = (shape[0] * shape[1]) as usize;
    let buffer = Buffer::zeros(words);
    (controls().describe)(buffer.address, 4 * words, &Name::new("data"));
    (controls().configure)(&settings);
    match (
        kernel.launch(shape, buffer.address, value, buffer.stream),
        cuStreamSynchronize(buffer.stream),
    ) {
        (0, 0) => Ok(buffer.read()),
        (0, status) | (status, _) => Err(status),
    }
}

/// Asserts this fault, on a line that is marked `// here`.
#[track_caller]
fn assert_found_with(
    settings: Settings,
    kernel: &Kernel,
    shape: [u32; 2],
    fault: Fault,
) -> Finding {
    let status = run(kernel, shape, 0, settings).err();
    let finding = take_finding()
        .unwrap_or_else(|| panic!("no finding for {:?} in\n{}", settings.order, kernel.text));
    let expected_status = match fault {
        Fault::Unsupported => 801,
        Fault::Stray => 700,
        Fault::Misaligned => 716,
        Fault::Race | Fault::Sync | Fault::Unset | Fault::Suspect => 719,
        Fault::Endless => 702,
        Fault::Trap => 710,
    };
    assert_eq!((finding.fault, status), (fault, Some(expected_status)), "{finding:?}");
    assert_eq!(finding.entry.as_str(), "test");
    let line = kernel.text.lines().nth((finding.line as usize).wrapping_sub(1));
    assert!(line.is_some_and(|line| line.contains("// here")), "{finding:?} is at {line:?}");
    finding
}

/// Asserts this fault in each order, and gives the finding of the first.
#[track_caller]
fn assert_found(kernel: &Kernel, shape: [u32; 2], fault: Fault) -> Finding {
    // Accesses take a shorter way when nothing watches them.
    if matches!(fault, Fault::Stray | Fault::Misaligned) {
        assert_found_with(UNTRACKED, kernel, shape, fault);
    }
    for order in &ORDERS[1..] {
        assert_found_with(Settings { order: *order, ..WATCHFUL }, kernel, shape, fault);
    }
    assert_found_with(WATCHFUL, kernel, shape, fault)
}

/// Asserts that each order gives no finding and the same words, and gives those.
#[track_caller]
fn assert_quiet(kernel: &Kernel, shape: [u32; 2]) -> Vec<u32> {
    let results =
        ORDERS.map(|order| run(kernel, shape, 0, Settings { order, ..WATCHFUL }).map_err(explain));
    for (order, result) in ORDERS.iter().zip(&results) {
        assert!(
            result.is_ok() && *result == results[0],
            "{order:?} gave {result:?} for\n{}",
            kernel.text
        );
    }
    assert_eq!(run(kernel, shape, 0, UNTRACKED).map_err(explain), results[0], "{}", kernel.text);
    results[0].clone().unwrap()
}
