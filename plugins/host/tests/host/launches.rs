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

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn every_argument_form_reaches_its_thread(envs in 1..40_usize, threads in 1..40_usize, share in 1..4_usize, mode in 0..3_usize) {
        let cpu = [Cpu::fast, || Cpu::checking(Order::Backwards), || Cpu::checking(Order::Shuffled(3))][mode]();
        let device = Device::new(Box::new(cpu), Settings::default());
        let stream = device.stream().unwrap();
        let (one, row) = (device.alloc_of::<u16>("one", envs, 1).unwrap(), device.alloc_of::<u8>("row", 1, 3).unwrap());
        let whole = device.alloc_of::<[i8; 2]>("whole", envs, threads).unwrap();
        let own = device.alloc_of::<Vec2>("own", envs, threads).unwrap();
        let shares = device.alloc_of::<u64>("shares", envs, threads * share).unwrap();
        stream.upload(&one, &(0..envs as u16).collect::<Vec<_>>()).unwrap();
        stream.upload(&row, &[5_u8, 6, 7]).unwrap();
        let args = [value(vec2(0.5, 0.25))].into_iter().chain([&one, &row, &whole, &own, &shares].map(buffer));
        launch::<every_form>(&stream, shape(envs, threads), args.collect()).unwrap();

        let all = || (0..envs).flat_map(|env| (0..threads).map(move |index| (env, index)));
        prop_assert!(all().map(|(e, i)| vec2(e as f32 + 0.5, (5 + i % 3) as f32 + 0.25)).eq(stream.read::<Vec2>(&own).unwrap()));
        prop_assert!(all().map(|(e, i)| [e as i8, -(i as i8)]).eq(stream.read::<[i8; 2]>(&whole).unwrap()));
        let wanted = all().flat_map(|(e, i)| (0..share).map(move |k| (e * 1_000_000 + i * 1000 + k) as u64));
        prop_assert!(wanted.eq(stream.read::<u64>(&shares).unwrap()));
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
    let (a, b, floats) = (ints(4, 3), ints(4, 3), device.alloc_of::<f32>("floats", 4, 3).unwrap());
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
    let (stream, both) = (device.stream().unwrap(), device.alloc_of::<u32>("both", 4, 1).unwrap());
    stream.upload(&both, &[1_u32, 2, 0, 0]).unwrap();
    let halves = [0..2, 2..4].map(|rows| buffer(&both.view(rows).unwrap()));
    launch::<double>(&stream, shape(2, 1), halves.to_vec()).unwrap();
    assert_eq!(stream.read::<u32>(&both).unwrap(), [1, 2, 2, 4]);
}

#[test]
fn shapes_are_legal_exactly_up_to_cudas_limits() {
    let legal = |grid, block| Shape::new(1, 1, grid, block).is_ok();
    assert!(legal([i32::MAX as u32, 65_535, 65_535], [1024, 1, 1]) && legal([0; 3], [4, 4, 64]));
    assert!(
        !legal([0; 3], [1025, 1, 1]) && !legal([0; 3], [1, 1, 65]) && !legal([0; 3], [33, 32, 1])
    );
    assert!(
        !legal([1 << 31, 1, 1], [0; 3])
            && !legal([1, 65_536, 1], [0; 3])
            && !legal([0, 1, 1], [0; 3])
    );
}
