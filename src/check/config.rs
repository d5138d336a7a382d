//! All that a `Kit` has been told.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Plugin;

use crate::error::Error;
use crate::options::Options;
use crate::report::CheckResult;
use crate::runner::{Extras, JobSettings, Runner};

type ResultListener = dyn Fn(&CheckResult) + Send + Sync;

/// Hears how many results a run will have, and again whenever that changes.
pub(crate) struct PlanListener {
    tell: Box<dyn Fn(usize) + Send + Sync>,
    /// What it was last told.
    total: Mutex<Option<usize>>,
}

impl PlanListener {
    pub(crate) fn new(tell: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { tell: Box::new(tell), total: Mutex::new(None) }
    }
}

/// All that a [`Kit`](crate::Kit) has been told. Wherever one is wanted, pass a `Kit`.
#[derive(Clone, Default)]
pub struct KitConfig {
    pub(crate) options: Options,
    pub(crate) extras: Extras<'static>,
    /// The folders that the targets were found in, if the user named any.
    pub(crate) target_folders: Vec<PathBuf>,
    pub(crate) on_result: Option<Arc<ResultListener>>,
    pub(crate) on_plan: Option<Arc<PlanListener>>,
}

impl KitConfig {
    /// A copy with other options.
    pub(crate) fn with_options(&self, options: Options) -> Self {
        Self { options, ..self.clone() }
    }

    /// A copy that tells no listener anything, for a run that is a part of another.
    pub(crate) fn without_listeners(self) -> Self {
        Self { on_result: None, on_plan: None, ..self }
    }

    /// A runner for a linked plugin, whose declaration must be well formed.
    pub(crate) fn runner_of<'a>(&self, plugin: Plugin<'a>) -> Result<Runner<'a>, Error> {
        let runner = Runner::linked(plugin, self.options.timeout()?);
        runner.map_err(|error| error.into_error(Error::Usage))
    }

    /// What a job needs to set a plugin up with `options` and this kit's extras.
    pub(crate) fn job_settings<'s>(
        &'s self,
        options: &'s Options,
        device: DeviceKind,
    ) -> JobSettings<'s> {
        JobSettings { options, extras: &self.extras, device }
    }

    /// Tells any listener about how many results the run will have.
    pub(crate) fn announce_plan(&self, count_results: impl FnOnce() -> usize) {
        if let Some(listener) = &self.on_plan {
            let total = count_results();
            *listener.total.lock() = Some(total);
            (listener.tell)(total);
        }
    }

    /// Tells any listener that a plugin will have `actual` results, and not `planned` ones.
    pub(super) fn revise_plan(&self, planned: usize, actual: usize) {
        if planned != actual
            && let Some(listener) = &self.on_plan
            && let Some(total) = &mut *listener.total.lock()
        {
            *total = (*total + actual).saturating_sub(planned);
            (listener.tell)(*total);
        }
    }

    pub(crate) fn announce_result(&self, result: &CheckResult) {
        if let Some(listener) = &self.on_result {
            listener(result);
        }
    }

    /// Whether a repeat of `check` must start from the user's own `Kit`.
    pub(crate) fn repeat_needs_kit(&self, check: &str) -> bool {
        let is_own = self.extras.extension.checks.iter().any(|own| own.name() == check);
        is_own || self.extras.changes_setup()
    }
}

impl fmt::Debug for KitConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KitConfig")
            .field("options", &self.options)
            .field("checks", &self.extras.extension.checks)
            .finish_non_exhaustive()
    }
}
