//! Checks that observations are of their spaces.

use scrutineer::Check;
use scrutineer::checks::SoakRole;
use scrutineer::checks::internal::require_no_complaint;

use super::is_python_env;

const NAME: &str = "env.spaces";

pub(super) fn check() -> Check {
    Check::with_evidence(NAME, |subject: &scrutineer::Subject| require_no_complaint(subject, NAME))
        .only_for(is_python_env)
        .in_soak(SoakRole::Judge)
        .rule("Each observation has the type, the shape and the keys of its space.")
        .method(
            "Reads every observation, the first and the final ones too. A space's own `contains` \
             judges any that is not plainly an array of its type. `env.bounds` judges the ranges.",
        )
        .reach("Every step of the drive and the search of `env.episodes`.")
        .cure(
            "Convert the observation, as with `astype(np.float32)`, or declare the space that it \
             really has. A wrapper that changes observations must change the space too.",
        )
}
