//! Runs a list of launches on a few envs at a time.
//!
//! Their data then stays in the cache from one launch to the next, an iteration's branches are
//! those that the predictor has just seen, and the threads meet once and not after every launch.

use std::iter;
use std::ops::Range;

use rayon::ThreadPool;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::memory::{INLINE_ALLOCATIONS, Locked, Views};
use crate::Result;
use crate::device::{Buffer, CpuRun, Launch, Op, Work};
use crate::scope::Progress;

const MIN_TILE_ENVS: usize = 2;
/// With this many, there are tiles left to share out when some are slower.
const MIN_TILES_PER_CORE: usize = 2;

/// A list up to this long is a step of a simulation, which is too brief to pay for small tiles.
const MAX_BRIEF_LAUNCHES: usize = 16;
const TILES_PER_CORE_IF_BRIEF: usize = 16;

/// An item for each launch. A brief list needs no heap.
type PerLaunch<T> = SmallVec<[T; MAX_BRIEF_LAUNCHES]>;

struct Step<'a> {
    work: &'a Work,
    launch: &'a Launch,
}

/// Launches whose signatures prove that no env's threads touch what another env's write.
pub(super) struct Tiled<'a> {
    steps: PerLaunch<Step<'a>>,
    envs: usize,
}

/// The one view through which the launches so far use each allocation.
#[derive(Default)]
struct SeenViews<'a>(SmallVec<[&'a Buffer; INLINE_ALLOCATIONS]>);

impl<'a> SeenViews<'a> {
    /// Notes `buffer`, and says whether it is still the only view of its allocation. Two views
    /// could make one env's row another's.
    fn is_only_view(&mut self, buffer: &'a Buffer) -> bool {
        if let Some(&seen) =
            self.0.iter().find(|seen| seen.allocation_id() == buffer.allocation_id())
        {
            return seen == buffer;
        }
        self.0.push(buffer);
        true
    }
}

impl<'a> Tiled<'a> {
    /// The longest list of such launches that `works` starts with, if it is worth running as one.
    pub(super) fn leading(
        works: impl Iterator<Item = &'a Work>,
        pool: &ThreadPool,
    ) -> Option<Self> {
        let min_envs = MIN_TILE_ENVS * MIN_TILES_PER_CORE * pool.current_num_threads();
        let mut tiled = Self { steps: PerLaunch::new(), envs: 0 };
        let mut seen = SeenViews::default();
        for work in works {
            let Op::Launch(launch) = work.op() else { break };
            let shape = launch.shape();
            let can_join = (tiled.steps.is_empty() || shape.envs == tiled.envs)
                && shape.envs >= min_envs
                && shape.threads() == shape.envs * shape.threads_per_env
                && launch.kernel().keeps_to_its_env()
                && work.op().buffers().all(|(buffer, _)| seen.is_only_view(buffer));
            if !can_join {
                break;
            }
            tiled.envs = shape.envs;
            tiled.steps.push(Step { work, launch });
        }
        (tiled.len() > 1).then_some(tiled)
    }

    /// The number of launches.
    pub(super) fn len(&self) -> usize {
        self.steps.len()
    }

    pub(super) fn run(&self, pool: &ThreadPool) -> Result<()> {
        for step in &self.steps {
            step.work.require_live()?;
        }
        let mut locked = Locked::default();
        locked.lock(self.steps.iter().flat_map(|step| step.work.op().buffers()))?;
        let views: PerLaunch<_> = self.steps.iter().map(|step| locked.views(step.launch)).collect();
        let tile_envs = self.tile_envs(pool);
        let progress = Progress::current();
        let run_tile = |first: usize| {
            let envs = first..self.envs.min(first + tile_envs);
            // SAFETY: the views stay locked, and each env is in one tile.
            Progress::counting(progress.as_ref(), || unsafe { self.run_envs(&views, envs) })
        };
        let firsts = (0..self.envs).into_par_iter().step_by(tile_envs);
        pool.install(|| firsts.map(run_tile).reduce(|| Ok(()), Result::and))
    }

    fn tile_envs(&self, pool: &ThreadPool) -> usize {
        if self.len() > MAX_BRIEF_LAUNCHES {
            return MIN_TILE_ENVS;
        }
        let tiles = TILES_PER_CORE_IF_BRIEF * pool.current_num_threads();
        (self.envs / tiles).max(MIN_TILE_ENVS)
    }

    /// Takes `envs` through every launch.
    ///
    /// # Safety
    /// `views` must be those of the launches, valid for the call. No env may be given to two calls.
    unsafe fn run_envs(&self, views: &[Views], envs: Range<usize>) -> Result<()> {
        for (Step { work, launch }, views) in self.steps.iter().zip(views) {
            let shape = launch.shape();
            let threads = envs.start * shape.threads_per_env..envs.end * shape.threads_per_env;
            let run = CpuRun { work, shape, views: &views.0, tracker: None };
            // SAFETY: passed on from the caller. `leading` found that the threads of two envs share
            // only what no launch writes.
            unsafe { launch.kernel().run(run, &mut iter::once(threads)) }?;
        }
        Ok(())
    }
}
