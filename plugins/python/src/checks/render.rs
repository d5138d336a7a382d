//! Checks that rendering gives frames, and changes nothing.

use scrutineer::checks::Judgement;
use scrutineer::checks::internal::play_watched;
use scrutineer::{Check, Subject};

use super::is_python_env;
use crate::player::under_watch;

const NAME: &str = "env.render";

pub(super) fn check() -> Check {
    Check::with_evidence(NAME, run)
        .only_for(is_python_env)
        .rule("`render` gives a frame of its mode, and changes no later result.")
        .method(
            "Renders after each of an env's first 8 calls and after every 64th, and compares the \
             run with one that is not rendered.",
        )
        .reach("Whole episodes with the best plays of the search.")
        .cure("Give `render` a random generator of its own, and let it write no state of the game.")
        .skipped("When the env was made with no `render_mode`, or with `human`.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let heading = "an env that is rendered goes another way";
    let played = play_watched(subject, NAME, &|run| under_watch("rendering", run), Some(heading));
    played.map_err(|finding| super::blaming(finding, "render"))
}
