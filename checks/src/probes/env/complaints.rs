//! Listens to the adapter of an interpreted environment.

use super::referee::Rule;
use super::search::Search;
use crate::probes::compare::{REPEATS_BEFORE_BLAME, require_repeatable, same_envs};
use crate::probes::digests::on_digests;
use crate::probes::locate::locate_finding;
use crate::probes::long_runs::{finished_drive, finished_search, long_variant, note_long_run};
use crate::registry::{Finding, Judgement, Pass, counted};
use crate::subject::Subject;
use crate::subject::course::player::Player;
use crate::subject::course::recorder::Recorder;
use crate::subject::snapshot::Snapshot;

/// Fails if the drive or the search brought a complaint for `check`. It gives no other finding.
pub(crate) fn require_none_so_far(
    subject: &Subject<'_>,
    check: &'static str,
) -> Result<(), Finding> {
    match subject.upstream.fixture.witness.as_ref().map(|_| Search::of(subject)) {
        Some(Ok(search)) => search.record.require(subject, Rule::Complaint(check)),
        // The check itself says what kept the search from being made.
        _ => Ok(()),
    }
}

/// Passes if the drive and the search have been made with no complaint for `check`.
pub fn require_no_complaint(subject: &Subject<'_>, check: &'static str) -> Judgement {
    require_none_so_far(subject, check)?;
    let drive = finished_drive(subject)?;
    let steps = drive.steps * drive.envs() + finished_search(subject)?.env_steps;
    Ok(Pass::new(format!("in {}", counted(steps, "step"))).with_count("steps", steps))
}

/// Makes a run while the adapter does more than usual.
type Watching<'w> = &'w dyn Fn(&mut dyn FnMut());

/// Plays whole episodes within `watching`, and fails at a complaint for `check`. With a `heading`
/// for the difference, the run must also give what the usual one does.
pub fn play_watched(
    subject: &Subject<'_>,
    check: &'static str,
    watching: Watching<'_>,
    heading: Option<&str>,
) -> Judgement {
    on_digests(subject, &|subject| {
        let Some(long) = long_variant(subject)? else {
            return Err(Finding::fell_short("it has no whole episodes to watch"));
        };
        let mut played = None;
        watching(&mut || played = Some(play(&long, check)));
        let got = played.expect("the run has been made")?;
        if let Some(heading) = heading {
            let want = long.baseline(&long.batches()[0])?;
            if let Err(difference) = long.expect_same(&got, &want, same_envs(&got), heading) {
                require_repeatable(&long, &want, REPEATS_BEFORE_BLAME)?;
                return Err(difference);
            }
        }
        note_long_run(subject, Pass::new("watched"), long.envs(), long.schedule.steps)
    })
}

fn play(long: &Subject<'_>, check: &'static str) -> Result<Snapshot, Finding> {
    let batch = &long.batches()[0];
    let mut player = Player::blocking(long, batch)?;
    let mut recorder = Recorder::new(long.schedule.retention);
    player.play_into(&player.usual_script(), &mut recorder, |frame| {
        for env in frame.valid_envs() {
            let complaints = frame.moment().expect("it is of a component").take_complaints(env);
            if let Some(complaint) = complaints.into_iter().find(|found| found.check == check) {
                return Err(locate_finding(long, frame.sample(env), complaint.finding));
            }
        }
        Ok(())
    })?;
    Ok(recorder.finish(batch))
}
