//! Records a digest of what each seed gives, for the check `drift`.

use scrutineer_checks::Batch;
use scrutineer_checks::internal::Recording;
use scrutineer_sdk::Plugin;
use serde::{Deserialize, Serialize};

use crate::check::{Digests, KitConfig};
use crate::error::Error;
use crate::options::Options;
use crate::runner::{Context, Handler, Job, JobError, Library, Runner, devices};
use crate::target::Target;

const DEFAULT_SEEDS: usize = 256;
const MAX_SEEDS: usize = 16_384;

/// Records consecutive seeds of one plugin.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordJob {
    first_seed: u64,
    seeds: usize,
}

impl Job for RecordJob {
    const NAME: &str = "record";

    type Request = ();
    type Answer = Recording;

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        let subject = context.subject()?;
        let batch = Batch::consecutive(self.first_seed, self.seeds);
        Ok(Box::new(move |()| Ok(Recording::of(&subject, batch.seeds())?)))
    }

    fn describe(&self, (): &()) -> String {
        "the recording".to_owned()
    }
}

pub(crate) fn record_linked(config: &KitConfig, plugin: Plugin<'_>) -> Result<Digests, Error> {
    record(config, vec![config.runner_of(plugin)?])
}

pub(crate) fn record_targets(config: &KitConfig, targets: &[Target]) -> Result<Digests, Error> {
    let mut runners = Vec::new();
    for target in targets {
        runners.extend(Runner::all_of(&Library::of(target, config.options.timeout()?)?));
    }
    record(config, runners)
}

fn record(config: &KitConfig, mut runners: Vec<Runner<'_>>) -> Result<Digests, Error> {
    let options = &config.options;
    options.require_subjects_among(runners.iter().map(Runner::plugin))?;
    runners.retain(|runner| options.selects(&runner.plugin().name));
    runners.retain(|runner| Recording::suits(runner.plugin()));
    if runners.is_empty() {
        return Err(Error::usage(
            "nothing is selected: only generators and environments can be recorded",
        ));
    }
    options.validate_for(&runners.iter().map(Runner::plugin).collect::<Vec<_>>())?;
    Options { steps: options.steps, ..Options::default() }.validate()?;
    devices::choose(&options.devices)?;
    let seeds = options.envs.unwrap_or(DEFAULT_SEEDS);
    if !(1..=MAX_SEEDS).contains(&seeds) {
        return Err(Error::usage(format!("record from 1 to {MAX_SEEDS} seeds, not {seeds}")));
    }
    let (first_seed, device) = options.single_seed_and_device("a recording")?;
    let job = RecordJob { first_seed, seeds };

    let mut digests = Digests::empty();
    for runner in &runners {
        let name = &runner.plugin().name;
        // Here `envs` counts the seeds, and the job chooses its own batches.
        let options = Options { envs: None, ..options.for_plugin(runner.plugin()) };
        let recording = runner.ask_once(&job, config.job_settings(&options, device), ());
        let recording = recording.map_err(|error| error.into_error(Error::generate(name)))?;
        if digests.recordings().contains_key(name) {
            return Err(Error::usage(format!("two plugins are named `{name}`: record them apart")));
        }
        let file = runner.origin().library().filter(|_| !runner.plugin().interpreted);
        digests.insert(name, recording, file);
    }
    Ok(digests)
}
