//! What the CPU device and the device settings promise beyond the common suite.

use rayon::prelude::*;
use scrutineer_host::device::{Backend, Call, Cpu, Handle, Order, Queue, Settings};
use scrutineer_host::{Device, DeviceKind, Result};
use scrutineer_sdk::{Thread, Whole, kernel};

use crate::support::*;

fn checking(order: Order, settings: Settings) -> Device {
    Device::new(Box::new(Cpu::checking(order)), settings)
}

#[test]
fn work_runs_late_unless_the_device_is_blocking() {
    for (blocking, seen_by_another_stream) in [(false, 0), (true, 1)] {
        let device = checking(Order::Forwards, Settings { blocking, ..Settings::default() });
        let counter = Counter::new(&device);
        let other = device.stream().unwrap();
        counter.add_on(&other, 1).unwrap();
        assert_eq!(counter.get(), seen_by_another_stream);
        drop(other);
        assert_eq!(counter.get(), 1, "a dropped stream finishes its work");
    }
}

#[kernel]
fn take_a_ticket(next: &Whole<u32>, ticket: &mut u32) {
    *ticket = next.atomic_add(0, 1);
}

#[test]
fn a_checking_device_runs_threads_in_the_chosen_order() {
    let tickets = |order| {
        let device = checking(order, Settings::default());
        let counter = Counter::new(&device);
        let tickets = device.alloc_of::<u32>("tickets", 4, 5).unwrap();
        let args = vec![buffer(&counter.cell), buffer(&tickets)];
        launch::<take_a_ticket>(&counter.stream, shape(4, 5), args).unwrap();
        counter.stream.read::<u32>(&tickets).unwrap()
    };
    assert!(tickets(Order::Forwards).into_iter().eq(0..20));
    assert!(tickets(Order::Backwards).into_iter().eq((0..20).rev()));
    assert_eq!(tickets(Order::Shuffled(1)), tickets(Order::Shuffled(1)));
    assert_ne!(tickets(Order::Shuffled(1)), tickets(Order::Shuffled(2)));
}

#[test]
fn the_memory_limit_counts_what_is_allocated_at_once() {
    let device =
        checking(Order::Forwards, Settings { memory_limit: Some(1 << 20), ..Settings::default() });
    let first = device.alloc_of::<u8>("first", 3, 1 << 18).unwrap();
    assert_refused(device.alloc_of::<u8>("second", 2, 1 << 18), "limit is 1 MiB");
    drop(first);
    assert_eq!(device.allocated(), 0);
    assert_refused(Device::cpu().alloc_of::<f64>("huge", usize::MAX, 2), "`huge` needs");
    assert_refused(Device::cpu().alloc_of::<u8>("huge", 1, 1 << 62), "the device is full");
}

#[test]
fn a_watch_sees_calls_from_every_thread_and_only_meanwhile() {
    let device = Device::cpu();
    let counter = Counter::new(&device);
    let ((), events) = device.watch(|| {
        counter.add(1).unwrap();
        std::thread::scope(|scope| drop(scope.spawn(|| counter.get())));
    });
    counter.add(1).unwrap();
    let [launch, read] = &events[..] else { panic!("{} events, not 2", events.len()) };
    assert!(launch.call.is_recordable());
    assert!(matches!(&read.call, Call::Read(buffer) if buffer.label() == "cell"));
    assert_eq!(launch.stream, Some(counter.stream.id()));
}

#[kernel]
fn mix(thread: Thread, from: &[u32], to: &mut u32) {
    *to = to.wrapping_add(from[thread.index]).wrapping_add(1);
}

#[test]
fn streams_on_two_threads_may_use_the_same_buffers_in_either_order() {
    let device = checking(Order::Forwards, Settings::default());
    let counter = Counter::new(&device);
    let other = device.alloc_of::<u32>("other", 1, 1).unwrap();
    let total = Counter::new(&device);
    std::thread::scope(|scope| {
        for (from, to) in [(&counter.cell, &other), (&other, &counter.cell)] {
            let stream = device.stream().unwrap();
            let total = &total;
            scope.spawn(move || {
                for _ in 0..2000 {
                    launch::<mix>(&stream, shape(1, 1), vec![buffer(from), buffer(to)]).unwrap();
                    total.add_on(&stream, 1).unwrap();
                }
            });
        }
    });
    assert_eq!(total.get(), 4000);
}

#[test]
fn the_tasks_of_a_thread_pool_may_share_a_fast_device() {
    let device = Device::cpu();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap();
    let task = |_| {
        let stream = device.stream().unwrap();
        let values = device.alloc_of::<u32>("values", 64, 64).unwrap();
        for _ in 0..20 {
            launch::<add>(&stream, shape(64, 64), vec![value(1_u32), buffer(&values)]).unwrap();
        }
        device.synchronize().unwrap();
        stream.read::<u32>(&values).unwrap()[4095]
    };
    std::thread::scope(|scope| {
        scope.spawn(|| assert!((0..16).map(task).all(|sum| sum == 20)));
        assert!(pool.install(|| (0..64).into_par_iter().map(task).all(|sum| sum == 20)));
    });
}

/// A backend that allocates one byte, whatever is asked for.
struct Undersized(Cpu);

impl Backend for Undersized {
    fn kind(&self) -> DeviceKind {
        self.0.kind()
    }

    fn alloc(&self, _bytes: usize) -> Result<Option<Handle>> {
        self.0.alloc(1)
    }

    fn queue(&self, blocking: bool) -> Result<Box<dyn Queue>> {
        self.0.queue(blocking)
    }
}

#[test]
fn memory_that_a_backend_made_too_small_is_refused() {
    let device = Device::new(Box::new(Undersized(Cpu::fast())), Settings::default());
    let counter = Counter::new(&device);
    counter.add(1).unwrap();
    assert_refused(counter.stream.synchronize(), "`cell` is on another device");
}

#[kernel]
fn copy_row(from: &u32, to: &mut u32) {
    *to = *from;
}

#[kernel]
fn copy_next_row(thread: Thread, from: &Whole<u32>, to: &mut u32) {
    *to = from.get((thread.env + 1) % from.len());
}

#[test]
fn a_launch_sees_all_envs_of_the_one_before_through_a_view_or_a_whole() {
    const ENVS: usize = 4096;
    let device = Device::cpu();
    for through_a_view in [true, false] {
        let stream = device.stream().unwrap();
        let from_rows = if through_a_view { ENVS + 1 } else { ENVS };
        let from = device.alloc_of::<u32>("rows", from_rows, 1).unwrap();
        let to = device.alloc_of::<u32>("rows", ENVS, 1).unwrap();
        let first_rows = from.view(0..ENVS).unwrap();
        launch::<add>(&stream, shape(ENVS, 1), vec![value(7_u32), buffer(&first_rows)]).unwrap();
        if through_a_view {
            let next_rows = from.view(1..from_rows).unwrap();
            let args = vec![buffer(&next_rows), buffer(&to)];
            launch::<copy_row>(&stream, shape(ENVS, 1), args).unwrap();
        } else {
            let args = vec![buffer(&from), buffer(&to)];
            launch::<copy_next_row>(&stream, shape(ENVS, 1), args).unwrap();
        }
        assert!(stream.read::<u32>(&to).unwrap()[..ENVS - 1].iter().all(|&value| value == 7));
    }
}
