//! Judges batches, in whichever process holds the plugin.

use std::ops::Range;

use scrutineer_checks::{Check, Sieve, Sifted, Subject, Suspicion, Units};
use scrutineer_host::{DeviceKind, Pipeline};
use scrutineer_sdk::{Kind, Plugin};

use crate::Options;
use crate::run::devices;
use crate::run::setup::{Extras, Setup, Unready, usage};
use crate::target::with_trial_settings;

/// How far the seeds of a component's regenerations are from its first.
const SECOND_BATCH: u64 = 1 << 31;

pub(crate) struct Sifter<'a> {
    setup: Setup<'a>,
    extras: Extras<'a>,
    options: Options,
    device: DeviceKind,
    sieve: Sieve,
}

impl<'a> Sifter<'a> {
    /// The selection in `options` must be in exact names.
    pub(crate) fn new(
        plugin: Plugin<'a>,
        extras: &Extras<'a>,
        own: &[Check<Units>],
        options: &Options,
        device: DeviceKind,
    ) -> Result<Self, Unready> {
        let options = with_trial_settings(&plugin.declare().name, options.clone());
        let setup = Setup::new(plugin, extras, &options)?;
        let plugin = setup.unit.declaration();
        let is_fed_seeds = plugin.kind == Kind::Stage
            && (setup.pipeline.iter().flat_map(Pipeline::units).chain(&setup.upstream))
                .any(|it| it.declaration().seeded);
        if !(plugin.seeded || is_fed_seeds || plugin.kind == Kind::Component) {
            return Err(usage(format!(
                "no seed reaches `{}`, so a soak would learn nothing: use `check`",
                plugin.name
            )));
        }
        Ok(Self {
            setup,
            extras: extras.clone(),
            sieve: Sieve::new(own, &options.checks),
            options,
            device,
        })
    }

    pub(crate) fn sift(&self, seeds: Range<u64>) -> Result<Sifted, Suspicion> {
        let (envs, firsts) = (
            (seeds.end - seeds.start) as usize,
            [seeds.start, seeds.start.wrapping_add(SECOND_BATCH)],
        );
        let subject =
            Subject::new(self.setup.unit.clone(), devices::backends(self.device), envs, firsts);
        self.sieve.sift(self.setup.clone().surround(
            subject.soaking(),
            &self.extras,
            &self.options,
        )?)
    }
}
