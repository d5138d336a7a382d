//! The built-in contracts. One line here registers a check and fixes its place.

use scrutineer_sdk::Declaration;

use crate::component::*;
use crate::general::*;
use crate::track::*;
use crate::{About, Contract, Registry, Subject, environment};

/// The contract of the units of a program or a course: a `Generator`, `Stage` or `Component`.
#[derive(Clone, Copy, Debug)]
pub struct Units;

impl Contract for Units {
    type Subject<'a> = Subject<'a>;

    fn declaration<'s>(subject: &'s Subject<'_>) -> Option<&'s Declaration> {
        Some(subject.declaration())
    }
}

impl Units {
    /// The built-in checks.
    pub fn registry() -> Registry<Self> {
        Registry::from_iter([
            construct::check(),
            process_state::check(),
            requires_complete::check(),
            topology::check(),
            result_stable::check(),
            output::shape::check(),
            output::view::check(),
            output::finite::check(),
            output::padding::check(),
            output::count::check(),
            environment::bounds::check(),
            environment::episodes::check(),
            output_closed::check(),
            output::accepted::check(),
            attributes_written::check(),
            attributes_carried::check(),
            width_values::check(),
            validity_bits::check(),
            determinism::check(),
            determinism_process::check(),
            determinism_sources::check(),
            diversity::check(),
            seeds::edges::check(),
            seeds::overlap::check(),
            batch_independence::check(),
            instances_isolated::check(),
            statelessness::check(),
            stage_isolation::check(),
            reset_exact::check(),
            params_per_env::check(),
            regenerate_masked::check(),
            regenerate_self_reset::check(),
            invalid_sentinel::check(),
            capacity_clamp::check(),
            source_view::check(),
            nan_contained::check(),
            memory::bounds::check(),
            memory::uninitialized::check(),
            memory::leaks::check(),
            hot_path::host_sync::check(),
            hot_path::allocation::check(),
            hot_path::stream::check(),
            hot_path::capture::check(),
            hot_path::topology::check(),
            hot_path::buffers::check(),
            hot_path::heap::check(),
            hot_path::blocking::check(),
            capture::caller::check(),
            capture::self_graph::check(),
            capture_self_reset::check(),
            capture::live_values::check(),
            bounded::absorbing::check(),
            bounded::lowering::check(),
            host_require_caller_capturable::check(),
            kernel::order::check(),
            kernel::races::check(),
            kernel::launch_limits::check(),
            kernel::compiles::check(),
            device_agreement::check(),
            gradient_finite_difference::check(),
            batch_independence_sizes::check().lengthy(),
            params_sweep::check().lengthy(),
        ])
    }
}

/// The contract of a plugin library.
#[derive(Clone, Copy, Debug)]
pub struct Libraries;

impl Contract for Libraries {
    /// The names of the plugins that loading gave, or why it gave none.
    type Subject<'a> = Result<Vec<&'a str>, &'a str>;
}

impl Libraries {
    /// The built-in checks.
    pub fn registry() -> Registry<Self> {
        Registry::from_iter([load_abi::check()])
    }
}

/// The manual entry of every built-in check, in the order in which they run.
pub fn catalogue() -> Vec<About> {
    Libraries::registry().entries().chain(Units::registry().entries()).cloned().collect()
}
