//! Finds the descriptors, memory mappings and threads that each life of an instance leaves behind.

use std::thread;
use std::time::Duration;

use super::long_runs::long_variant;
use super::sightings::{is_by_subject, sighted};
use crate::registry::{Finding, counted};
use crate::subject::Subject;
use crate::system::calls::{Family, Sighting};
use crate::system::handles::{Holdings, Resource};

/// So many instances must each leave something behind. The first may make what all then share.
const LIVES: usize = 8;
/// A thread that was told to stop has so many pauses in which to end.
const MAX_PAUSES: usize = 250;
const PAUSE: Duration = Duration::from_millis(4);

/// Fails if each instance of the subject leaves a descriptor, a mapping or a thread behind. A
/// component is followed through its long run too. The subject must be on the CPU.
pub(crate) fn require_handles_back(subject: &Subject<'_>) -> Result<(), Finding> {
    // This readies the hooks. Without them, the counts of a worker still show most.
    let _ = Family::Mapping.require_live();
    Leftovers::require_none(subject)?;
    // If there is no long run, that is for the caller to report.
    let Ok(Some(long)) = long_variant(subject) else { return Ok(()) };
    let steps = long.schedule.steps;
    Leftovers::require_none(&long)
        .map_err(|finding| finding.when(format_args!("over {steps} steps")))
}

/// What some lives in a row have made.
struct Leftovers<'s> {
    subject: &'s Subject<'s>,
    lives: Vec<Holdings>,
    /// In a worker, how many of a resource the process had before each life.
    counts: Vec<(Resource, usize)>,
}

impl<'s> Leftovers<'s> {
    fn require_none(subject: &'s Subject<'s>) -> Result<(), Finding> {
        let mut leftovers = Self { subject, lives: Vec::new(), counts: Vec::new() };
        for _ in 0..LIVES {
            leftovers.follow_a_life()?;
            if !Resource::ALL.into_iter().any(|resource| leftovers.is_left_by_each(resource)) {
                return Ok(());
            }
        }
        // A thread that is ending may still give back what it has.
        let mut pauses = 0;
        while pauses < MAX_PAUSES && leftovers.is_left_by_each(Resource::RunningThread) {
            thread::sleep(PAUSE);
            pauses += 1;
        }
        match Resource::ALL.into_iter().find_map(|resource| leftovers.leak_of(resource)) {
            Some(leak) => Err(leak),
            None => Ok(()),
        }
    }

    /// Builds, runs and drops an instance.
    fn follow_a_life(&mut self) -> Result<(), Finding> {
        let subject = self.subject;
        if subject.process.isolation.is_some() && self.is_alone() {
            let count = |resource: Resource| Some((resource, resource.count_in_process()?));
            self.counts.extend(Resource::ALL.into_iter().filter_map(count));
        }
        let (holdings, lived) = Holdings::of(|| subject.generate(&subject.batches()[0]).map(drop));
        self.lives.push(holdings);
        lived
    }

    fn is_left_by_each(&self, resource: Resource) -> bool {
        self.left_by_each(resource).is_some() || self.growth_by_each(resource).is_some()
    }

    fn leak_of(&self, resource: Resource) -> Option<Finding> {
        let (noun, detail) = match resource {
            Resource::Descriptor => ("open file descriptor", "descriptors"),
            Resource::Mapping => ("memory mapping", "mappings"),
            Resource::RunningThread => ("running thread", "threads"),
            Resource::UnjoinedThread => ("unjoined thread", "threads"),
        };
        let leaves = |count| format!("each instance leaves {} behind", counted(count, noun));
        if let Some(origins) = self.left_by_each(resource) {
            let lead = format!("{}, from", leaves(origins.len()));
            return Some(sighted(&lead, &origins).with_count(detail, origins.len()));
        }
        let count = self.growth_by_each(resource)?;
        Some(Finding::Fail(leaves(count)).with_count(detail, count))
    }

    /// The calls that made what the first life left, if each life left some.
    fn left_by_each(&self, resource: Resource) -> Option<Vec<Sighting>> {
        let mut left = self.lives.iter().map(|life| self.left_by(life, resource));
        let first = left.next().filter(|origins| !origins.is_empty())?;
        left.all(|origins| !origins.is_empty()).then_some(first)
    }

    fn left_by(&self, life: &Holdings, resource: Resource) -> Vec<Sighting> {
        let mut origins = life.held(resource);
        origins.retain(|origin| self.is_alone() || is_by_subject(self.subject, origin));
        origins
    }

    /// The least by which the count of the whole process grew in a life, if it grew in each. This
    /// sees what other threads make, and functions that have no hook.
    fn growth_by_each(&self, resource: Resource) -> Option<usize> {
        let earlier = self.counts.iter().filter(|(counted, _)| *counted == resource);
        let mut counts: Vec<_> = earlier.map(|&(_, count)| count).collect();
        if counts.is_empty() {
            return None;
        }
        counts.push(resource.count_in_process()?);
        let growths = counts.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        growths.min().filter(|&least| least > 0)
    }

    fn is_alone(&self) -> bool {
        self.subject.upstream.fixture.components.is_empty()
    }
}
