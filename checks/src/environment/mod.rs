//! The checks of RL environments.

pub(crate) mod bounds;
pub(crate) mod episodes;

use scrutineer_sdk::{Declaration, Kind};

/// Whether a seed alone decides what it gives, or what it gives for the same actions.
pub(crate) fn follows_its_seed(plugin: &Declaration) -> bool {
    plugin.kind == Kind::Generator || plugin.is_environment
}
