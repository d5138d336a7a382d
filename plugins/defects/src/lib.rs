//! Plugins with one defect each, and their mended twins.
//!
//! One function builds both twins, so the difference between them is in plain view. Where a finding
//! must name a line, that line ends in `// Blamed`. A marked line in a helper or a kernel belongs
//! to the next defect in its file. Where twins share a kernel, `// Fault` marks the line at which an
//! argument makes it go wrong.

mod arena;
mod batch;
mod common;
mod components;
mod construction;
#[allow(unsafe_code)]
mod cuda;
mod defect;
mod environments;
mod floats;
mod heap;
mod hot_path;
mod loops;
mod memory;
mod outputs;
mod params;
#[allow(unsafe_code)]
mod process;
mod randomness;
mod scale;
mod seeds;
mod stages;
mod state;
mod threads;
mod tracks;

pub use defect::{Defect, Needs, Twin};

scrutineer_sdk::export!(..exported().map(|twin| Box::leak(Box::new(twin)).plugin()));

/// The shared library holds every faulty plugin, and the mended twins that only a worker can judge.
fn exported() -> impl Iterator<Item = Twin> {
    let need_a_worker = all().filter(|defect| defect.needs == Needs::Worker);
    all().map(Defect::faulty).chain(need_a_worker.map(Defect::mended))
}

/// Returns every defect.
pub fn all() -> impl Iterator<Item = Defect> {
    let groups = [
        construction::DEFECTS,
        outputs::DEFECTS,
        randomness::DEFECTS,
        batch::DEFECTS,
        state::DEFECTS,
        params::DEFECTS,
        hot_path::DEFECTS,
        loops::DEFECTS,
        tracks::DEFECTS,
        stages::DEFECTS,
        components::state::DEFECTS,
        components::sources::DEFECTS,
        components::hot_path::DEFECTS,
        threads::DEFECTS,
        scale::DEFECTS,
        seeds::DEFECTS,
        memory::DEFECTS,
        heap::DEFECTS,
        process::DEFECTS,
        floats::DEFECTS,
        components::floats::DEFECTS,
        environments::DEFECTS,
        arena::DEFECTS,
        cuda::DEFECTS,
    ];
    groups.into_iter().flatten().copied()
}

/// Returns the defect called `name`. Panics if there is none.
pub fn named(name: &str) -> Defect {
    all().find(|defect| defect.name == name).unwrap_or_else(|| panic!("no defect is called {name}"))
}
