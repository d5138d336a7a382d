//! Checks that a restored env goes on as it would have from where it was saved.

use crate::probes::batches::even_envs;
use crate::probes::compare::{same_envs, selected};
use crate::probes::course::played;
use crate::probes::long_runs::{long_variant, note_long_run};
use crate::probes::restart::Restart;
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};

const ANOTHER_WAY: &str = "a restored env goes another way";
const DISTURBED_BY_SAVING: &str = "an env that was only saved goes another way";
const DISTURBED_BY_RESTORING: &str = "envs that were not restored were disturbed";
/// The steps of a short way that is taken between saving and restoring.
const SHORT_DETOUR: usize = 3;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("env.snapshot", run)
        .only_for(|plugin| plugin.is_environment)
        .rule("A restored env goes on as it would have from where it was saved.")
        .method(
            "Saves at the start, in the middle and at the end of an episode. It takes other \
             actions for a few steps, for a whole episode or past a reset, restores, and compares \
             what follows with a run that was never saved.",
        )
        .reach("After restoring, the rest of the episode, the next one and the declared limit.")
        .cure(
            "Save all that a step reads: the random generator, the clock, what pointers lead to, \
             and any state that is kept in the observations or the flags.",
        )
        .skipped("When it cannot save.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let player = Player::blocking(subject, &subject.batches()[0])?;
    if !player.course.can_save(player.name())? {
        skip!("it cannot save its state");
    }
    drop(player);
    let Some(long) = long_variant(subject)? else { skip!("it is taken through no whole episode") };
    let longest = Restart::at_first_end(subject, &long, 0)?;
    let shortest = Restart::at_first_end(subject, &long, long.envs() - 1)?;
    let mut points =
        vec![0, shortest.history / 2, shortest.history, longest.history / 2, longest.history];
    points.sort_unstable();
    points.dedup();
    let future = longest.future.max(shortest.future);
    for &saved_after in &points {
        Saving { long: &long, batch: &longest.batch, saved_after, future }.judge()?;
    }
    let pass = Pass::new(format!("restored at {}", counted(points.len(), "point")));
    note_long_run(subject, pass.with_count("points", points.len()), long.envs(), future)
}

/// Runs in which all envs are saved after so many steps.
struct Saving<'s> {
    long: &'s Subject<'s>,
    batch: &'s Batch,
    saved_after: usize,
    /// The steps that are compared.
    future: usize,
}

impl Saving<'_> {
    fn judge(&self) -> Result<(), Finding> {
        let Self { long, batch, saved_after, future } = *self;
        let all = vec![true; batch.envs()];
        let past = Script::start().unseen(0..saved_after);
        let saved = past.clone().then(Move::Save(all.clone()));
        let end = saved_after + future;
        let with_future = |script: Script| script.steps(saved_after..end);
        let run = |script| Player::blocking(long, batch)?.play(&with_future(script));
        // The number of a step decides its actions, so these are other ones.
        let short_detour = end..end + SHORT_DETOUR;

        let want = played(long, batch, with_future(past.clone()))?;
        let got = run(saved.clone())?;
        long.expect_same(&got, &want, same_envs(&got), DISTURBED_BY_SAVING)?;

        let even = even_envs(batch.envs());
        let got =
            run(saved.clone().unseen(short_detour.clone()).then(Move::Restore(even.clone())))?;
        long.expect_same(&got, &want, selected(&even, true), ANOTHER_WAY)?;
        let kept = played(long, batch, with_future(past.unseen(short_detour.clone())))?;
        long.expect_same(&got, &kept, selected(&even, false), DISTURBED_BY_RESTORING)?;

        let past_a_reset = saved.clone().unseen(short_detour).then(Move::Reset(all.clone()));
        for detour in [saved.unseen(end..end + future), past_a_reset] {
            let got = run(detour.then(Move::Restore(all.clone())))?;
            long.expect_same(&got, &want, same_envs(&got), ANOTHER_WAY)?;
        }
        Ok(())
    }
}
