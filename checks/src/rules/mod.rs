//! The built-in checks, each in the file of its dotted name, and the order in which they run.

mod batch_independence;
mod consequences;
pub(crate) mod construct;
pub(crate) mod determinism;
mod diversity;
pub(crate) mod drift;
pub(crate) mod enqueuer;
mod invariant;
mod statelessness;
mod sweep_checks;
mod topology;

mod bounded {
    pub(crate) mod absorbing;
    pub(crate) mod lowering;
}

mod capacity {
    pub(crate) mod clamp;
}

mod capture {
    pub(crate) mod caller;
    pub(crate) mod live_values;
    pub(crate) mod self_graph;
    pub(crate) mod self_reset;
}

mod device {
    pub(crate) mod agreement;
}

mod env {
    pub(crate) mod actions;
    pub(crate) mod agents;
    pub(crate) mod bounds;
    pub(crate) mod episodes;
    pub(crate) mod final_observation;
    pub(crate) mod snapshot;
    pub(crate) mod truncation;
}

mod gradient {
    pub(crate) mod finite_difference;
}

mod host {
    pub(crate) mod require_caller_capturable;
}

mod hot_path {
    pub(crate) mod allocation;
    pub(crate) mod blocking;
    pub(crate) mod buffers;
    pub(crate) mod capture;
    pub(crate) mod heap;
    pub(crate) mod host_sync;
    pub(crate) mod stream;
    pub(crate) mod topology;
}

mod input {
    pub(crate) mod padding;
}

mod instances {
    pub(crate) mod isolated;
}

mod invalid {
    pub(crate) mod sentinel;
}

mod kernel {
    pub(crate) mod compiles;
    pub(crate) mod launch_limits;
    pub(crate) mod order;
    pub(crate) mod races;
    pub(super) mod sync;
}

pub(crate) mod load {
    pub(crate) mod abi;
}

pub(crate) mod memory {
    pub(crate) mod background;
    pub(crate) mod bounds;
    pub(crate) mod leaks;
    pub(crate) mod uninitialized;
}

mod nan {
    pub(crate) mod contained;
}

pub(crate) mod output {
    pub(crate) mod accepted;
    pub(crate) mod count;
    pub(crate) mod finite;
    pub(crate) mod padding;
    pub(crate) mod shape;
    pub(crate) mod view;
}

mod params {
    pub(crate) mod per_env;
    pub(crate) mod sweep;
}

mod process {
    pub(crate) mod state;
}

mod regenerate {
    pub(crate) mod masked;
    pub(crate) mod self_reset;
}

mod requires {
    pub(crate) mod complete;
}

mod reset {
    pub(crate) mod exact;
}

mod result {
    pub(crate) mod stable;
}

mod seeds {
    pub(crate) mod edges;
    pub(crate) mod overlap;
}

mod source {
    pub(crate) mod view;
}

mod stage {
    pub(crate) mod isolation;
}

use scrutineer_sdk::{Declaration, Kind};

use crate::probes::digests::on_digests;
use crate::probes::divergence::at_first_divergence;
use crate::probes::long_runs::past_an_end;
use crate::probes::placing::{blaming_hot_code, blaming_reset, blaming_seeding, naming_functions};
use crate::probes::suspects::{suspecting_order, suspecting_places, suspecting_variables};
use crate::registry::{Check, Contract, Finding, Registry};
use crate::subject::Subject;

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
    /// The built-in checks that know no particular domain.
    pub fn registry() -> Registry<Self> {
        let checks = [
            construct::check(),
            process::state::check(),
            requires::complete::check(),
            topology::check(),
            result::stable::check(),
            output::shape::check(),
            output::view::check(),
            output::finite::check(),
            output::padding::check(),
            output::count::check(),
            env::bounds::check(),
            env::episodes::check(),
            env::truncation::check(),
            env::final_observation::check(),
            env::agents::check(),
            env::actions::check(),
            env::snapshot::check(),
            output::accepted::check(),
            comparing(determinism::check()).wrapped(suspecting_variables),
            determinism::process::check(),
            determinism::sources::check(),
            diversity::check().surveying().wrapped(blaming_seeding),
            seeds::edges::check().wrapped(blaming_seeding),
            seeds::overlap::check().surveying().wrapped(blaming_seeding),
            comparing(batch_independence::check()).wrapped(suspecting_places),
            comparing(instances::isolated::check()),
            comparing(statelessness::check()),
            comparing(stage::isolation::check()),
            comparing(reset::exact::check()).wrapped(blaming_reset),
            comparing(params::per_env::check()),
            comparing(regenerate::masked::check()),
            comparing(regenerate::self_reset::check()),
            comparing(invalid::sentinel::check()),
            capacity::clamp::check(),
            source::view::check(),
            comparing(input::padding::check()),
            nan::contained::check(),
            memory::bounds::check(),
            comparing(memory::uninitialized::check()),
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
            capture::self_reset::check(),
            capture::live_values::check(),
            bounded::absorbing::check(),
            bounded::lowering::check(),
            host::require_caller_capturable::check(),
            kernel::order::check().wrapped(suspecting_order).wrapped(past_an_end),
            kernel::races::check().wrapped(past_an_end),
            kernel::sync::check().wrapped(past_an_end),
            kernel::launch_limits::check(),
            kernel::compiles::check(),
            device::agreement::check(),
            gradient::finite_difference::check(),
            batch_independence::sizes::check().lengthy(),
            params::sweep::check().lengthy(),
        ];
        checks.into_iter().map(complete).collect()
    }
}

/// The checks whose faults are as likely to be in code that loads, builds or drops.
const NOT_ONLY_OF_HOT_CODE: [&str; 5] =
    [construct::NAME, "kernel.compiles", "memory.leaks", "process.state", "requires.complete"];

/// Gives a check what all built-in ones have.
fn complete(check: Check<Units>) -> Check<Units> {
    let mut check = consequences::add_to(check).native_by_default().wrapped(on_digests);
    if !NOT_ONLY_OF_HOT_CODE.contains(&check.name()) {
        check = check.wrapped(blaming_hot_code);
    }
    check.wrapped(naming_functions)
}

/// Has a check that compares runs name the launch at which they first differ.
fn comparing(check: Check<Units>) -> Check<Units> {
    check.wrapped(on_digests).wrapped(at_first_divergence)
}

/// The contract of a plugin library.
#[derive(Clone, Copy, Debug)]
pub struct Libraries;

impl Contract for Libraries {
    /// The number of plugins that loading gave, or why it gave none.
    type Subject<'a> = Result<usize, Finding>;
}

impl Libraries {
    /// The built-in checks.
    pub fn registry() -> Registry<Self> {
        [load::abi::check()].into_iter().collect()
    }
}

fn is_component(plugin: &Declaration) -> bool {
    plugin.kind == Kind::Component
}

fn is_generator(plugin: &Declaration) -> bool {
    plugin.kind == Kind::Generator
}

/// Whether a seed alone decides what a plugin gives, or what it gives for the same actions.
fn follows_its_seed(plugin: &Declaration) -> bool {
    plugin.kind == Kind::Generator || plugin.is_environment
}
