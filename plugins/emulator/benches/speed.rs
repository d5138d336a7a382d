//! The speed of the engine on one core. An item is one instruction of one thread.

use divan::Bencher;
use divan::counter::{BytesCount, ItemsCount};
use scrutineer_emulator::control::Settings;
use scrutineer_emulator::engine::{Launch, Memory, Module};

const BLOCKS: u32 = 16;
const THREADS: u32 = 256;
const ROUNDS: u32 = 200;

const ARITHMETIC: &str = "
    fma.rn.f32 %f0, %f0, 0f3F000000, %f1;
    add.rn.f32 %f1, %f1, 0f3F800000;
    mul.rn.f32 %f2, %f0, %f1;
    sub.rn.f32 %f0, %f2, %f0;
    mad.lo.s32 %r0, %r0, 1664525, %index;
    shr.u32 %r1, %r0, 15;
    xor.b32 %r0, %r0, %r1;
    add.s32 %r1, %r1, %r0;
    and.b32 %r1, %r1, 255;
    setp.gt.u32 %p, %r1, 99;
    selp.f32 %f0, %f1, 0f3F800000, %p;
    min.s32 %r0, %r0, %r1;";

/// Passes a word from global memory to a neighbour, through shared memory.
const MEMORY: &str = "
    ld.global.u32 %r0, [%mine];
    mad.lo.s32 %r0, %r0, 3, %index;
    shl.b32 %r1, %thread, 2;
    add.s32 %r2, %tile, %r1;
    st.shared.u32 [%r2], %r0;
    bar.sync 0;
    xor.b32 %r1, %r1, 128;
    add.s32 %r2, %tile, %r1;
    ld.shared.u32 %r1, [%r2];
    add.s32 %r0, %r0, %r1;
    st.global.u32 [%mine], %r0;
    bar.sync 0;";

fn main() {
    divan::main();
}

/// A module whose entry repeats `body`.
fn module_text(body: &str) -> String {
    format!(
        ".version 8.0
        .target sm_75
        .address_size 64
        .visible .entry repeat(.param .u64 data)
        {{
            .reg .b32 %r<3>, %thread, %index, %round, %tile;
            .reg .f32 %f<3>;
            .reg .b64 %mine;
            .reg .pred %p;
            .shared .align 4 .u32 tile[{THREADS}];
            mov.u32 %tile, tile;
            mov.u32 %thread, %tid.x;
            mov.u32 %index, %ctaid.x;
            mad.lo.u32 %index, %index, {THREADS}, %thread;
            ld.param.u64 %mine, [data];
            mad.wide.u32 %mine, %index, 4, %mine;
            mov.u32 %round, 0;
        LOOP:
            {body}
            add.u32 %round, %round, 1;
            setp.lt.u32 %p, %round, {ROUNDS};
            @%p bra LOOP;
            st.global.u32 [%mine], %r0;
            ret;
        }}"
    )
}

fn run(bencher: Bencher, body: &str, settings: &Settings) {
    let mut memory = Memory::default();
    let data = memory.allocate(4 * (BLOCKS * THREADS) as usize).unwrap();
    let module = Module::load(&module_text(body), &mut memory).unwrap();
    let kernel = module.kernel("repeat").unwrap().unwrap();
    let launch = Launch {
        grid: [BLOCKS, 1, 1],
        block: [THREADS, 1, 1],
        dynamic_shared_bytes: 0,
        parameters: &data.to_le_bytes(),
        settings,
        note_progress: &|| {},
    };
    // The loop itself takes three instructions.
    let each_round = body.matches(';').count() as u32 + 3;
    bencher
        .counter(ItemsCount::new(BLOCKS * THREADS * ROUNDS * each_round))
        .bench_local(|| kernel.run(&launch, &mut memory).unwrap());
}

#[divan::bench]
fn arithmetic(bencher: Bencher) {
    run(bencher, ARITHMETIC, &Settings::PLAIN);
}

#[divan::bench]
fn memory(bencher: Bencher) {
    run(bencher, MEMORY, &Settings::PLAIN);
}

#[divan::bench]
fn memory_with_race_tracking(bencher: Bencher) {
    run(bencher, MEMORY, &Settings { tracks_races: true, ..Settings::PLAIN });
}

#[divan::bench(sample_count = 10)]
fn parsing_and_decoding(bencher: Bencher) {
    let text = module_text(&[ARITHMETIC, MEMORY].concat().repeat(1500));
    bencher.counter(BytesCount::of_str(&text)).bench_local(|| {
        let module = Module::load(&text, &mut Memory::default()).unwrap();
        module.kernel("repeat").unwrap().unwrap()
    });
}
