//! A `#[kernel]` gives the same bits on the GPU as its Rust body does on the CPU.
//!
//! Each kernel here takes three words, and appends what it computes to a row of words.

mod language;
mod numbers;

use scrutineer::DeviceKind;
use scrutineer::host::device::{Arg, Cpu, Kernel, Launch, Order, Settings, Shape};
use scrutineer::host::{self, Device};
use scrutineer_sdk::kernel::KernelFn;
use scrutineer_sdk::prelude::*;

use crate::devices::open;

const ROW: usize = 96;
const RANDOM_CASES: usize = 3000;

/// Counts what has been appended to a row.
#[device]
#[derive(Clone, Copy)]
struct Log {
    len: usize,
}

#[device]
impl Log {
    fn new() -> Self {
        Self { len: 0 }
    }

    fn word(&mut self, row: &mut [u64], word: u64) {
        row[self.len] = word;
        self.len += 1;
    }

    /// Appends a float, with the same word for every NaN.
    fn real(&mut self, row: &mut [u64], value: f64) {
        self.word(row, if value.is_nan() { u64::MAX } else { value.to_bits() });
    }
}

fn run<K: KernelFn>(device: &Device, cases: &[[u64; 3]]) -> host::Result<Vec<u64>> {
    let stream = device.stream()?;
    let inputs = device.alloc_of::<[u64; 3]>("inputs", cases.len(), 1)?;
    let rows = device.alloc_of::<u64>("rows", cases.len(), ROW)?;
    stream.upload(&inputs, cases)?;
    let shape = Shape::new(cases.len(), 1, [0; 3], [0; 3])?;
    let args = vec![Arg::Buffer(inputs), Arg::Buffer(rows.clone())];
    stream.launch(Launch::new(&Kernel::of::<K>(device)?, shape, args)?)?;
    stream.read(&rows)
}

fn on_cpu<K: KernelFn>(cases: &[[u64; 3]]) -> host::Result<Vec<u64>> {
    let device = Device::new(Box::new(Cpu::checking(Order::Forwards)), Settings::default());
    run::<K>(&device, cases)
}

fn on_gpu<K: KernelFn>(device: DeviceKind, cases: &[[u64; 3]]) -> host::Result<Vec<u64>> {
    run::<K>(&open(device), cases)
}

/// Every pair of `edges` with a random third, and then seeded random words that `draw` makes.
fn cases_from(edges: &[u64], draw: fn(&mut Rng) -> u64) -> Vec<[u64; 3]> {
    let mut rng = Rng::new(1);
    let mut cases = Vec::new();
    for &first in edges {
        for &second in edges {
            let third = edges[rng.below(edges.len() as u32) as usize];
            cases.push([first, second, third]);
        }
    }
    for _ in 0..RANDOM_CASES {
        cases.push([draw(&mut rng), draw(&mut rng), draw(&mut rng)]);
    }
    cases
}

/// Asserts that `K` gives the same bits on both devices, for the cases of [`cases_from`].
#[track_caller]
fn assert_agrees<K: KernelFn>(device: DeviceKind, edges: &[u64], draw: fn(&mut Rng) -> u64) {
    let cases = cases_from(edges, draw);
    let cpu = on_cpu::<K>(&cases).unwrap();
    let gpu = on_gpu::<K>(device, &cases).unwrap();
    assert!(cpu.iter().any(|&word| word != 0));
    if let Some(at) = (0..cpu.len()).find(|&at| cpu[at] != gpu[at]) {
        let name = K::NAME;
        let case = cases[at / ROW];
        let result = at % ROW;
        panic!(
            "result {result} of {name} for {case:#x?} is {:#x} on {device}, not {:#x}",
            gpu[at], cpu[at]
        );
    }
}

/// Draws a word of any magnitude.
fn any_word(rng: &mut Rng) -> u64 {
    let word = rng.next_u64() >> rng.below(64);
    if rng.below(2) == 0 { word } else { word.wrapping_neg() }
}
