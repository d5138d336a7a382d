//! Control flow, patterns, references, the order of evaluation and failures.

#![allow(clippy::all, unused_assignments, reason = "the odd code is the point")]

use super::*;
use scrutineer::DeviceKind;

const SMALL: [u64; 12] = [0, 1, 2, 3, 4, 5, 7, 10, 99, 255, 1 << 63, u64::MAX];
const LIMIT: u64 = 7;
const TABLE: [[i16; 2]; 3] = [[1, -2], [30, -40], [500, -600]];
const ORIGIN: (Body, bool) = (Body { at: vec2(1.5, -2.0), hits: [3, 4] }, true);

#[device]
#[derive(Clone, Copy)]
struct Body {
    at: Vec2,
    hits: [u32; 2],
}

mod elsewhere {
    /// A keyword of C++, with the name of a function of the prelude.
    #[scrutineer_sdk::device]
    pub(super) fn add(class: &mut u64, int: u64) -> u64 {
        *class = class.wrapping_mul(3).wrapping_add(int);
        *class
    }
}
use elsewhere::add as bump;

#[device]
fn add(values: &[u64]) -> u64 {
    let mut sum = 0_u64;
    for &value in values {
        if value == LIMIT {
            return !sum;
        }
        sum = sum.wrapping_add(value);
    }
    sum
}

#[kernel]
fn branches_and_loops(&[a, b, c]: &[u64; 3], row: &mut [u64]) {
    const TURNS: u64 = 9;
    let mut log = Log::new();
    let kind = match (a, b as i8, c % 2 == 0) {
        (0, _, _) | (_, 0, true) => 1,
        (LIMIT, ..=-1, _) => 2,
        (n @ 1..LIMIT, -3 | 5..=10, false) => 10 + n,
        (n, m, _) if n > m as u64 => {
            if m < 3 {
                3
            } else if m == 3 {
                4
            } else {
                5
            }
        }
        (u64::MAX, _, _) => 6,
        _ => 7,
    };
    log.word(row, kind);
    let (mut sum, mut i) = (0, 0);
    'rows: while i < TURNS {
        i += 1;
        for j in (0..=a % 6).rev() {
            sum += match (i + j + b % 5) % 7 {
                0 => continue,
                1 => continue 'rows,
                2 if i > 4 => break 'rows,
                3 => break,
                other => other * i,
            };
        }
        sum *= 2;
    }
    log.word(row, sum);
    let found = loop {
        i *= 3;
        if i > c % 1000 {
            break (i, i % 2 == 0);
        }
    };
    log.word(row, found.0 + found.1 as u64);
    let early = 'block: {
        if a < b {
            break 'block 1;
        }
        let a = a - b;
        let a = a / 2;
        a
    };
    log.word(row, early);
    let later;
    if a == 1 {
        later = 5
    } else {
        later = 6
    }
    let mut wide = 1;
    wide <<= 40;
    log.word(row, wide + later);
    for k in (-128_i8..=127).step_by(1 + a as usize % 200).skip(b as usize % 3).take(4) {
        log.word(row, k as u64);
    }
    for k in (b as u32 % 9..a as u32 % 9).step_by(2).rev() {
        log.word(row, k as u64);
    }
    if c == 3 {
        return;
    }
    log.word(row, add(&[a, b, c]));
}

#[kernel]
fn places_and_patterns(input: &[u64; 3], row: &mut [u64]) {
    let (mut log, mut grid, mut values) = (Log::new(), [[0_u64; 3]; 2], [9; 5]);
    grid[1] = *input;
    grid[0].copy_from_slice(input);
    grid[0].swap(0, input[0] as usize % 3);
    values[1..4].copy_from_slice(&grid[0]);
    values[..=input[1] as usize % 2].fill(1);
    for (i, (value, other)) in values.iter_mut().rev().zip(input.iter().copied()).enumerate() {
        *value ^= other >> i;
    }
    for value in &mut values {
        *value /= 2;
    }
    let tail: &[u64] = &values[input[2] as usize % 6..];
    for word in
        [tail.len() as u64, tail.is_empty() as u64, add(tail), add(&values), grid.len() as u64]
    {
        log.word(row, word);
    }
    let (mut x, mut y) = (input[0], input[1]);
    (x, _, y) = (y, 0, x);
    [values[0], x] = [x, values[0]];
    let chosen = if x < y { &mut x } else { &mut y };
    *chosen = 77;
    let promoted = if input[0] % 2 == 0 { &TABLE[1] } else { &[7, 8] };
    let [low, high] = promoted;
    let mut body = Body { hits: [x as u32, y as u32], ..ORIGIN.0 };
    let Body { at, hits: [first, _] } = &mut body;
    at.y *= *first as f32;
    *first = (low + high) as u32;
    let copy = body;
    body.hits[1] = 0;
    for word in [
        x,
        y,
        values[0],
        copy.hits[0] as u64,
        copy.hits[1] as u64,
        TABLE[input[1] as usize % 3][1] as u64,
        ORIGIN.1 as u64,
    ] {
        log.word(row, word);
    }
    log.real(row, body.at.y as f64);
    log.word(
        row,
        match &values[3..] {
            [a, b] => a ^ b,
            _ => 0,
        },
    );
}

#[kernel]
fn order_of_evaluation(&[a, b, c]: &[u64; 3], row: &mut [u64]) {
    let (mut log, mut state, mut rng) = (Log::new(), a, Rng::new(b));
    let results = [
        state ^ bump(&mut state, 1),
        bump(&mut state, 2) ^ state >> 1,
        state.wrapping_sub(bump(&mut state, 3)),
        add(&[bump(&mut state, b), state, bump(&mut state, c)]),
        (a < b && bump(&mut state, 4) % 2 == 0 || bump(&mut state, 5) % 3 == 0) as u64,
        ((a < b) & (bump(&mut state, 6) % 2 == 0)) as u64,
        state ^ {
            state = c;
            1
        },
        rng.fork(rng.below(9) as usize).next_u64(),
    ];
    let (mut numbers, mut vectors) = ([0_u64; 4], [Vec2::ZERO; 4]);
    for _ in 0..3 {
        numbers[rng.below(4) as usize] += rng.below(100) as u64;
        numbers[rng.below(4) as usize] = rng.below(100) as u64;
        vectors[rng.below(4) as usize] += Vec2 { y: rng.uniform(), x: rng.uniform() };
    }
    state ^= bump(&mut state, 7) >> 2;
    for word in results {
        log.word(row, word);
    }
    for (number, vector) in numbers.into_iter().zip(&vectors) {
        log.word(row, number ^ state);
        log.real(row, (vector.x - 2.0 * vector.y) as f64);
    }
}

fn branches_and_loops_agree(device: DeviceKind) {
    assert_agrees::<branches_and_loops>(device, &SMALL, any_word);
}

fn places_and_patterns_agree(device: DeviceKind) {
    assert_agrees::<places_and_patterns>(device, &SMALL, any_word);
}

fn the_order_of_evaluation_agrees(device: DeviceKind) {
    assert_agrees::<order_of_evaluation>(device, &SMALL, any_word);
}

const RATIOS: [f32; 6] = [0.1, -0.0, 1e-45, 7.038531e-26, f32::MAX, 3.0];
const ENDLESS: [f64; 3] = [0.1, f64::INFINITY, 5e-324];
const OTHER_TABLE: [[i16; 2]; 2] = [[7, 8], [9, 10]];

#[kernel]
fn constants_and_names(&[a, b, c]: &[u64; 3], row: &mut [u64]) {
    use elsewhere::add as imported;
    let (mut first, mut second) = (&[0_i16, 0], &[0_i16, 0]);
    if a % 7 != 0 {
        for pair in TABLE.iter() {
            first = pair;
        }
    }
    if b % 5 != 0 {
        for pair in OTHER_TABLE.iter() {
            second = pair;
        }
    }
    row[0] = (first[c as usize % 2] + second[0]) as u64;
    row[1] = RATIOS[a as usize % 6].to_bits() as u64;
    row[2] = ENDLESS[b as usize % 3].to_bits();
    let shadowed = a;
    {
        let r#shadowed = b;
        row[3] = shadowed;
    }
    row[4] = imported(&mut row[3], shadowed);
}

fn constants_outlive_their_blocks_and_names_resolve_as_in_rust(device: DeviceKind) {
    assert_agrees::<constants_and_names>(device, &SMALL, any_word);
}

#[kernel]
fn fails(&[which, a, b]: &[u64; 3], row: &mut [u64]) {
    row[0] = match which {
        0 => row[a as usize],
        1 => TABLE[b as usize][0] as u64,
        2 => a / (b - 5),
        3 => (i32::MIN / (4 - b as i32)) as u64,
        4 => row[1..a as usize].len() as u64,
        5 => row[b as usize..2].len() as u64,
        6 => panic!("no \"way\" @ all?"),
        7 => {
            assert!(a < b, "a is too large");
            0
        }
        _ => 1,
    };
}

fn a_failure_has_the_same_env_line_and_cause(device: DeviceKind) {
    for which in 0..8 {
        let cases = [[8, 0, 0], [which, 100, 5]];
        let cpu = on_cpu::<fails>(&cases).unwrap_err().to_string();
        let gpu = on_gpu::<fails>(device, &cases).unwrap_err().to_string();
        assert_eq!(gpu, cpu);
        assert!(
            gpu.contains("`fails` panicked in env 1 at tests/gpu/translation/language.rs:"),
            "{gpu}"
        );
    }
}

on_both_devices!(
    branches_and_loops_agree,
    places_and_patterns_agree,
    the_order_of_evaluation_agrees,
    constants_outlive_their_blocks_and_names_resolve_as_in_rust,
    a_failure_has_the_same_env_line_and_cause,
);
