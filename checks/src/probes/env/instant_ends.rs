//! Finds the seeds whose episodes end at their first step, whatever is done.

use super::game::Game;
use super::search::Search;
use super::search::style::held_action;
use crate::probes::statistics::Rate;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;

const BATCHES: usize = 4;
/// The most actions that each seed is given.
const ACTIONS: usize = 32;

/// How many of the first seeds end at once under every action that is tried.
pub(crate) fn instant_ends(subject: &Subject<'_>, search: &Search) -> Result<Rate, Finding> {
    let terms = &search.record.terms;
    let seeds = Batch::consecutive(subject.batches()[0].seeds()[0], BATCHES * search.envs);
    let mut rate = Rate::default();
    for seeds in seeds.seeds().chunks(search.envs) {
        let mut left = seeds.to_vec();
        for index in 0..ACTIONS {
            let mut game = Game::start(subject, &Batch::by_seed(left.iter().copied()))?;
            let action = held_action(terms.space(), index);
            (0..left.len()).for_each(|env| game.choose(env, &action));
            game.step()?;
            let ended = game.frame.valid_envs().filter(|&env| {
                let flags = terms.roles().flags(&game.frame, env);
                flags.has_any_ended() && flags.is_over()
            });
            left = ended.map(|env| left[env]).collect();
            if left.is_empty() {
                break;
            }
        }
        rate.hits += left.len();
        rate.trials += seeds.len();
    }
    Ok(rate)
}
