//! Hand-written CUDA with no twin: faults that only the emulator can see, and CUDA's libraries.

use std::array;

use scrutineer::host::{Generation, Program, Unit};
use scrutineer::sdk::CudaCode;
use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, Kit};

use crate::devices::{open, result_on};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gpu/kernels");
const THREADS: usize = 64;

/// One kernel of a file in `FOLDER`, as a generator.
struct Wrapped {
    file: &'static str,
    entry: &'static str,
    define: &'static str,
}

impl Generator for Wrapped {
    fn declare(&self) -> Declaration {
        Declaration::new(self.entry)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let path = format!("{FOLDER}/{}", self.file);
        let defines = [self.define];
        // SAFETY: the faulty kernels run only on the emulator, which keeps them to their buffers.
        #[allow(unsafe_code)]
        let code = unsafe { CudaCode::file(&path, self.entry).defines(&defines) };
        let kernel = b.cuda::<(&u64, &Whole<u32>)>(code)?;
        let args = (b.seeds()?, b.output(Channel::new("out").shape([THREADS]))?);
        let threads = Threads::per_env(THREADS).block([THREADS as u32, 1, 1]).shared_bytes(256);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, threads, args)))
    }
}

/// Each faulty kernel, with the check that it fails and the line to blame.
fn faults() -> Vec<(&'static str, &'static str, u32)> {
    let lines = include_str!("kernels/faulty.cu").lines().zip(1..);
    let fault = |(line, number): (&'static str, u32)| {
        let (entry, check) = line.split_once("  // ")?.1.split_once(" fails ")?;
        Some((entry, check, number))
    };
    lines.filter_map(fault).collect()
}

#[test]
#[ignore = "needs NVRTC"]
fn each_fault_fails_its_check_at_its_line_when_emulated() {
    let faults = faults();
    assert_eq!(faults.len(), include_str!("kernels/faulty.cu").matches("\nKERNEL(").count());
    let mut mismatches = Vec::new();
    for (entry, check, line) in faults {
        let plugin = Wrapped { file: "faulty.cu", entry, define: "MENDED=0" };
        let kit = Kit::new().device(DeviceKind::Emulated).no_shrink().only(check);
        let report = kit.generator(&plugin).unwrap();
        let result = result_on(&report, check, DeviceKind::Emulated);
        let is_in_file = result.at.file.as_ref().is_some_and(|file| file.ends_with("faulty.cu"));
        if result.status.is_ok() || !is_in_file || result.at.line != Some(line) {
            mismatches.push(format!("`{entry}` must fail `{check}` at line {line}:\n{report}"));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
#[ignore = "needs NVRTC"]
fn each_mended_kernel_passes_when_emulated() {
    for (entry, check, _) in faults() {
        let plugin = Wrapped { file: "faulty.cu", entry, define: "MENDED=1" };
        let report = Kit::new().device(DeviceKind::Emulated).generator(&plugin).unwrap();
        report.assert_ok();
        assert_eq!(
            result_on(&report, check, DeviceKind::Emulated).status,
            scrutineer::Status::Pass
        );
    }
}

/// What `draw` of `common.cuh` gives for each thread.
fn draws(seed: u64) -> [u32; THREADS] {
    array::from_fn(|thread| {
        let step = 0x9E37_79B9_7F4A_7C15_u64.wrapping_mul(thread as u64 + 1);
        let mut x = seed.wrapping_mul(0xD134_2543_DE82_EF95).wrapping_add(step);
        x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((x ^ x >> 31) >> 40) as u32
    })
}

fn sorted_and_summed(seed: u64) -> [u32; THREADS] {
    let mut sorted = draws(seed);
    sorted.sort_unstable();
    array::from_fn(|thread| sorted[..=thread].iter().sum::<u32>() + sorted[THREADS - 1])
}

fn summed_in_teams(seed: u64) -> [u32; THREADS] {
    let drawn = draws(seed);
    array::from_fn(|thread| {
        let first = thread / 16 * 16;
        let of_team: u32 = drawn[first..first + 16].iter().sum();
        of_team + drawn[first..=thread].iter().sum::<u32>() + drawn[THREADS - 1 - thread]
    })
}

/// Philox 4x32 with 10 rounds, as Salmon and others define it.
fn philox(seed: u64) -> [u32; THREADS] {
    array::from_fn(|thread| {
        let mut counter = [0, 0, thread as u32, 0];
        let mut key = [seed as u32, (seed >> 32) as u32];
        for _ in 0..10 {
            let first = u64::from(counter[0]) * 0xD251_1F53;
            let second = u64::from(counter[2]) * 0xCD9E_8D57;
            counter = [
                (second >> 32) as u32 ^ counter[1] ^ key[0],
                second as u32,
                (first >> 32) as u32 ^ counter[3] ^ key[1],
                first as u32,
            ];
            key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        }
        counter[0]
    })
}

fn of_library(entry: &'static str) -> Wrapped {
    Wrapped { file: "libraries.cu", entry, define: "MENDED=1" }
}

fn generated(device: DeviceKind, entry: &'static str, seeds: &[u64]) -> Vec<u32> {
    let plugin = of_library(entry);
    let builder = Program::builder(&open(device), seeds).unit(Unit::new(&plugin).unwrap());
    let mut program = builder.build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    program.read::<u32>("out").unwrap().into_iter().collect()
}

fn libraries_give_right_answers(device: DeviceKind) {
    type Model = fn(u64) -> [u32; THREADS];
    let models: [(_, Model); 3] = [
        ("with_cub", sorted_and_summed),
        ("with_groups", summed_in_teams),
        ("with_curand", philox),
    ];
    let seeds = [0, 1, 77, u64::MAX];
    for (entry, model) in models {
        assert_eq!(generated(device, entry, &seeds), seeds.map(model).concat(), "{entry}");
    }

    let counts = generated(device, "with_normals", &Vec::from_iter(0..32));
    let within: u32 = counts.iter().map(|count| count & 0xFF).sum();
    let share = f64::from(within) / (16 * counts.len()) as f64;
    assert!((share - 0.6827).abs() < 0.012, "{share} of the normal numbers are within 1");
}

fn libraries_give_no_finding(device: DeviceKind) {
    for entry in ["with_cub", "with_groups", "with_curand", "with_normals"] {
        Kit::new().device(device).generator(&of_library(entry)).unwrap().assert_ok();
    }
    Kit::new().device(device).generator(&scrutineer_examples::Ridges).unwrap().assert_ok();
}

on_both_devices!(libraries_give_right_answers, libraries_give_no_finding);
