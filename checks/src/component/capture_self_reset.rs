use super::is_component;
use crate::probes::replay::expect_same_replays;
use crate::{Check, Outcome, Subject, Units};

pub(crate) fn check() -> Check<Units> {
    Check::new("capture.self_reset", run)
        .only_for(is_component)
        .rule(
            "A component that resets itself also does so when its calls are replayed from graphs.",
        )
        .method(
            "Records a step, and then a regeneration with no reset, as two graphs: once after a \
             step, and once before any. Replays the calls of `regenerate.self_reset` from them.",
        )
        .cure(
            "Compare the generations inside a kernel. A flag that `on_generate` sets on the host \
             is not there when a graph replays.",
        )
        .skipped(
            "When it is not stateful, does not declare `generation`, or no env's result depends \
             on its history.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (script, want) = subject.self_reset()?;
    for warm in [true, false] {
        expect_same_replays(subject, &script, &want, warm)?;
    }
    Ok("2 replayed regenerations need no reset".to_owned())
}
