//! Names an env by what it was given.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use scrutineer_host::Error;

use super::Subject;
use super::batch::Batch;
use super::play::Replay;
use crate::registry::{Finding, Location};

/// An env, with the seed and the input that decide what it gives.
pub(super) struct EnvName<'s> {
    env: usize,
    seed: Option<u64>,
    input: Option<Input<'s>>,
    /// Its seed and actions, if a search chose them.
    replay: Option<Replay>,
}

/// Where an env's input came from.
enum Input<'s> {
    File(&'s Path),
    /// The upstream made it from this seed, which is not the env's own.
    Seed(u64),
    Sample(usize),
}

impl<'s> EnvName<'s> {
    pub(super) fn new(subject: &'s Subject<'_>, batch: &Batch, env: usize) -> Self {
        let seed = batch.seeds()[env];
        let sample = batch.samples()[env].checked_rem(subject.unit.samples());
        let upstream_seed = sample.and_then(|sample| subject.upstream.seeds.get(sample).copied());
        let replay = batch.play(env).map(|play| Replay { seed, play: Arc::clone(play) });
        if upstream_seed == Some(seed) {
            return Self { env, seed: Some(seed), input: None, replay };
        }
        let input = sample.map(|sample| match (subject.unit.files().get(sample), upstream_seed) {
            (Some(file), _) => Input::File(file),
            (None, Some(seed)) => Input::Seed(seed),
            (None, None) => Input::Sample(sample),
        });
        let seed_counts = subject.declaration().seeded || subject.is_component();
        Self { env, seed: seed_counts.then_some(seed), input, replay }
    }

    pub(super) fn location(&self) -> Location {
        let input = match self.input {
            Some(Input::File(file)) => Some(file.to_owned()),
            _ => None,
        };
        let replay = self.replay.as_ref().map(Replay::to_string);
        Location { env: Some(self.env), seed: self.seed, input, replay, ..Location::default() }
    }
}

impl fmt::Display for EnvName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "env {}", self.env)?;
        let actions = if self.replay.is_some() { ", chosen actions" } else { "" };
        match (self.seed, &self.input) {
            (Some(seed), Some(input)) => write!(f, " (seed {seed}, {input}{actions})"),
            (Some(seed), None) => write!(f, " (seed {seed}{actions})"),
            (None, Some(input)) => write!(f, " ({input})"),
            (None, None) => Ok(()),
        }
    }
}

impl fmt::Display for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => write!(f, "{}", file.display()),
            Self::Seed(seed) => write!(f, "input from seed {seed}"),
            Self::Sample(sample) => write!(f, "input sample {sample}"),
        }
    }
}

/// The finding for an error during a run of `batch`. A kernel knows only the index of the env in
/// which it failed, so this adds that env's seed and input.
pub(crate) fn error_in_batch(subject: &Subject<'_>, error: Error, batch: &Batch) -> Finding {
    let Some(env) = error.place().env.filter(|&env| env < batch.envs()) else {
        return error.into();
    };
    let name = EnvName::new(subject, batch, env);
    let message = error.describe(&|_| name.to_string());
    Finding::from(error).reword(|_| message).relocate(|at| at.in_env(name.location()))
}
