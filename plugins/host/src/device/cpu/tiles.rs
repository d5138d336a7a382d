//! Runs a list of launches on a few envs at a time.
//!
//! Their data then stays in the cache from one launch to the next, an iteration's branches are
//! those that the predictor has just seen, and the threads meet once and not after every launch.

use rayon::ThreadPool;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::memory::{Locked, MANY_BUFFERS};
use crate::Result;
use crate::device::{Access, Buffer, Launch, Op, Work};

const TILE_ENVS: usize = 2;
/// So that there are tiles left to share out when some are slower.
const LEAST_TILES_PER_CORE: usize = 2;

/// So few launches are a step of a simulation, which is too brief to pay for small tiles.
const FEW_LAUNCHES: usize = 16;
const TILES_PER_CORE_FOR_FEW: usize = 16;

/// A list that needs no heap for such a step.
type Short<T> = SmallVec<[T; FEW_LAUNCHES]>;

/// Launches whose signatures prove that no env's threads touch what another env's write.
pub(super) struct Tiled<'a>(Short<(&'a Work, &'a Launch)>);

impl<'a> Tiled<'a> {
    /// The longest such list that `works` starts with, if it is worth running as one.
    pub(super) fn leading(
        works: impl Iterator<Item = &'a Work>,
        pool: &ThreadPool,
    ) -> Option<Self> {
        let (mut envs, mut spans) = (None, SmallVec::<[&Buffer; MANY_BUFFERS]>::new());
        let confined = |work: &'a Work| {
            let Op::Launch(launch) = work.op() else { return None };
            let shape = launch.shape();
            // Two views of one allocation could make one env's row another's.
            let mut is_only_view = |buffer: &'a Buffer| {
                let known =
                    spans.iter().copied().find(|it| it.allocation_id() == buffer.allocation_id());
                spans.extend(known.is_none().then_some(buffer));
                known.is_none_or(|known| known == buffer)
            };
            let is_confined = *envs.get_or_insert(shape.envs) == shape.envs
                && shape.envs >= TILE_ENVS * LEAST_TILES_PER_CORE * pool.current_num_threads()
                && shape.threads() == shape.envs * shape.threads_per_env
                && launch.kernel().slots().iter().all(|slot| slot.access != Access::Whole)
                && work.op().buffers().all(|(buffer, _)| is_only_view(buffer));
            is_confined.then_some((work, &**launch))
        };
        Some(Self(works.map_while(confined).collect())).filter(|tiled| tiled.len() > 1)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn run(&self, pool: &ThreadPool) -> Result<()> {
        self.0.iter().try_for_each(|(work, _)| work.require_live())?;
        let locked = Locked::new(self.0.iter().flat_map(|(work, _)| work.op().buffers()))?;
        let views: Short<_> = self.0.iter().map(|(_, launch)| locked.views(launch)).collect();
        let envs = self.0[0].1.shape().envs;
        let large = envs / (TILES_PER_CORE_FOR_FEW * pool.current_num_threads());
        let tile = if self.len() <= FEW_LAUNCHES { large.max(TILE_ENVS) } else { TILE_ENVS };
        let run_tile = |first: usize| {
            self.0.iter().zip(&views).try_for_each(|((work, launch), views)| {
                let (shape, end) = (launch.shape(), envs.min(first + tile));
                let threads = first * shape.threads_per_env..end * shape.threads_per_env;
                // SAFETY: the views are those of a checked launch and stay locked. Each env is in
                // one tile, and `leading` found that its threads share only what no launch writes.
                unsafe {
                    launch.kernel().run(work, shape, &views.0, None, &mut std::iter::once(threads))
                }
            })
        };
        pool.install(|| {
            (0..envs).into_par_iter().step_by(tile).map(run_tile).reduce(|| Ok(()), Result::and)
        })
    }
}
