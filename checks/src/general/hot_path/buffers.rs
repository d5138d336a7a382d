use scrutineer_host::{Generation, Program};

use crate::probes::trace::{HotCall, Trace};
use crate::{Check, Finding, Outcome, Subject, Units};

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.buffers", run)
        .rule("Hot code works only on buffers of its own instance.")
        .method("Builds two instances side by side, and sees who allocated each buffer that either uses.")
        .cure(
            "Allocate in each `build`. A buffer kept in a `static` or in the plugin value is \
             shared by instances that run at once, and may be on another device.",
        )
        .skipped("When the hot code enqueues no work.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [first, second] = subject.batches();
    let one = subject.program(first)?;
    let other = subject.program_on(one.stream().device(), second)?;
    let mut programs = [(one, "the first instance"), (other, "the second instance")];
    let watch = |(program, label): &mut (Program, &'static str)| {
        let stream = program.stream().clone();
        HotCall::watch(label, program, &stream, Generation::REPEAT)
    };
    let trace = Trace { calls: programs.iter_mut().map(watch).collect::<Result<_, Finding>>()? };
    trace.forbid("only its own buffers", |call, event| {
        let buffers = event.call.buffers();
        let foreign = buffers.iter().find(|buffer| buffer.owner() != Some(call.program))?;
        Some(format!("{event} uses another instance's `{}`", foreign.label()))
    })
}
