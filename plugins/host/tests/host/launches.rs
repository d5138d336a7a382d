//! Each thread gets what its argument types promise, or the launch is refused.

use proptest::prelude::*;
use scrutineer_host::Device;
use scrutineer_host::device::{Cpu, Order, Settings, Shape};
use scrutineer_sdk::{Thread, Vec2, Whole, kernel, vec2};

use crate::support::*;

#[kernel]
fn every_form(
    thread: Thread,
    offset: Vec2,
    one: &u16,
    row: &[u8],
    whole: &Whole<[i8; 2]>,
    own: &mut Vec2,
    share: &mut [u64],
) {
    *own = offset + vec2(*one as f32, row[thread.index % row.len()] as f32);
    for i in 0..share.len() {
        share[i] = (thread.env * 1_000_000 + thread.index * 1000 + i) as u64;
    }
    whole.set(thread.env * thread.count + thread.index, [thread.env as i8, -(thread.index as i8)]);
}

/// Launches `every_form`, and compares what it wrote with what each thread must write.
fn assert_every_form(cpu: Cpu, envs: usize, threads: usize, share_len: usize) {
    let device = Device::new(Box::new(cpu), Settings::default());
    let stream = device.stream().unwrap();
    let one = device.alloc_of::<u16>("one", envs, 1).unwrap();
    let row = device.alloc_of::<u8>("row", 1, 3).unwrap();
    let whole = device.alloc_of::<[i8; 2]>("whole", envs, threads).unwrap();
    let own = device.alloc_of::<Vec2>("own", envs, threads).unwrap();
    let shares = device.alloc_of::<u64>("shares", envs, threads * share_len).unwrap();
    let env_numbers: Vec<u16> = (0..envs as u16).collect();
    stream.upload(&one, &env_numbers).unwrap();
    stream.upload(&row, &[5_u8, 6, 7]).unwrap();
    let args = vec![
        value(vec2(0.5, 0.25)),
        buffer(&one),
        buffer(&row),
        buffer(&whole),
        buffer(&own),
        buffer(&shares),
    ];
    launch::<every_form>(&stream, shape(envs, threads), args).unwrap();

    let mut wanted_own = Vec::new();
    let mut wanted_whole = Vec::new();
    let mut wanted_shares = Vec::new();
    for env in 0..envs {
        for index in 0..threads {
            wanted_own.push(vec2(env as f32 + 0.5, (5 + index % 3) as f32 + 0.25));
            wanted_whole.push([env as i8, -(index as i8)]);
            for slot in 0..share_len {
                wanted_shares.push((env * 1_000_000 + index * 1000 + slot) as u64);
            }
        }
    }
    assert_eq!(stream.read::<Vec2>(&own).unwrap(), wanted_own);
    assert_eq!(stream.read::<[i8; 2]>(&whole).unwrap(), wanted_whole);
    assert_eq!(stream.read::<u64>(&shares).unwrap(), wanted_shares);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn every_argument_form_reaches_its_thread(
        envs in 1..40_usize,
        threads in 1..40_usize,
        share_len in 1..4_usize,
        mode in 0..3_usize,
    ) {
        let cpu = match mode {
            0 => Cpu::fast(),
            1 => Cpu::checking(Order::Backwards),
            _ => Cpu::checking(Order::Shuffled(3)),
        };
        assert_every_form(cpu, envs, threads, share_len);
    }
}

#[kernel]
fn double(thread: Thread, from: &[u32], to: &mut u32) {
    *to = 2 * from[thread.index];
}

#[kernel]
fn scatter(from: &u32, to: &Whole<u32>, share: &mut [u32]) {
    to.set(0, *from + share[0]);
}

#[test]
fn arguments_that_do_not_fit_are_refused() {
    let device = Device::cpu();
    let stream = device.stream().unwrap();
    let ints = |rows, len| device.alloc_of::<u32>("ints", rows, len).unwrap();
    let a = ints(4, 3);
    let b = ints(4, 3);
    let floats = device.alloc_of::<f32>("floats", 4, 3).unwrap();
    for (args, cause) in [
        (vec![buffer(&a)], "takes 2 arguments, not 1"),
        (vec![buffer(&floats), buffer(&b)], "`floats` holds f32, not u32"),
        (vec![value(1_u32), buffer(&b)], "it takes a buffer, not a value"),
        (vec![buffer(&a), buffer(&ints(4, 2))], "one element per thread"),
        (vec![buffer(&ints(3, 3)), buffer(&b)], "4 envs need a row each"),
        (vec![buffer(&a), buffer(&ints(1, 3))], "4 envs need a row each"),
        (vec![buffer(&a), buffer(&b.read_only())], "read-only"),
        (vec![buffer(&a), buffer(&a)], "use two buffers"),
        (vec![buffer(&a.view(3..4).unwrap()), buffer(&a)], "use two buffers"),
    ] {
        assert_refused(launch::<double>(&stream, shape(4, 3), args), cause);
    }
    let one = ints(4, 1);
    for (args, cause) in [
        ([&a, &b, &ints(4, 6)], "one element per env"),
        ([&one, &b, &ints(4, 5)], "cannot share"),
        ([&one, &one, &b], "use two buffers"),
        ([&one, &b, &b], "use two buffers"),
    ] {
        assert_refused(launch::<scatter>(&stream, shape(4, 3), args.map(buffer).to_vec()), cause);
    }
    assert_refused(
        launch::<add>(&stream, shape(4, 1), vec![value(1_i32), buffer(&one)]),
        "it is u32, not i32",
    );
    assert_refused(
        stream.upload_bytes(&device.alloc_of::<bool>("flag", 1, 1).unwrap(), &[2]),
        "0 or 1",
    );
    assert_refused(stream.copy(&a, &one, None), "does not fit");
}

#[test]
fn separate_views_of_one_buffer_may_be_read_and_written_together() {
    let device = Device::cpu();
    let stream = device.stream().unwrap();
    let both = device.alloc_of::<u32>("both", 4, 1).unwrap();
    stream.upload(&both, &[1_u32, 2, 0, 0]).unwrap();
    let from = both.view(0..2).unwrap();
    let to = both.view(2..4).unwrap();
    launch::<double>(&stream, shape(2, 1), vec![buffer(&from), buffer(&to)]).unwrap();
    assert_eq!(stream.read::<u32>(&both).unwrap(), [1, 2, 2, 4]);
}

#[test]
fn shapes_are_legal_exactly_up_to_cudas_limits() {
    let legal = |grid, block| Shape::new(1, 1, grid, block).is_ok();
    assert!(legal([i32::MAX as u32, 65_535, 65_535], [1024, 1, 1]));
    assert!(legal([0; 3], [4, 4, 64]));
    for block in [[1025, 1, 1], [1, 1, 65], [33, 32, 1]] {
        assert!(!legal([0; 3], block), "{block:?}");
    }
    for grid in [[1 << 31, 1, 1], [1, 65_536, 1], [0, 1, 1]] {
        assert!(!legal(grid, [0; 3]), "{grid:?}");
    }
}
