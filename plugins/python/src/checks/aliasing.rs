//! Checks that an env leaves alone what it has returned, and what it is given.

use scrutineer::checks::Judgement;
use scrutineer::checks::internal::play_watched;
use scrutineer::{Check, Subject};

use super::is_python_env;
use crate::player::under_watch;

const NAME: &str = "env.aliasing";

pub(super) fn check() -> Check {
    Check::with_evidence(NAME, run)
        .only_for(is_python_env)
        .rule("No call rewrites an earlier result, and `step` does not change its action.")
        .method(
            "Keeps the last 32 results, as a trainer does, and compares each with a copy. Two \
             results of a `gymnasium.Env` may not even share an array or a dict.",
        )
        .reach("Whole episodes with the best plays of the search, and a reset after them.")
        .cure(
            "Return copies, as with `self.state.copy()` and a new dict for the info. A slice or a \
             `reshape` is no copy. Write `action = np.clip(action, ...)`, with no `out` and no `*=`.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    play_watched(subject, NAME, &|run| under_watch("aliasing", run), None)
}
