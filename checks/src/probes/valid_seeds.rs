//! Searches for seeds that give valid envs, so that a low yield leaves no check without any.

use scrutineer_host::{Generation, Program};

use super::upstream::{on_batches, upstream_and_subject};
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::naming::error_in_batch;

/// A search ends after so many rejected seeds in a row, for each env of a batch.
pub(crate) const PATIENCE_PER_ENV: usize = 1024;
/// A batch with so many valid envs stays as it was given.
const ENOUGH_VALID: usize = 2;
/// A search gives a batch so many valid envs, if it has room for as many others.
const WANTED_VALID: usize = 4;
/// A component's checks take other envs out by their seeds, so its batches get more.
const WANTED_VALID_SOURCES: usize = 6;

/// For each of the two batches, whether each env is valid.
type Validity = [Vec<bool>; 2];

/// The subject on batches that have valid envs, or `None` if its own have enough.
///
/// Only rejected envs are replaced, and never the first. So each batch still has a rejected env,
/// and a repeat line still starts at the seed that it names.
pub fn with_valid_seeds<'a>(subject: &Subject<'a>) -> Result<Option<Subject<'a>>, Finding> {
    let validity = match validity_of(subject) {
        Ok(validity) => validity,
        // No check would see a failure that only the first run has.
        Err(finding) if validity_of(subject).is_ok() => return Err(finding),
        // A plugin that cannot run its own batches is for the checks to report.
        Err(_) => return Ok(None),
    };
    let enough = ENOUGH_VALID.min(subject.envs() / 2);
    let mut found = None;
    if validity.iter().any(|batch| count(batch) < enough) {
        found = Some(with_valid_envs(subject, &validity)?);
    }
    let renewed = with_valid_regenerations(found.as_ref().unwrap_or(subject))?;
    Ok(renewed.or(found))
}

fn validity_of(subject: &Subject<'_>) -> Result<Validity, Finding> {
    let [first, second] = subject.batches();
    Ok([validity_in(subject, first)?, validity_in(subject, second)?])
}

fn validity_in(subject: &Subject<'_>, batch: &Batch) -> Result<Vec<bool>, Finding> {
    if subject.is_component() {
        let source = &subject.upstream.fixture.recording;
        let envs = source.batch().envs();
        return Ok(batch.samples().iter().map(|sample| source.is_valid(sample % envs)).collect());
    }
    let baseline = subject.baseline(batch)?;
    Ok((0..batch.envs()).map(|env| baseline.snapshot.is_valid(env)).collect())
}

fn count(validity: &[bool]) -> usize {
    validity.iter().filter(|&&is_valid| is_valid).count()
}

/// Puts valid envs in the places of rejected ones.
fn with_valid_envs<'a>(subject: &Subject<'a>, validity: &Validity) -> Result<Subject<'a>, Finding> {
    let envs = subject.envs();
    let wanted = if subject.is_component() {
        WANTED_VALID_SOURCES.min(envs - 1)
    } else {
        WANTED_VALID.min(envs / 2)
    };
    // The batches are filled from opposite ends, so that a reseed takes some env from valid to
    // rejected, and another from rejected to valid.
    let orders = [(1..envs).rev().collect::<Vec<_>>(), (1..envs).collect()];
    let places = [0, 1].map(|index| {
        let missing = wanted.saturating_sub(count(&validity[index]));
        let rejected = orders[index].iter().copied().filter(|&env| !validity[index][env]);
        rejected.take(missing).collect::<Vec<_>>()
    });

    let search = Search::new(subject, places[0].len() + places[1].len());
    let mut batches = subject.batches().clone();
    let found = if subject.upstream.has_producer() {
        let found = search.through_upstream()?;
        place_envs(&mut batches, &places, &found.envs);
        // The producer runs again, and gives each place the input of its new seed.
        for (batch, given) in batches.iter_mut().zip(subject.batches()) {
            *batch = batch.with_samples(given.samples().iter().copied());
        }
        found
    } else {
        let found = search.run()?;
        place_envs(&mut batches, &places, &found.envs);
        found
    };
    let mut searched = on_batches(subject, batches)?;
    searched.searched_seeds = 2 * envs + found.tried;
    Ok(searched)
}

/// If a regeneration leaves too few valid envs, puts seeds that are valid at epoch 1 in the places
/// of rejected ones. Masks select the even envs or the odd ones, so each kind gets one.
fn with_valid_regenerations<'a>(subject: &Subject<'a>) -> Result<Option<Subject<'a>>, Finding> {
    // A component's regeneration takes its source from the other batch.
    if subject.is_component() || !subject.declaration().seeded {
        return Ok(None);
    }
    let Ok(validity) = validity_of(subject) else { return Ok(None) };
    let valid = count(&validity[0]) + count(&validity[1]);
    if valid == 0 || valid == 2 * subject.envs() {
        return Ok(None);
    }
    let regenerated = subject.batches()[0].at_epoch(1);
    let Ok(next_validity) = validity_in(subject, &regenerated) else { return Ok(None) };
    let enough = if subject.searched_seeds > 0 { ENOUGH_VALID } else { 1 };
    if count(&next_validity) >= enough {
        return Ok(None);
    }

    let places = validity.each_ref().map(|validity| {
        let last_rejected =
            |parity| (1..validity.len()).rfind(|&env| !validity[env] && env % 2 == parity);
        [0, 1].into_iter().filter_map(last_rejected).collect::<Vec<_>>()
    });
    let search = Search { epoch: 1, ..Search::new(subject, places[0].len() + places[1].len()) };
    let found = search.run()?;
    if found.envs.envs() == 0 {
        return Ok(None);
    }
    let mut batches = subject.batches().clone();
    place_envs(&mut batches, &places, &found.envs);
    let mut searched = on_batches(subject, batches)?;
    searched.searched_seeds = subject.searched_seeds.max(2 * subject.envs());
    Ok(Some(searched))
}

/// Deals the envs of `found` out to the `places` of the two batches in turn.
fn place_envs(batches: &mut [Batch; 2], places: &[Vec<usize>; 2], found: &Batch) {
    let mut next = 0..found.envs();
    for round in 0..found.envs() {
        for (batch, places) in batches.iter_mut().zip(places) {
            let Some(&place) = places.get(round) else { continue };
            let Some(env) = next.next() else { return };
            batch.replace_env(place, found, env);
        }
    }
}

/// A search among the seeds and input samples that follow those of the subject's first batch.
pub(crate) struct Search<'s> {
    subject: &'s Subject<'s>,
    /// The number of valid envs at which it ends.
    wanted: usize,
    /// The number of rejected envs in a row at which it ends.
    patience: usize,
    /// The epoch at which the envs must be valid.
    epoch: u64,
}

/// What a search came to.
pub(crate) struct Found {
    /// The valid envs, which may be fewer than were wanted.
    pub(crate) envs: Batch,
    /// The number of envs that were generated.
    pub(crate) tried: usize,
}

impl Default for Found {
    fn default() -> Self {
        Self { envs: Batch::new([]), tried: 0 }
    }
}

impl<'s> Search<'s> {
    pub(crate) fn new(subject: &'s Subject<'s>, wanted: usize) -> Self {
        Self { subject, wanted, patience: PATIENCE_PER_ENV * subject.envs(), epoch: 0 }
    }

    /// Ends the search after `patience` rejected envs in a row.
    pub(crate) fn with_patience(self, patience: usize) -> Self {
        Self { patience, ..self }
    }

    /// Searches with a generator, or with a stage on the input samples that it has.
    pub(crate) fn run(&self) -> Result<Found, Finding> {
        let subject = self.subject;
        let seeds =
            if subject.declaration().seeded { usize::MAX } else { subject.unit().samples() };
        if self.wanted == 0 || seeds <= 1 {
            return Ok(Found::default());
        }
        let mut program = subject.program(&subject.batches()[0])?;
        self.scan(seeds, |batch| {
            generate(&mut program, batch).map_err(|error| error_in_batch(subject, error, batch))
        })
    }

    /// Searches with what runs before the subject, and with the subject if it is a stage.
    fn through_upstream(&self) -> Result<Found, Finding> {
        let subject = self.subject;
        let Some(mut program) = upstream_and_subject(subject)? else { return Ok(Found::default()) };
        self.scan(usize::MAX, |batch| {
            let error = match generate(&mut program, batch) {
                Ok(validity) => return Ok(validity),
                Err(error) => error,
            };
            // If the upstream fails alone, the subject is not to blame.
            on_batches(subject, [batch.clone(), batch.clone()])?;
            Err(error_in_batch(subject, error, batch))
        })
    }

    /// Tries at most `limit` envs. They run in batches of the usual size, which the plugin is known
    /// to take.
    fn scan(
        &self,
        limit: usize,
        mut judge: impl FnMut(&Batch) -> Result<Vec<bool>, Finding>,
    ) -> Result<Found, Finding> {
        let envs = self.subject.envs();
        let [first, second] = self.subject.batches();
        let mut found = Found::default();
        let mut rejected_in_a_row = 0;
        while found.envs.envs() < self.wanted
            && rejected_in_a_row < self.patience
            && found.tried < limit
        {
            let start = envs + found.tried;
            let first_seed = first.seeds()[0].wrapping_add(start as u64);
            let batch = Batch::consecutive(first_seed, envs).with_samples(start..start + envs);
            let validity = judge(&batch.at_epoch(self.epoch))?;
            for (env, seed) in batch.seeds().iter().enumerate() {
                rejected_in_a_row = if validity[env] { 0 } else { rejected_in_a_row + 1 };
                let is_new = || !first.seeds().contains(seed) && !second.seeds().contains(seed);
                if validity[env] && found.envs.envs() < self.wanted && is_new() {
                    found.envs = found.envs.then(&batch.pick([env]));
                }
            }
            found.tried += envs;
        }
        Ok(found)
    }
}

/// Generates `batch` with a program of its size, and says which envs are valid.
fn generate(program: &mut Program, batch: &Batch) -> scrutineer_host::Result<Vec<bool>> {
    program.set_seeds(batch.seeds())?;
    program.set_samples(batch.samples())?;
    let stream = program.stream().clone();
    program.enqueue(&stream, Generation::REPEAT)?;
    stream.device().synchronize()?;
    program.validity()
}
