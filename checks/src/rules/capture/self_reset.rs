//! Checks that a component resets itself when its calls are replayed from graphs.

use crate::probes::course::SelfReset;
use crate::probes::replay::expect_same_replays;
use crate::registry::{Check, Judgement, Pass};
use crate::rules::{Units, is_component};
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("capture.self_reset", run)
        .only_for(is_component)
        .rule(
            "A component that resets itself also does so when its calls are replayed from graphs.",
        )
        .method(
            "Records a step, and then a regeneration with no reset, as two graphs: once after a \
             step, and once before any. Replays the calls of `regenerate.self_reset` from them.",
        )
        .reach("An env whose history matters, and two regenerations.")
        .cure(
            "Compare the generations inside a kernel. A flag that `on_generate` sets on the host \
             is not there when a graph replays.",
        )
        .skipped(
            "When it is not stateful, does not declare `generation`, or no env's result depends \
             on its history.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let SelfReset { script, want } = SelfReset::of(subject)?;
    for is_warm in [true, false] {
        expect_same_replays(subject, &script, &want, is_warm)?;
    }
    Ok(Pass::new("2 replayed regenerations need no reset").with_count("regenerations", 2))
}
