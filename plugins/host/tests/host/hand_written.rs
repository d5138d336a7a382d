//! A generator of one hand-written kernel, which takes a seed, a value and its own `u32`.
#![allow(unsafe_code)]

use scrutineer_host::device::{Call, Kernel};
use scrutineer_host::{Device, Generation, Program, Result, Unit};
use scrutineer_sdk::CudaCode;
use scrutineer_sdk::prelude::{self as sdk, Builder, Channel, Declaration, Generator, Instance};

pub(crate) const ENVS: usize = 3;
pub(crate) const THREADS: usize = 32;
pub(crate) const GAIN: f32 = 2.0;
/// One block for each env.
pub(crate) const BLOCKS: sdk::Threads =
    sdk::Threads::per_env(THREADS).block([THREADS as u32, 1, 1]);

/// Launches each entry in turn, on the same buffers.
struct HandWritten<'a> {
    entries: &'a [CudaCode<'a>],
    threads: sdk::Threads,
}

impl Generator for HandWritten<'_> {
    fn declare(&self) -> Declaration {
        Declaration::new("hand_written")
    }

    fn build(&self, b: &mut Builder) -> sdk::Result<Instance> {
        let args = (b.seeds()?, GAIN, b.output(Channel::new("out").shape([THREADS]))?);
        let register = |code| b.cuda::<(&u64, f32, &mut u32)>(code);
        let kernels: Vec<_> =
            self.entries.iter().copied().map(register).collect::<Result<_, _>>()?;
        let threads = self.threads;
        Ok(Instance::new(move |ctx| {
            kernels.iter().try_for_each(|&kernel| ctx.launch(kernel, threads, args))
        }))
    }
}

/// The output of `entries` for all envs.
pub(crate) fn run(
    device: &Device,
    entries: &[CudaCode<'_>],
    threads: sdk::Threads,
) -> Result<Vec<u32>> {
    let plugin = HandWritten { entries, threads };
    let mut program = Program::builder(device, &[1; ENVS]).unit(Unit::new(&plugin)?).build()?;
    program.generate(Generation::REPEAT)?;
    Ok(program.read::<u32>("out")?.into_iter().collect())
}

/// The kernel that a plugin registers for `code`.
pub(crate) fn kernel_of(code: CudaCode<'_>) -> Kernel {
    let device = Device::cpu();
    let (_, events) = device.watch(|| run(&device, &[code], BLOCKS));
    let loaded = events.into_iter().find_map(|event| match event.call {
        Call::LoadKernel(kernel) if kernel.name() == "k" => Some(kernel),
        _ => None,
    });
    loaded.expect("the entry is called `k`")
}

/// What `value` gives for each thread of each env.
pub(crate) fn for_each_thread(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..THREADS as u32).map(value).collect::<Vec<_>>().repeat(ENVS)
}

pub(crate) fn c<'a>(source: &'a str, entry: &'a str) -> CudaCode<'a> {
    // SAFETY: the tests' code keeps to its buffers, or runs only on the emulator, which confines it.
    unsafe { CudaCode::c(source, entry) }
}

pub(crate) fn ptx<'a>(source: &'a str, entry: &'a str) -> CudaCode<'a> {
    // SAFETY: as for `c`.
    unsafe { CudaCode::ptx(source, entry) }
}

pub(crate) fn file<'a>(
    path: &'a str,
    entry: &'a str,
    include_folders: &'a [&'a str],
    defines: &'a [&'a str],
) -> CudaCode<'a> {
    // SAFETY: as for `c`.
    unsafe { CudaCode::file(path, entry).include_folders(include_folders).defines(defines) }
}
