//! Compares the replays of a graph with fresh instances that run their hot code.

use scrutineer_host::device::{Arg, Call, Event, Poison};
use scrutineer_host::{Graph, Program, Stream};

use super::compare::{matches_baseline, same_envs};
use super::trace::launches;
use crate::registry::{Finding, Location, fail_at};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::course::player::Player;
use crate::subject::course::script::Script;
use crate::subject::events::with_unseen_placed;
use crate::subject::naming::error_in_batch;
use crate::subject::run::{baseline_of, poison_program, reseed};
use crate::subject::snapshot::Snapshot;

const MAX_LAUNCHES_SHOWN: usize = 3;

/// Fails if `events` left work out of the graph, or put in what must not be there. `recording` is
/// the id of the stream that recorded it.
pub(crate) fn require_clean_graph(events: &[Event], recording: u64) -> Result<(), Finding> {
    for event in with_unseen_placed(events.to_vec()) {
        if event.call.is_recordable() && event.stream != Some(recording) {
            fail_at!(
                Location::of_event(&event),
                "{event} went to another stream, so it escaped the graph and no replay runs it"
            );
        }
        if let Call::Unseen(_) = event.call {
            fail_at!(Location::of_event(&event), "the graph holds {event}");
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
    let graph = graph.map_err(Finding::not_recorded)?;
    require_clean_graph(&events, stream.id())?;
    Ok((graph, events))
}

/// Replays into poisoned outputs for the program's own batch, and then after a reseed to the other.
/// `recorded` is what the graph was made of.
pub(crate) fn expect_live_replays(
    subject: &Subject<'_>,
    program: &mut Program,
    [own, other]: [&Batch; 2],
    recorded: &[Event],
    mut replay: impl FnMut(&mut Program) -> scrutineer_host::Result<()>,
) -> Result<(), Finding> {
    let before = baseline_of(subject, RunConfig::poisoned(own, Poison::First))?;
    let got = replay_poisoned(subject, program, own, &mut replay)?;
    expect_same_replay(subject, &got, &before, recorded, "a replay differs from a fresh instance")?;

    reseed(program, other)?;
    let got = replay_poisoned(subject, program, other, &mut replay)?;
    let situation = if matches_baseline(&got, &before) {
        "after a reseed, a replay still gives the old batch"
    } else {
        "after a reseed, a replay differs from a fresh instance"
    };
    let after = baseline_of(subject, RunConfig::poisoned(other, Poison::First))?;
    expect_same_replay(subject, &got, &after, recorded, situation)
}

/// Takes a component through `script` by replaying graphs. They are recorded after a step if
/// `is_warm`, and otherwise as its first call.
pub(crate) fn expect_same_replays(
    subject: &Subject<'_>,
    script: &Script,
    want: &Baseline,
    is_warm: bool,
) -> Result<(), Finding> {
    let mut player = Player::new(subject, &subject.devices.late()?, &want.snapshot.batch().into())?;
    if is_warm {
        player.play(&Script::start().unseen(0..1))?;
    }
    let recorded = player.record(script)?;
    require_clean_graph(&recorded, player.stream.id())?;
    let got = if is_warm { player.play(&script.after_step_0())? } else { player.play(script)? };
    expect_same_replay(subject, &got, want, &recorded, "a replay differs from running the hot code")
}

fn expect_same_replay(
    subject: &Subject<'_>,
    got: &Snapshot,
    want: &Baseline,
    recorded: &[Event],
    situation: &str,
) -> Result<(), Finding> {
    let compared = subject.expect_same(got, want, same_envs(got), situation);
    compared.map_err(|finding| with_host_values(finding, recorded))
}

/// What `replay` makes of poisoned outputs.
pub(crate) fn replay_poisoned(
    subject: &Subject<'_>,
    program: &mut Program,
    batch: &Batch,
    replay: impl FnOnce(&mut Program) -> scrutineer_host::Result<()>,
) -> Result<Snapshot, Finding> {
    poison_program(Poison::First, program)?;
    let ran = replay(program).and_then(|()| program.stream().device().synchronize());
    ran.map_err(|error| error_in_batch(subject, error, batch))?;
    Snapshot::take(program, batch)
}

/// Adds the host values that the graph holds, which are the likely cause of a wrong replay.
pub(crate) fn with_host_values(finding: Finding, recorded: &[Event]) -> Finding {
    let mut shown = Vec::new();
    let mut last_site = None;
    for (event, launch) in launches(recorded) {
        let is_value = |arg: &&Arg| matches!(arg, Arg::Value(_));
        let values: Vec<_> = launch.args().iter().filter(is_value).collect();
        // A launch with no line is the host's, and one line in a loop is shown once.
        let site = event.site.as_ref();
        if values.is_empty() || site.is_none() || site == last_site {
            continue;
        }
        last_site = site;
        shown.push(format!("{values:?} in {event}"));
    }
    if shown.is_empty() || !finding.broke_rule() {
        return finding;
    }
    shown.truncate(MAX_LAUNCHES_SHOWN);
    let values = shown.join("; ");
    finding.reword(|message| format!("{message}. The graph holds these host values: {values}"))
}
