//! Compares the replays of a graph with fresh instances that run their hot code.

use scrutineer_host::device::{Arg, Call, Event, Op, Poison};
use scrutineer_host::{Graph, Program, Stream};

use super::compare::same_envs;
use super::course::{Player, Script};
use super::poison::spoil;
use super::trace::with_unseen_placed;
use crate::check::fail;
use crate::recipe::{Baseline, Recipe};
use crate::subject::reseed;
use crate::{Batch, Finding, Snapshot, Subject};

const MOST_VALUES_SHOWN: usize = 3;

/// Fails if `events` left work out of the graph, or put in what must not be there.
pub(crate) fn require_clean_graph(events: &[Event], recording: u64) -> Result<(), Finding> {
    for event in with_unseen_placed(events.to_vec()) {
        if event.call.is_recordable() && event.stream != Some(recording) {
            fail!("{event} went to another stream, so it escaped the graph and no replay runs it");
        }
        if let Call::Unseen(_) = event.call {
            fail!("the graph holds {event}");
        }
    }
    Ok(())
}

/// The graph of what `enqueue` puts on `stream`, if it is clean, and what it was made of.
pub(crate) fn record(
    stream: &Stream,
    enqueue: impl FnMut() -> scrutineer_host::Result<()>,
) -> Result<(Graph, Vec<Event>), Finding> {
    let (graph, events) = stream.device().watch(|| stream.capture(enqueue));
    let graph = graph.map_err(not_recorded)?;
    require_clean_graph(&events, stream.id())?;
    Ok((graph, events))
}

pub(crate) fn not_recorded(error: scrutineer_host::Error) -> Finding {
    Finding::from(error).reword_failure(|cause| format!("it could not be recorded: {cause}"))
}

/// Replays into poisoned outputs for the program's own batch, then after a reseed. `recorded` is
/// what the graph was made of.
pub(crate) fn expect_live_replays(
    subject: &Subject<'_>,
    program: &mut Program,
    [own, other]: [&Batch; 2],
    recorded: &[Event],
    mut replay: impl FnMut(&mut Program) -> scrutineer_host::Result<()>,
) -> Result<(), Finding> {
    let before = subject.baseline(Recipe::poisoned(own, Poison::First))?;
    let got = replay_poisoned(subject, program, own, &mut replay)?;
    let situation = "a replay differs from a fresh instance";
    (subject.expect_same(&got, &before, same_envs(&got), situation))
        .map_err(|it| suspect(it, recorded))?;

    reseed(program, other)?;
    let got = replay_poisoned(subject, program, other, &mut replay)?;
    let situation = match subject.matches(&got, &before) {
        true => "after a reseed, a replay still gives the old batch",
        false => "after a reseed, a replay differs from a fresh instance",
    };
    let after = subject.baseline(Recipe::poisoned(other, Poison::First))?;
    (subject.expect_same(&got, &after, same_envs(&got), situation))
        .map_err(|it| suspect(it, recorded))
}

/// Takes a component through `script` by replaying graphs, recorded after a step or as its first.
pub(crate) fn expect_same_replays(
    subject: &Subject<'_>,
    script: &Script,
    want: &Baseline,
    warm: bool,
) -> Result<(), Finding> {
    let mut player = Player::new(subject, &subject.late_device()?, &want.snapshot.batch().into())?;
    if warm {
        player.play(&Script::start().unseen(0..1))?;
    }
    let recorded = player.record(script)?;
    require_clean_graph(&recorded, player.stream.id())?;
    let got = player.play(&if warm { script.after_step_0() } else { script.clone() })?;
    (subject.expect_same(&got, want, same_envs(&got), "a replay differs from running the hot code"))
        .map_err(|it| suspect(it, &recorded))
}

pub(crate) fn replay_poisoned(
    subject: &Subject<'_>,
    program: &mut Program,
    batch: &Batch,
    replay: impl FnOnce(&mut Program) -> scrutineer_host::Result<()>,
) -> Result<Snapshot, Finding> {
    spoil(Poison::First, program)?;
    let ran = replay(program).and_then(|()| program.stream().device().synchronize());
    ran.map_err(|error| subject.with_seed(error.into(), batch))?;
    Snapshot::take(program, batch)
}

/// Adds the host values that the graph holds, which are the likely cause of a wrong replay.
pub(crate) fn suspect(finding: Finding, recorded: &[Event]) -> Finding {
    let values = |event: &Event| match &event.call {
        Call::Work(Op::Launch(launch)) => {
            let values: Vec<_> =
                launch.args().iter().filter(|arg| matches!(arg, Arg::Value(_))).collect();
            (!values.is_empty()).then(|| format!("{values:?} in {event}"))
        }
        _ => None,
    };
    let by_plugin = recorded.iter().filter(|event| event.site.is_some());
    let mut suspects: Vec<_> =
        by_plugin.filter_map(|event| Some((&event.site, values(event)?))).collect();
    suspects.dedup_by_key(|(site, _)| *site);
    let suspects: Vec<_> =
        suspects.into_iter().take(MOST_VALUES_SHOWN).map(|(_, values)| values).collect();
    match finding {
        Finding::Fail(message) if !suspects.is_empty() => Finding::Fail(format!(
            "{message}. The graph holds these host values: {}",
            suspects.join("; ")
        )),
        other => other,
    }
}
