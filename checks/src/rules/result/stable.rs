//! The check `result.stable`: a component's result stays in the same buffers.

use scrutineer_host::device::{Call, Event};

use crate::probes::compare::same_envs;
use crate::probes::course::played;
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Finding, Judgement, Location, Pass, Symptom, fail_at};
use crate::rules::{Units, is_component};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::Script;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("result.stable", run)
        .only_for(is_component)
        .rule(
            "A component's result stays in its buffers: every step writes the same fields in \
             place, aliased fields are the source's own memory, and binding other input buffers \
             changes nothing.",
        )
        .method(
            "Sees which fields each of several calls may write, and whose memory each alias is. \
             Then binds new input buffers half way through the steps.",
        )
        .reach("Each hot method, and all of the usual steps.")
        .cure(
            "Write each field through the buffer that `output` gave, on every step. Do not swap \
             it with another, and take raw pointers to inputs in `bind`, not in `build`.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let batch = &subject.batches()[0];
    let trace = Trace::of(subject)?;
    let mut player = Player::blocking(subject, batch)?;
    let source = player.course.source_of(player.name())?;
    let mut owned = 0;
    let mut aliased = 0;
    for (layout, buffer) in player.result()?.iter() {
        let name = &layout.name;
        if buffer.is_writable() {
            expect_written_in_place(trace, name)?;
            owned += 1;
        } else if source.iter().any(|(_, original)| original == buffer) {
            aliased += 1;
        } else {
            let at = Location::default().in_channel(name);
            fail_at!(at, "`{name}` is an alias, but not the memory of its source");
        }
    }
    expect_same_with_new_buffers(subject, batch, &mut player)?;
    Ok(Pass::new(format!("{owned} owned, {aliased} aliased"))
        .with_count("owned_fields", owned)
        .with_count("aliased_fields", aliased))
}

/// Fails unless some hot method writes `field`, and either every step does or none.
fn expect_written_in_place(trace: &Trace, field: &str) -> Result<(), Finding> {
    let writes = |call: &HotCall| call.work().any(|event| may_write(event, field));
    if !trace.calls.iter().any(writes) {
        let at = Location::default().in_channel(field);
        let finding = Finding::Fail(format!("no hot method writes the field `{field}`"));
        return Err(finding.at(at).with_symptom(Symptom::Unwritten));
    }
    let steps = || trace.calls.iter().filter(|call| call.method == "step");
    let Some(writing) = steps().find(|step| writes(step)) else { return Ok(()) };
    let Some(not_writing) = steps().find(|step| !writes(step)) else { return Ok(()) };

    let mut message =
        format!("`{field}` is written by {}, but not by {}", writing.label, not_writing.label);
    let mut at = Location::default();
    if let Some(first_work) = not_writing.work().next() {
        message += &format!(", which starts with {first_work}");
        at = Location::of_event(first_work);
    }
    Err(Finding::Fail(message).at(at.in_channel(field)))
}

fn may_write(event: &Event, field: &str) -> bool {
    match &event.call {
        Call::Work(op) => {
            op.buffers().any(|(buffer, is_written)| is_written && buffer.label() == field)
        }
        // What is enqueued on the raw stream may write any buffer.
        Call::RawStream => true,
        _ => false,
    }
}

/// Fails if the steps of a fresh `player` change when it is given new input buffers half way.
fn expect_same_with_new_buffers(
    subject: &Subject<'_>,
    batch: &Batch,
    player: &mut Player<'_>,
) -> Result<(), Finding> {
    let [before, after] = subject.schedule.halves();
    let history = Script::start().unseen(before);
    let want = played(subject, batch, history.clone().steps(after.clone()))?;
    player.play(&history)?;
    player.bind_new_buffers()?;
    let got = player.play(&Script::default().steps(after))?;
    let situation = "with other buffers bound half way, it differs";
    subject.expect_same(&got, &want, same_envs(&got), situation)
}
