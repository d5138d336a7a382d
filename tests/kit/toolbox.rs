//! Guards, traces, counts and capture, around code that no check drives.

use proptest::prelude::*;
use scrutineer::host::device::Value;
use scrutineer::host::{
    Buffer, Device, Generation, Outputs, Pipeline, Program, Result, Stream, Unit,
};
use scrutineer::testing::*;
use scrutineer::track::Polar;

use crate::support::*;

struct Bench {
    device: Device,
    stream: Stream,
    cells: [Buffer; 2],
}

impl Bench {
    fn new() -> Self {
        let device = Device::cpu();
        let cells = ["done", "done_before"].map(|name| device.alloc_of::<u32>(name, 4, 2).unwrap());
        Self { stream: device.stream().unwrap(), device, cells }
    }

    fn fill(&self, value: u32) -> Result<()> {
        self.stream.fill(&self.cells[0], Value::of(value))
    }
}

fn polar(device: &Device, seeds: &[u64]) -> Result<Program> {
    Program::builder(device, seeds).unit(Unit::new(&Polar)?).build()
}

#[test]
fn a_guard_sees_each_kind_of_breach_and_only_its_own() {
    let bench @ Bench { device, stream, cells } = &Bench::new();
    let (other, graph) = (device.stream().unwrap(), stream.capture(|| bench.fill(1)).unwrap());
    let breaches: [(Breach, &dyn Fn() -> Result<()>); 6] = [
        (Breach::HostSync, &|| device.synchronize()),
        (Breach::HostSync, &|| stream.read::<u32>(&cells[0]).map(drop)),
        (Breach::HostSync, &|| {
            std::thread::scope(|it| {
                it.spawn(|| stream.upload(&cells[0], &[0_u32; 8])).join().unwrap()
            })
        }),
        (Breach::Allocation, &|| device.alloc_of::<u8>("more", 1, 1).map(drop)),
        (Breach::Stream, &|| other.fill(&cells[0], Value::of(0_u32))),
        (Breach::Capture, &|| stream.launch_graph(&graph)),
    ];
    for (kind, breach) in breaches {
        let (result, seen) = Guard::all(stream).record(breach);
        assert_eq!(
            (result.is_ok(), seen.of(kind).count(), seen.forbidden.len()),
            (true, 1, 1),
            "{seen}"
        );
        assert_contains(
            &panic_of(|| Guard::only(kind, stream).strict(|| drop(breach()))),
            "breaks the rules",
        );
        for (other, _) in breaches.iter().filter(|it| it.0 != kind) {
            Guard::only(*other, stream).strict(breach).unwrap();
        }
    }
    Guard::all(stream).strict(|| bench.fill(2)).unwrap();
    assert_contains(&panic_of(|| Guard::all(stream).strict(|| Bench::new().fill(2))), "no call");
}

#[test]
fn a_strict_guard_stops_the_call_and_names_its_line() {
    let bench @ Bench { stream, cells, .. } = &Bench::new();
    bench.fill(1).unwrap();
    let (message, line) =
        (panic_of(|| Guard::all(stream).strict(|| stream.upload(&cells[0], &[9_u32; 8]))), line!());
    assert_contains(&message, "`done`");
    if cfg!(debug_assertions) {
        assert!(
            (line - 1..=line).any(|it| message.contains(&format!("toolbox.rs:{it}"))),
            "{message}"
        );
    }
    assert_eq!(stream.read::<u32>(&cells[0]).unwrap(), [1; 8]);

    let guard =
        Guard::all(stream).allow(Breach::HostSync, "done").allow(Breach::Stream, "done_before");
    let (_, seen) = guard.record(|| cells.each_ref().map(|it| stream.read::<u32>(it)));
    assert_eq!((seen.allowed.len(), seen.forbidden.len()), (1, 1));
    assert_contains(&panic_of(|| seen.assert_none()), "`done_before`");
}

#[test]
fn traces_tell_changed_work_and_foreign_buffers() {
    let bench @ Bench { device, stream, cells } = &Bench::new();
    let trace = |value| LaunchTrace::of(device, || bench.fill(value)).1;
    trace(1).assert_same(&trace(1));
    assert_contains(
        &panic_of(|| trace(1).assert_same(&trace(2))),
        "at operation 1: the fill of `done`",
    );
    let nothing = LaunchTrace::of(device, || ()).1;
    assert_contains(&trace(1).diff(&nothing)[0], "is missing");
    assert_contains(&panic_of(|| nothing.assert_same(&nothing)), "enqueued nothing");

    let [mut one, other] = [1, 2].map(|seed| polar(device, &[seed]).unwrap());
    let (_, ours) =
        LaunchTrace::of(device, || one.enqueue(stream, Generation::REPEAT).and(bench.fill(1)));
    ours.assert_owned(&one, &cells[..1]);
    assert_eq!(ours.foreign_buffers(&one, &cells[1..]).len(), 1);
    assert_eq!(ours.foreign_buffers(&other, &[]).len(), ours.events().len());
}

#[test]
fn each_kind_of_work_is_counted() {
    let bench @ Bench { device, stream, cells } = &Bench::new();
    let (_, counts) = WorkCounts::of(device, || {
        stream.copy(&cells[0], &cells[1], None)?;
        stream.read::<u32>(&cells[0])?;
        device.alloc_of::<u8>("more", 1, 1)?;
        stream.launch_graph(&stream.capture(|| bench.fill(1))?)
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
    fn the_work_per_iteration_is_exact_or_named_uneven(once in 0..4_usize, each in 0..4_usize, short in 0..5_usize, more in 2..6_usize) {
        let (bench, lengths) = (Bench::new(), [short, short + more]);
        let fills = |count| (0..count).for_each(|_| bench.fill(0).unwrap());
        let counts = WorkCounts::per_iteration(&bench.device, lengths, |steps| fills(once + each * steps));
        prop_assert_eq!(counts.unwrap().get(Counter::Fills), each as u64);
        let uneven = WorkCounts::per_iteration(&bench.device, lengths, |steps| fills(each * steps + usize::from(steps > short)));
        prop_assert!(uneven.unwrap_err().to_string().starts_with("the count of fills is uneven"));
    }
}

/// A program with a fault of the caller's own around it.
struct Wrapped(Program, &'static str, Option<Stream>, u64);

impl Producer for Wrapped {
    fn enqueue(&mut self, stream: &Stream) -> Result<()> {
        let Self(program, fault, first_stream, first_seed) = self;
        let first_stream = first_stream.get_or_insert(stream.clone());
        program.enqueue(
            if *fault == "keeps a stream" { first_stream } else { stream },
            Generation::REPEAT,
        )?;
        match *fault {
            "waits" => stream.synchronize(),
            "bakes a seed in" => {
                stream.fill(program.outputs().get("value")?.1, Value::of(*first_seed))
            }
            _ => Ok(()),
        }
    }

    fn reseed(&mut self, seeds: &[u64]) -> Result<()> {
        self.3 = seeds[0];
        self.0.set_seeds(seeds)
    }

    fn outputs(&self) -> Outputs {
        self.0.outputs().clone()
    }
}

#[test]
fn a_producer_is_held_to_the_callers_graph() {
    let (device, plugin) = (Device::cpu(), sketch(|b| mapping(b, |seed| seed)));
    let judge = |fault| {
        let program =
            |seeds: &[u64]| Program::builder(&device, seeds).unit(Unit::new(&plugin)?).build();
        assert_caller_capturable(&device, |seeds| {
            Ok(Wrapped(program(seeds)?, fault, None, seeds[0]))
        });
    };
    judge("none");
    assert_contains(&panic_of(|| judge("keeps a stream")), "escaped the graph");
    assert_contains(&panic_of(|| judge("waits")), "could not be recorded");
    assert_contains(&panic_of(|| judge("bakes a seed in")), "after a reseed, a replay differs");
    let gates = Pipeline::new(scrutineer::track::gates()).unwrap();
    assert_caller_capturable(&device, |seeds| {
        Program::builder(&device, seeds).pipeline(&gates).build()
    });
}
