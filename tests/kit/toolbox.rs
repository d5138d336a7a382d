//! Guards, traces, counts and capture, around code that no check drives.

use std::{slice, thread};

use proptest::prelude::*;
use scrutineer::host::device::Value;
use scrutineer::host::{
    Buffer, Device, Generation, Outputs, Pipeline, Program, Result, Stream, Unit,
};
use scrutineer::testing::*;
use scrutineer::track::Polar;

use crate::support::*;

/// A CPU device with a stream and two buffers to work on.
struct Fixture {
    device: Device,
    stream: Stream,
    done: Buffer,
    done_before: Buffer,
}

impl Fixture {
    fn new() -> Self {
        let device = Device::cpu();
        let done = device.alloc_of::<u32>("done", 4, 2).unwrap();
        let done_before = device.alloc_of::<u32>("done_before", 4, 2).unwrap();
        let stream = device.stream().unwrap();
        Self { device, stream, done, done_before }
    }

    fn fill(&self, value: u32) -> Result<()> {
        self.stream.fill(&self.done, Value::of(value))
    }

    fn fill_times(&self, times: usize) {
        for _ in 0..times {
            self.fill(0).unwrap();
        }
    }
}

fn polar(device: &Device, seeds: &[u64]) -> Result<Program> {
    Program::builder(device, seeds).unit(Unit::new(&Polar)?).build()
}

#[test]
fn a_guard_sees_each_kind_of_breach_and_only_its_own() {
    let fixture = Fixture::new();
    let Fixture { device, stream, done, .. } = &fixture;
    let other_stream = device.stream().unwrap();
    let graph = stream.capture(|| fixture.fill(1)).unwrap();
    let upload = || stream.upload(done, &[0_u32; 8]);
    let upload_on_another_thread = || thread::scope(|scope| scope.spawn(upload).join().unwrap());
    let breaches: [(Breach, &dyn Fn() -> Result<()>); 6] = [
        (Breach::HostSync, &|| device.synchronize()),
        (Breach::HostSync, &|| stream.read::<u32>(done).map(drop)),
        (Breach::HostSync, &upload_on_another_thread),
        (Breach::Allocation, &|| device.alloc_of::<u8>("more", 1, 1).map(drop)),
        (Breach::Stream, &|| other_stream.fill(done, Value::of(0_u32))),
        (Breach::Capture, &|| stream.launch_graph(&graph)),
    ];
    for (kind, breach) in breaches {
        let (result, seen) = Guard::all(stream).record(breach);
        assert!(result.is_ok(), "{seen}");
        assert_eq!(seen.of(kind).count(), 1, "{seen}");
        assert_eq!(seen.forbidden.len(), 1, "{seen}");

        let message = panic_of(|| Guard::only(kind, stream).strict(|| drop(breach())));
        assert_contains(&message, "breaks the rules");

        for (other_kind, _) in breaches {
            if other_kind != kind {
                Guard::only(other_kind, stream).strict(breach).unwrap();
            }
        }
    }
    Guard::all(stream).strict(|| fixture.fill(2)).unwrap();
    let message = panic_of(|| Guard::all(stream).strict(|| Fixture::new().fill(2)));
    assert_contains(&message, "no call");
}

#[test]
fn a_strict_guard_stops_the_call_and_names_its_line() {
    let fixture = Fixture::new();
    let Fixture { stream, done, done_before, .. } = &fixture;
    fixture.fill(1).unwrap();
    let message = panic_of(|| Guard::all(stream).strict(|| stream.upload(done, &[9_u32; 8])));
    let line_of_upload = line!() - 1;
    assert_contains(&message, "`done`");
    if cfg!(debug_assertions) {
        assert_contains(&message, &format!("toolbox.rs:{line_of_upload}"));
    }
    assert_eq!(stream.read::<u32>(done).unwrap(), [1; 8]);

    let guard =
        Guard::all(stream).allow(Breach::HostSync, "done").allow(Breach::Stream, "done_before");
    let (_, seen) = guard.record(|| [stream.read::<u32>(done), stream.read::<u32>(done_before)]);
    assert_eq!(seen.allowed.len(), 1);
    assert_eq!(seen.forbidden.len(), 1);
    assert_contains(&panic_of(|| seen.assert_none()), "`done_before`");
}

#[test]
fn traces_tell_changed_work_and_foreign_buffers() {
    let fixture = Fixture::new();
    let Fixture { device, stream, done, done_before } = &fixture;
    let trace = |value| LaunchTrace::of(device, || fixture.fill(value)).1;
    trace(1).assert_same(&trace(1));
    assert_contains(
        &panic_of(|| trace(1).assert_same(&trace(2))),
        "at operation 1: the fill of `done`",
    );
    let nothing = LaunchTrace::of(device, || ()).1;
    assert_contains(&trace(1).diff(&nothing)[0], "is missing");
    assert_contains(&panic_of(|| nothing.assert_same(&nothing)), "enqueued nothing");

    let mut one = polar(device, &[1]).unwrap();
    let other = polar(device, &[2]).unwrap();
    let (_, ours) = LaunchTrace::of(device, || {
        one.enqueue(stream, Generation::REPEAT).unwrap();
        fixture.fill(1).unwrap();
    });
    ours.assert_owned(&one, slice::from_ref(done));
    assert_eq!(ours.foreign_buffers(&one, slice::from_ref(done_before)).len(), 1);
    assert_eq!(ours.foreign_buffers(&other, &[]).len(), ours.events().len());
}

#[test]
fn each_kind_of_work_is_counted() {
    let fixture = Fixture::new();
    let Fixture { device, stream, done, done_before } = &fixture;
    let (_, counts) = WorkCounts::of(device, || {
        stream.copy(done, done_before, None)?;
        stream.read::<u32>(done)?;
        device.alloc_of::<u8>("more", 1, 1)?;
        stream.launch_graph(&stream.capture(|| fixture.fill(1))?)
    });
    assert_eq!(
        counts.to_string(),
        "copies: 2, bytes: 64, fills: 1, allocations: 1, syncs: 1, recordings: 1, replays: 1"
    );
    assert_contains(
        &panic_of(|| counts.expect(Counter::Syncs, 0)),
        "the count of syncs is 1, not 0",
    );

    let plugin = sketch(|b| mapping(b, |seed| seed));
    let (program, cold) =
        WorkCounts::of(device, || Program::builder(device, &[1]).unit(Unit::new(&plugin)?).build());
    assert!(cold.get(Counter::Compiles) >= 1);
    let (_, hot) = WorkCounts::of(device, || program?.enqueue(stream, Generation::REPEAT));
    hot.expect(Counter::LaunchesOf("map".into()), 1).expect(Counter::Compiles, 0);
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn the_work_per_iteration_is_exact_or_named_uneven(
        once in 0..4_usize,
        each in 0..4_usize,
        short in 0..5_usize,
        more in 2..6_usize,
    ) {
        let fixture = Fixture::new();
        let lengths = [short, short + more];
        let counts = WorkCounts::per_iteration(&fixture.device, lengths, |steps| {
            fixture.fill_times(once + each * steps);
        });
        prop_assert_eq!(counts.unwrap().get(Counter::Fills), each as u64);

        let uneven = WorkCounts::per_iteration(&fixture.device, lengths, |steps| {
            let extra = if steps > short { 1 } else { 0 };
            fixture.fill_times(each * steps + extra);
        });
        prop_assert!(uneven.unwrap_err().to_string().starts_with("the count of fills is uneven"));
    }
}

/// A mistake that a caller makes around a correct program.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    KeepsAStream,
    Waits,
    BakesASeedIn,
}

/// A program inside a caller's code, which may have a fault.
struct Wrapped {
    program: Program,
    fault: Fault,
    first_stream: Option<Stream>,
    first_seed: u64,
}

impl Producer for Wrapped {
    fn enqueue(&mut self, stream: &Stream) -> Result<()> {
        let first_stream = self.first_stream.get_or_insert(stream.clone());
        let used_stream = if self.fault == Fault::KeepsAStream { first_stream } else { stream };
        self.program.enqueue(used_stream, Generation::REPEAT)?;
        match self.fault {
            Fault::Waits => stream.synchronize(),
            Fault::BakesASeedIn => {
                let (_, values) = self.program.outputs().get("value")?;
                stream.fill(values, Value::of(self.first_seed))
            }
            Fault::None | Fault::KeepsAStream => Ok(()),
        }
    }

    fn reseed(&mut self, seeds: &[u64]) -> Result<()> {
        self.first_seed = seeds[0];
        self.program.set_seeds(seeds)
    }

    fn outputs(&self) -> Outputs {
        self.program.outputs().clone()
    }
}

#[test]
fn a_producer_is_held_to_the_callers_graph() {
    let device = Device::cpu();
    let plugin = sketch(|b| mapping(b, |seed| seed));
    let check = |fault| {
        assert_caller_capturable(&device, |seeds| {
            let program = Program::builder(&device, seeds).unit(Unit::new(&plugin)?).build()?;
            Ok(Wrapped { program, fault, first_stream: None, first_seed: seeds[0] })
        });
    };
    check(Fault::None);
    assert_contains(&panic_of(|| check(Fault::KeepsAStream)), "escaped the graph");
    assert_contains(&panic_of(|| check(Fault::Waits)), "could not be recorded");
    assert_contains(&panic_of(|| check(Fault::BakesASeedIn)), "after a reseed, a replay differs");
    let gates = Pipeline::new(scrutineer::track::gates()).unwrap();
    assert_caller_capturable(&device, |seeds| {
        Program::builder(&device, seeds).pipeline(&gates).build()
    });
}
