//! Runs a soak on threads of this process.

use std::env;
use std::time::Instant;

use parking_lot::Mutex;
use scrutineer_sdk::Plugin;

use super::covered::{Covered, Seeds};
use super::plan::SoakPlan;
use super::search::search;
use super::state::{Identity, SAVE_INTERVAL, Store};
use super::{Soak, results};
use crate::check::KitConfig;
use crate::error::Error;
use crate::files;
use crate::report::Report;
use crate::runner::{devices, in_parallel};

pub(crate) fn soak_on_threads(
    config: &KitConfig,
    plugin: Plugin<'_>,
    soak: &Soak,
) -> Result<Report, Error> {
    if soak.backend.is_some() {
        return Err(Error::usage(
            "a linked plugin cannot reach a backend: export it from a library, and use \
             `soak_target`",
        ));
    }
    let runner = config.runner_of(plugin)?;
    config.options.require_subjects_among([runner.plugin()])?;
    let plan = SoakPlan::new(config, runner, soak)?;
    devices::choose(&plan.config.options.devices)?;

    let record = Record::open(&plan)?;
    let parts = plan.parts(&record.covered, plan.local_jobs());
    let build = record.covered.build.clone();
    let record = Mutex::new(record);
    let searched = in_parallel(Some(plan.local_jobs()), &parts, |seeds| {
        search(&plan.config, &plan.runner, &build, seeds, |more| {
            record.lock().add(&plan, seeds, more)
        })
    });
    let mut record = record.into_inner();
    // What was done is saved even if a thread has failed.
    record.save()?;
    searched?;
    results::report(&plan, &record.covered, Vec::new())
}

/// What all the threads have done.
struct Record {
    covered: Covered,
    store: Option<Store>,
    last_save: Instant,
}

impl Record {
    /// Starts from what the soak's state folder holds, if it has one.
    fn open(plan: &SoakPlan<'_>) -> Result<Self, Error> {
        let mut record =
            Self { covered: Covered::default(), store: None, last_save: Instant::now() };
        if let Some(folder) = &plan.soak.state {
            let build = files::stamp(&env::current_exe().map_err(Error::Worker)?)?;
            let store = Store::open(folder, Identity::of(plan, &[], build)?, plan.runner.build())?;
            record.covered = store.state.covered.clone();
            record.store = Some(store);
        }
        Ok(record)
    }

    /// Adds a batch of the thread that has `seeds`, and says whether that thread should go on.
    fn add(&mut self, plan: &SoakPlan<'_>, seeds: &Seeds, more: Covered) -> Result<bool, Error> {
        self.covered += more;
        if self.last_save.elapsed() >= SAVE_INTERVAL {
            self.save()?;
        }
        plan.announce_progress(&self.covered, plan.soak.state.as_deref());
        Ok(!self.covered.remaining(seeds, plan.soak.max_failures).is_empty())
    }

    fn save(&mut self) -> Result<(), Error> {
        self.last_save = Instant::now();
        let Some(store) = &mut self.store else { return Ok(()) };
        store.state.covered.clone_from(&self.covered);
        store.save()
    }
}
