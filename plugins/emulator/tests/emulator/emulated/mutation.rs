//! Damaged PTX is rejected, refused or run, and never makes the engine panic or hang.

#[path = "../../support/exercise.rs"]
mod exercise;

use std::panic::catch_unwind;

use exercise::{Reach, exercise};

use crate::random::Random;

const SAMPLE: &str = include_str!("../../support/sample.ptx");
const MUTANTS: u64 = 2000;
const ODDITIES: [&str; 24] = [
    "",
    "0",
    "1",
    "-1",
    "33",
    "2147483648",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "99999999999999999999",
    "0f7FC00000",
    "1e999",
    "_",
    "{",
    "}",
    "[",
    "]",
    "(",
    "\"",
    "/*",
    "é",
    "!",
    "v4",
    "pred",
];

/// Splits text into words and single other characters.
fn pieces(text: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '%' || c == '_';
    let mut pieces = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (piece, after) =
            rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()).max(1));
        pieces.push(piece);
        rest = after;
    }
    pieces
}

/// Tells registers, numbers, names and punctuation apart.
fn class(piece: &str) -> (bool, bool, bool) {
    (
        piece.starts_with('%'),
        piece.starts_with(char::is_numeric),
        piece.starts_with(char::is_alphabetic),
    )
}

fn mutant(seed: u64) -> String {
    let mut random = Random(seed);
    let mut lines: Vec<&str> = SAMPLE.split_inclusive('\n').collect();
    let (from, to) = (random.below(lines.len()), random.below(lines.len()));
    match random.below(8) {
        0 => _ = lines.remove(from),
        1 => lines.insert(to, lines[from]),
        2 => lines.swap(from, to),
        _ => {}
    }
    let text = lines.concat();
    let mut pieces = pieces(&text);
    let visible: Vec<usize> =
        (0..pieces.len()).filter(|&index| !pieces[index].trim().is_empty()).collect();
    for _ in 0..=random.below(2) {
        let place = random.pick(&visible);
        // A piece of the same class often still parses, and so reaches further.
        let mut peers = (0..50).map(|_| pieces[random.pick(&visible)]);
        let peer = peers.find(|peer| class(peer) == class(pieces[place])).unwrap_or_default();
        pieces[place] = if random.below(3) == 0 { random.pick(&ODDITIES) } else { peer };
    }
    pieces.concat()
}

#[test]
fn no_mutant_panics_or_hangs() {
    assert_eq!(exercise(SAMPLE), Reach::Finished);
    // Set this for a longer run.
    let count =
        std::env::var("SCRUTINEER_PTX_MUTANTS").map_or(MUTANTS, |count| count.parse().unwrap());
    let mut reaches = Vec::new();
    for seed in 0..count {
        let text = mutant(seed);
        reaches.push(
            catch_unwind(|| exercise(&text)).unwrap_or_else(|_| panic!("mutant {seed}:\n{text}")),
        );
    }
    for reach in [Reach::Rejected, Reach::Refused, Reach::Stopped, Reach::Finished] {
        assert!(reaches.contains(&reach), "no mutant was {reach:?}");
    }
}

#[test]
fn deep_nesting_and_huge_sizes_are_survived() {
    let entry = |body: &str| {
        format!(".version 8.0 .target sm_75 .address_size 64 .entry test() {{ {body} }}")
    };
    let nested = |open: &str, close: &str| open.repeat(100_000) + &close.repeat(100_000);
    // Each function calls the one before it twice, so that inlining would double at each level.
    let calls = |times, depth| {
        let function = |n| {
            format!(".func f{n}() {{ {} ret; }}", format!("call f{}, ();", n - 1).repeat(times))
        };
        let functions: String = (1..=depth).map(function).collect();
        entry(&format!("call f{depth}, ();"))
            .replace(".entry", &format!(".func f0() {{ ret; }} {functions} .entry"))
    };
    let texts = [
        entry(&nested("{", "}")),
        entry(&format!("mov.b32 %r, {};", nested("{", "}"))),
        entry(&format!("mov.b32 %r, {};", nested("(", ")"))),
        entry(&format!("mov.b32 %r, {};", nested("[", "]"))),
        entry(&format!("mov.b32 %r, {}1;", nested("-", "!"))),
        entry("") + &format!(".global .u32 x[1] = {};", nested("{", "}")),
        entry(".reg .b64 %r<4000000000>; mov.b64 %r3999999999, 0;"),
        entry(".local .b8 x[4000000000]; st.local.b8 [x], 0;"),
        entry(".shared .b64 x[4000000000][4000000000]; st.shared.b8 [x], 0;"),
        calls(2, 60),
        calls(1, 10_000),
    ];
    for (index, text) in texts.iter().enumerate() {
        assert!(catch_unwind(|| exercise(text)).is_ok(), "text {index}");
    }
}
