//! Runs one form of an instruction on many values, and compares each result with a model's.

use super::types::Type;
use crate::random::Random;
use crate::rig::{Kernel, explain};

const OPERANDS: [&str; 4] = ["%a", "%b", "%c", "%e"];
const MAX_EDGE_CASES: usize = 2000;
const RANDOM_CASES: usize = 200;
/// A thread's words are four operands, a result for each way to run the code, and scratch.
const WORDS: usize = 12;
const WAYS: [&str; 3] = ["behind a branch", "under a guard", "in place"];
/// What a result's register holds before the code runs.
const UNTOUCHED: i128 = 0x6B6B_6B6B_6B6B_6B6B;
/// The lanes that run the code, and the threads of a block. The second leaves a warp short, and
/// the others have so few lanes that only those are computed.
const MASKS: [(u32, u32); 4] = [(u32::MAX, 64), (0xB5A5_5A76, 50), (u32::MAX, 8), (0x5A, 7)];

pub(super) enum Expected {
    /// These bits, or any NaN if they are one.
    Bits(u64),
    /// A float at most `error` from `value`.
    Near { value: f64, error: f64 },
    /// The ISA does not say.
    Anything,
}

impl From<u64> for Expected {
    fn from(bits: u64) -> Self {
        Self::Bits(bits)
    }
}

impl From<bool> for Expected {
    fn from(is_true: bool) -> Self {
        Self::Bits(is_true.into())
    }
}

impl Expected {
    fn admits(&self, result: Type, actual: u64) -> bool {
        let is_nan = |bits| matches!(result, Type::F32 | Type::F64) && result.float(bits).is_nan();
        match *self {
            Self::Bits(bits) => bits == actual || (is_nan(bits) && is_nan(actual)),
            Self::Near { value, error } => (result.float(actual) - value).abs() <= error,
            Self::Anything => true,
        }
    }
}

impl std::fmt::Display for Expected {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bits(bits) => write!(f, "{bits:x}"),
            Self::Near { value, error } => write!(f, "within {error:e} of {value:e}"),
            Self::Anything => write!(f, "anything"),
        }
    }
}

/// Gathers the forms that disagree with their models, so that one does not hide the rest.
pub(super) struct Forms {
    mismatches: Vec<String>,
}

#[track_caller]
pub(super) fn check_forms(list: impl FnOnce(&mut Forms)) {
    let mut forms = Forms { mismatches: Vec::new() };
    list(&mut forms);
    assert!(forms.mismatches.is_empty(), "\n{}", forms.mismatches.join("\n"));
}

impl Forms {
    /// Checks the instruction `opcode %d, %a, %b...`.
    pub(super) fn op<const N: usize, E: Into<Expected>>(
        &mut self,
        opcode: &str,
        result: Type,
        operands: [Type; N],
        model: impl Fn([u64; N]) -> E,
    ) {
        self.code(&format!("{opcode} %d, {}", OPERANDS[..N].join(", ")), result, operands, model);
    }

    /// Checks statements, with `; ` between them, that set `%d` from `%a`, `%b`, `%c` and `%e`.
    ///
    /// They may use `%t16`, `%t32`, `%t64`, `%u16`, `%u32`, `%u64` and the predicate `%q`. `%global`,
    /// `%shared` and `%local` each point to 32 bytes of the thread's own.
    pub(super) fn code<const N: usize, E: Into<Expected>>(
        &mut self,
        code: &str,
        result: Type,
        operands: [Type; N],
        model: impl Fn([u64; N]) -> E,
    ) {
        let cases = cases(operands);
        let expected: Vec<Expected> = cases.iter().map(|&case| model(case).into()).collect();
        assert!(
            expected.iter().any(|one| !matches!(one, Expected::Anything)),
            "{code} is not tested"
        );
        let cases: Vec<&[u64]> = cases.iter().map(|case| &case[..]).collect();
        let kernel = kernel(code, result, &operands);
        let outcome =
            MASKS.iter().try_for_each(|&mask| compare(&kernel, mask, result, &cases, &expected));
        self.mismatches.extend(outcome.err().map(|mismatch| format!("{code}: {mismatch}")));
    }
}

/// Each mix of edge values, or a sample if those are too many, and then some random ones.
fn cases<const N: usize>(operands: [Type; N]) -> Vec<[u64; N]> {
    let edges = operands.map(Type::edges);
    let mixes: usize = edges.iter().map(Vec::len).product();
    let mut random = Random(1);
    let mut cases = Vec::new();
    for index in 0..mixes.min(MAX_EDGE_CASES) {
        let mut mix = if mixes > MAX_EDGE_CASES { random.below(mixes) } else { index };
        cases.push(edges.each_ref().map(|values| {
            let value = values[mix % values.len()];
            mix /= values.len();
            value
        }));
    }
    cases.extend((0..RANDOM_CASES).map(|_| operands.map(|operand| operand.draw(random.bits()))));
    cases
}

fn compare(
    kernel: &Kernel,
    (mask, threads): (u32, u32),
    result: Type,
    cases: &[&[u64]],
    expected: &[Expected],
) -> Result<(), String> {
    let blocks = cases.len().div_ceil(threads as usize);
    let mut words = vec![0_u64; blocks * threads as usize * WORDS];
    for (case, row) in cases.iter().zip(words.chunks_mut(WORDS)) {
        row[..case.len()].copy_from_slice(case);
    }
    let words = kernel.try_run([blocks as u32, threads], &words, mask).map_err(explain)?;
    let untouched = Expected::Bits(result.register().wrap(UNTOUCHED));
    for (index, case) in cases.iter().enumerate() {
        let lane = index % threads as usize % 32;
        let expected = if mask >> lane & 1 == 1 { &expected[index] } else { &untouched };
        let results = &words[index * WORDS + OPERANDS.len()..];
        for way in 0..WAYS.len() {
            if !expected.admits(result, results[way]) {
                return Err(format!(
                    "{case:x?} gave {:x} and not {expected}, {} in lane {lane} of {mask:x}",
                    results[way], WAYS[way]
                ));
            }
        }
    }
    Ok(())
}

fn kernel(code: &str, result: Type, operands: &[Type]) -> Kernel {
    let register = result.register();
    let mut body = format!(
        ".reg .{register} %d;
        .reg .b16 %t16, %u16;
        .reg .b32 %t32, %u32;
        .reg .b64 %t64, %u64, %global, %shared, %local;
        .reg .pred %q, %on;
        .shared .align 16 .b8 tile[2048];
        .local .align 16 .b8 depot[32];
        mad.wide.u32 %mine, %index, {}, %data;
        add.u64 %global, %mine, 64;
        mov.u64 %shared, tile;
        mad.wide.u32 %shared, %thread, 32, %shared;
        mov.u64 %local, depot;
        shr.u32 %r0, %value, %lane;
        and.b32 %r0, %r0, 1;
        setp.ne.u32 %on, %r0, 0;\n",
        8 * WORDS
    );
    for (index, operand) in operands.iter().enumerate() {
        let name = OPERANDS[index];
        body += &format!(".reg .{} {name};\n", operand.register());
        body += &match operand.register() {
            Type::Pred => {
                format!("ld.global.u32 %r0, [%mine+{}]; setp.ne.u32 {name}, %r0, 0;\n", 8 * index)
            }
            register => format!("ld.global.{register} {name}, [%mine+{}];\n", 8 * index),
        };
    }

    let guarded = |code: &str| format!("@%on {};", code.replace("; ", ";\n@%on "));
    let can_overwrite_operand = !code.contains(';') && operands[0].register() == register;
    let in_place = match can_overwrite_operand {
        true => guarded(&format!("{}; mov.{register} %d, %a", code.replace("%d", "%a"))),
        false => guarded(code),
    };
    for (way, code) in
        [format!("@!%on bra SKIP;\n{code};\nSKIP:"), guarded(code), in_place].iter().enumerate()
    {
        let place = format!("[%mine+{}]", 8 * (OPERANDS.len() + way));
        body += &format!("mov.{register} %d, {};\n{code}\n", register.wrap(UNTOUCHED));
        body += &match register {
            Type::Pred => format!("selp.u32 %r0, 1, 0, %d; st.global.u32 {place}, %r0;\n"),
            register => format!("st.global.{register} {place}, %d;\n"),
        };
    }
    Kernel::new("", &body)
}
