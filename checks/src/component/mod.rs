//! The checks that only components get, one to a file.

pub(crate) mod capacity_clamp;
pub(crate) mod capture_self_reset;
pub(crate) mod invalid_sentinel;
pub(crate) mod regenerate_self_reset;
pub(crate) mod requires_complete;
pub(crate) mod reset_exact;
pub(crate) mod result_stable;
pub(crate) mod source_view;
pub(crate) mod topology;

use scrutineer_sdk::{Declaration, Kind};

fn is_component(plugin: &Declaration) -> bool {
    plugin.kind == Kind::Component
}
