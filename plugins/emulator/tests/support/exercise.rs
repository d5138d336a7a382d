//! Takes any text as far through the engine as it goes. The tests and the fuzzer share this.

use scrutineer_emulator::control::{Order, Settings, Unset};
use scrutineer_emulator::engine::{Launch, Memory, Module};

const BLOCK: [u32; 3] = [40, 1, 1];

/// How far a text got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Rejected,
    Refused,
    Stopped,
    Finished,
}

/// Loads `text`, and runs its entry `test` with the address of a buffer in each parameter.
pub(crate) fn exercise(text: &str) -> Reach {
    let mut memory = Memory::default();
    let buffer = memory.allocate(1024).expect("it is small");
    let Ok(module) = Module::load(text, &mut memory) else { return Reach::Rejected };
    let Some(Ok(kernel)) = module.kernel("test") else { return Reach::Refused };
    if !kernel.accepts_block(BLOCK) {
        return Reach::Refused;
    }

    let len = kernel.parameters().iter().map(|place| place.end).max().unwrap_or(0);
    let parameters: Vec<u8> = buffer.to_le_bytes().into_iter().cycle().take(len).collect();
    let choice = text.len();
    let settings = Settings {
        order: [Order::Forwards, Order::Backwards, Order::Shuffled(1)][choice % 3],
        tracks_races: choice.is_multiple_of(2),
        poisoned: if choice.is_multiple_of(5) { Unset::KernelMemory } else { Unset::Nothing },
        marker: [0xA5; 8],
        budget: 2000,
        ..Settings::PLAIN
    };
    let launch = Launch {
        grid: [2, 1, 1],
        block: BLOCK,
        dynamic_shared_bytes: 64,
        parameters: &parameters,
        settings: &settings,
        note_progress: &|| {},
    };
    let outcome = kernel.run(&launch, &mut memory);
    module.unload(&mut memory);
    if outcome.is_ok() { Reach::Finished } else { Reach::Stopped }
}
