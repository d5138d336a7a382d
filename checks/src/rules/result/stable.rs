use scrutineer_host::device::Call;

use crate::probes::compare::same_envs;
use crate::probes::course::played;
use crate::probes::trace::{HotCall, Trace};
use crate::registry::{Check, Location, Outcome, fail_at};
use crate::rules::{Units, is_component};
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::course::script::Script;

pub(crate) fn check() -> Check<Units> {
    Check::new("result.stable", run)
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
        .cure(
            "Write each field through the buffer that `output` gave, on every step. Do not swap \
             it with another, and take raw pointers to inputs in `bind`, not in `build`.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (batch, trace) = (&subject.batches()[0], Trace::of(subject)?);
    let mut player = Player::blocking(subject, batch)?;
    let source = player.course.source_of(player.name())?;
    let (mut owned, mut aliased) = (0, 0);
    for (layout, buffer) in player.result()?.iter() {
        let name = &layout.name;
        let at = Location::default().in_channel(name);
        if !buffer.is_writable() {
            if source.iter().all(|(_, original)| original != buffer) {
                fail_at!(at, "`{name}` is an alias, but not the memory of its source");
            }
            aliased += 1;
            continue;
        }
        let writes = |call: &&HotCall| {
            call.work().any(|event| match &event.call {
                Call::Work(op) => op.buffers().any(|(it, written)| written && it.label() == name),
                call => *call == Call::RawStream,
            })
        };
        if !trace.calls.iter().any(|call| writes(&call)) {
            fail_at!(at, "no hot method writes the field `{name}`");
        }
        let steps = trace.calls.iter().filter(|call| call.method == "step");
        if let (Some(does), Some(does_not)) =
            (steps.clone().find(writes), steps.clone().find(|it| !writes(it)))
        {
            let first = does_not.work().next();
            let work = first.map(|event| format!(", which starts with {event}"));
            fail_at!(
                first.map(Location::of_event).unwrap_or_default().in_channel(name),
                "`{name}` is written by {}, but not by {}{}",
                does.label,
                does_not.label,
                work.unwrap_or_default()
            );
        }
        owned += 1;
    }
    let [before, after] = subject.schedule.halves();
    let want = played(subject, batch, Script::start().unseen(before.clone()).steps(after.clone()))?;
    player.play(&Script::start().unseen(before))?;
    player.bind_new_buffers()?;
    let got = player.play(&Script::default().steps(after))?;
    subject.expect_same(
        &got,
        &want,
        same_envs(&got),
        "with other buffers bound half way, it differs",
    )?;
    Ok(format!("{owned} owned, {aliased} aliased"))
}
