//! No text may make the engine panic, hang or touch memory that is not its own.

#![no_main]

#[path = "../../tests/support/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::exercise(&String::from_utf8_lossy(bytes));
});
