//! The job that judges batches of consecutive seeds.

use std::ops::Range;

use scrutineer_checks::internal::{BatchFailure, BatchPass, Effort, SoakChecks};
use scrutineer_sdk::Kind;
use serde::{Deserialize, Serialize};

use crate::check::registry;
use crate::options::Batches;
use crate::runner::{Context, Handler, Job, JobError, Setup, devices};

/// The offset that is added to a seed when a component's env is regenerated.
const REGENERATION_OFFSET: u64 = 1 << 31;

/// Holds each batch that it is asked for to the checks of a soak. The options must select those by
/// their exact names.
#[derive(Serialize, Deserialize)]
pub(crate) struct SoakJob;

impl Job for SoakJob {
    const NAME: &str = "soak";

    /// The batch's seeds.
    type Request = Range<u64>;
    type Answer = Result<BatchPass, BatchFailure>;

    fn start<'a>(&'a self, context: &'a Context<'a>) -> Result<Handler<'a, Self>, JobError> {
        let setup = context.setup()?;
        if !depends_on_seed(&setup) {
            let name = setup.unit.name();
            return Err(JobError::usage(format!(
                "no seed reaches `{name}`, so a soak would learn nothing: use `check`"
            )));
        }
        let registry = registry(&context.extras.extension, None);
        let checks = SoakChecks::new(&registry, &context.options.checks);
        let backends = devices::backends(context.device);
        Ok(Box::new(move |seeds| {
            let batches = Batches {
                envs: (seeds.end - seeds.start) as usize,
                first_seeds: [seeds.start, seeds.start.wrapping_add(REGENERATION_OFFSET)],
            };
            let subject = setup.clone().into_subject(backends, batches, Effort::Soak)?;
            Ok(checks.check_batch(subject))
        }))
    }

    fn describe(&self, seeds: &Range<u64>) -> String {
        format!("the soak of seeds {} to {}", seeds.start, seeds.end - 1)
    }
}

fn depends_on_seed(setup: &Setup<'_>) -> bool {
    let plugin = setup.unit.declaration();
    match plugin.kind {
        Kind::Component => true,
        Kind::Stage => {
            plugin.seeded || setup.surrounding_units().any(|unit| unit.declaration().seeded)
        }
        _ => plugin.seeded,
    }
}
