//! Shorthand for buffers and launches.

use proptest::test_runner::{Config, RngSeed};
use scrutineer_host::device::{Arg, Cpu, Kernel, Launch, Order, Settings, Shape, Value, emulation};
use scrutineer_host::{Buffer, Device, Graph, Result, Stream};
use scrutineer_sdk::kernel::KernelFn;
use scrutineer_sdk::{Element, kernel};

#[kernel]
pub(crate) fn add(term: u32, value: &mut u32) {
    *value += term;
}

pub(crate) fn buffer(buffer: &Buffer) -> Arg {
    Arg::Buffer(buffer.clone())
}

pub(crate) fn value<T: Element>(value: T) -> Arg {
    Arg::Value(Value::of(value))
}

pub(crate) fn shape(envs: usize, threads_per_env: usize) -> Shape {
    Shape::new(envs, threads_per_env, [0; 3], [0; 3]).unwrap()
}

pub(crate) fn launch<K: KernelFn>(stream: &Stream, shape: Shape, args: Vec<Arg>) -> Result<()> {
    stream.launch(Launch::new(&Kernel::of::<K>(stream.device())?, shape, args)?)
}

/// A stream, and a counter that starts at 0.
pub(crate) struct Counter {
    pub(crate) stream: Stream,
    pub(crate) cell: Buffer,
    kernel: Kernel,
}

impl Counter {
    pub(crate) fn new(device: &Device) -> Self {
        let stream = device.stream().unwrap();
        let cell = device.alloc_of::<u32>("cell", 1, 1).unwrap();
        Self { stream, cell, kernel: Kernel::of::<add>(device).unwrap() }
    }

    pub(crate) fn add_on(&self, stream: &Stream, term: u32) -> Result<()> {
        let args = vec![value(term), buffer(&self.cell)];
        stream.launch(Launch::new(&self.kernel, shape(1, 1), args)?)
    }

    pub(crate) fn add(&self, term: u32) -> Result<()> {
        self.add_on(&self.stream, term)
    }

    pub(crate) fn get(&self) -> u32 {
        self.stream.read(&self.cell).unwrap()[0]
    }
}

#[track_caller]
pub(crate) fn assert_refused<T>(result: Result<T>, wanted: &str) {
    let message = result.err().expect("the call is refused").to_string();
    assert!(message.contains(wanted), "{wanted:?} is not in {message:?}");
}

/// Property tests draw the same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Records a graph with one branch, whose work `body` enqueues.
pub(crate) fn record_branch(
    device: &Device,
    mut body: impl FnMut(&Stream) -> Result<()>,
) -> Result<Graph> {
    let stream = device.stream()?;
    let flag = device.alloc_of::<bool>("flag", 1, 1)?;
    stream.capture(|| stream.skip_unless(&flag, || body(&stream)))
}

/// Waits for a stream that is recording, as foreign code might, and ignores the error.
#[allow(unsafe_code)]
pub(crate) fn wait_behind_the_hosts_back(stream: &Stream) -> Result<()> {
    // SAFETY: the stream is alive, and its context current.
    let _ = unsafe { cudarc::driver::sys::cuStreamSynchronize(stream.cuda_stream()?.cast()) };
    Ok(())
}

pub(crate) fn checking_cpu() -> Device {
    Device::new(Box::new(Cpu::checking(Order::Shuffled(1))), Settings::default())
}

pub(crate) fn emulator() -> Device {
    Device::new(emulation::backend(emulation::Settings::PLAIN).unwrap(), Settings::default())
}

/// Makes a module that runs each of these functions as a test on `$device`.
macro_rules! suite {
    ($module:ident, $device:expr, $attributes:tt, $($test:ident)*) => {
        mod $module {
            $($crate::support::suite!(@test $device, $attributes, $test);)*
        }
    };
    (@test $device:expr, [$($attribute:meta)?], $test:ident) => {
        #[test]
        $(#[$attribute])?
        fn $test() {
            super::$test(&$device);
        }
    };
}
pub(crate) use suite;

/// Runs each of these functions as a test on the emulator, and on a GPU.
macro_rules! on_cuda_devices {
    ($($test:ident)*) => {
        suite!(emulated, crate::support::emulator(), [ignore = "needs NVRTC"], $($test)*);
        suite!(
            real_hardware,
            scrutineer_host::Device::cuda(0).unwrap(),
            [ignore = "needs a GPU"],
            $($test)*
        );
    };
}
pub(crate) use on_cuda_devices;

/// Runs each of these functions as a test on both kinds of CPU too.
macro_rules! on_every_device {
    ($($test:ident)*) => {
        suite!(fast_cpu, scrutineer_host::Device::cpu(), [], $($test)*);
        suite!(checking_cpu, crate::support::checking_cpu(), [], $($test)*);
        on_cuda_devices!($($test)*);
    };
}
pub(crate) use on_every_device;
