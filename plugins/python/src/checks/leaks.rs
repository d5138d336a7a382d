//! Checks that memory does not grow with each reset, or with each call.

use std::ops::Range;

use pyo3::prelude::*;
use scrutineer::checks::{Judgement, Pass};
use scrutineer::{Check, Finding, Subject};

use super::{call_for_seed, is_python, seed_at};
use crate::failure::{Fault, call};
use crate::loaded::{Instance, Loaded};
use crate::player::NO_WATCH;

const FIRST_ROUNDS: usize = 32;
const MAX_ROUNDS: usize = 2_048;
const STEPS: usize = 4;
/// Less than this is one number for each episode, as in a list of returns.
const MIN_BYTES_PER_ROUND: usize = 64;

pub(super) fn check() -> Check {
    Check::with_evidence("memory.leaks", run)
        .only_for(is_python)
        .lengthy()
        .rule("The memory that Python and NumPy hold does not grow for ever.")
        .method(
            "A round is a reset and 4 steps of one instance, or a call of a generator. It doubles \
             the rounds until the memory grows by under 64 bytes a round, and fails if that is \
             not so after 2,048.",
        )
        .reach("64 rounds, and up to 2,048 while the memory grows.")
        .cure("Clear the list or the dict in `reset`, or give it a greatest length.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let instance = Loaded::get().open(NO_WATCH)?;
    // What the first round imports and compiles would be slow to trace.
    play(subject, &instance, 0..1)?;
    let meter = Meter::start()?;
    let mut rounds = FIRST_ROUNDS;
    play(subject, &instance, 1..rounds)?;
    let mut held = meter.read()?;
    loop {
        play(subject, &instance, rounds..2 * rounds)?;
        let earlier = std::mem::replace(&mut held, meter.read()?);
        let growth = held.saturating_sub(earlier) / rounds;
        rounds *= 2;
        if growth < MIN_BYTES_PER_ROUND {
            return Ok(
                Pass::new(format!("steady after {rounds} rounds")).with_count("rounds", rounds)
            );
        }
        if rounds >= MAX_ROUNDS {
            let message =
                format!("its memory still grows by {growth} bytes a round after {rounds} rounds");
            let site = call(|py| meter.0.0.call_method0(py, "culprit")?.extract(py))?;
            return Err(Fault(message, site).into_broken_rule().with_count("bytes", growth));
        }
    }
}

fn play(subject: &Subject<'_>, instance: &Instance, rounds: Range<usize>) -> Result<(), Finding> {
    for round in rounds {
        let seed = seed_at(subject, round as u64);
        let arguments = (&instance.0, seed, STEPS);
        call_for_seed(seed, |py| Loaded::get().subject.call_method1(py, "play_round", arguments))?;
    }
    Ok(())
}

/// Traces allocations until it is dropped.
struct Meter(Instance);

impl Meter {
    fn start() -> Result<Self, Fault> {
        let meter = call(|py| {
            py.import("scrutineer._reading.memory")?.call_method0("Meter").map(Bound::unbind)
        })?;
        Ok(Self(Instance(meter)))
    }

    fn read(&self) -> Result<usize, Fault> {
        call(|py| self.0.0.call_method0(py, "read")?.extract(py))
    }
}
