//! Runs PTX, a warp at a time.
#![allow(unused, missing_docs)]
use std::ops::Range;
use std::sync::Arc;
use crate::control::{Finding, Settings};

/// All memory of the device. Addresses are made up, and are never valid on the host, apart from `map_host`.
#[derive(Default)]
pub struct Memory;
impl Memory {
    /// Zeroed memory, or `None` if there is no room.
    pub fn allocate(&mut self, bytes: usize) -> Option<u64> { None }
    /// Lets kernels use the host's bytes at their own address. Safety: they must live until `free`.
    #[allow(unsafe_code)]
    pub unsafe fn map_host(&mut self, start: *mut u8, bytes: usize) {}
    /// Frees or unmaps what starts at `address`. Gives whether anything did.
    pub fn free(&mut self, address: u64) -> bool { false }
    pub fn describe(&mut self, address: u64, bytes: usize, label: &str) {}
    /// The addresses of the live allocation that holds `address`.
    pub fn allocation_at(&self, address: u64) -> Option<Range<u64>> { None }
    /// These bytes, if one live allocation has them all. `describe` does not confine this.
    pub fn bytes(&mut self, address: u64, len: usize) -> Option<&mut [u8]> { None }
}
/// Why text is not PTX. It displays with its line.
#[derive(Debug)]
pub struct ParseError { pub line: u32, pub cause: String }
impl std::fmt::Display for ParseError { fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { Ok(()) } }
pub struct Module;
impl Module {
    pub fn load(text: &str, memory: &mut Memory) -> Result<Self, ParseError> { Ok(Self) }
    /// Decodes an entry. `None` if there is none of that name, and an `Unsupported` finding if it is refused.
    pub fn kernel(&self, name: &str) -> Option<Result<Kernel, Box<Finding>>> { None }
    /// The addresses of a `.global` or `.const` variable.
    pub fn variable(&self, name: &str) -> Option<Range<u64>> { None }
    pub fn reset_variables(&self, memory: &mut Memory) {}
    pub fn unload(self, memory: &mut Memory) {}
}
/// It is `Send + Sync`, and does not borrow its module.
pub struct Kernel;
impl Kernel {
    /// Where each parameter lies in `Launch::parameters`.
    pub fn parameters(&self) -> &[Range<usize>] { &[] }
    /// Whether `.maxntid` and `.reqntid` allow this block.
    pub fn accepts_block(&self, block: [u32; 3]) -> bool { true }
    pub fn max_threads(&self) -> u32 { 1024 }
    /// The static shared memory of a block.
    pub fn shared_bytes(&self) -> usize { 0 }
    pub fn local_bytes(&self) -> usize { 0 }
    /// `cudaGraphSetConditional(handle, value)` stores `value` as a `u32` at the device address `handle`.
    pub fn run(&self, launch: &Launch<'_>, memory: &mut Memory) -> Result<(), Box<Finding>> { Ok(()) }
}
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: usize,
    pub parameters: &'a [u8],
    pub settings: &'a Settings,
    pub note_progress: &'a dyn Fn(),
}
