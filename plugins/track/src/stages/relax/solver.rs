//! The order in which a relax stage launches its kernels.

use std::ops::Range;

use scrutineer_sdk::kernel::{KernelFn, Signature};
use scrutineer_sdk::prelude::*;

use super::kernels::*;
use crate::Points;
use crate::channels::{HALF_WIDTH, XY};
use crate::points::EACH_ENV;

/// How far the first search for neighbours looks, and the later ones, by when the beads move less.
const REACH: [f32; 2] = [1.25, 1.12];
/// The sweeps before Chebyshev mixing starts.
const PLAIN_SWEEPS: usize = 8;
const MIXED_GAIN: f32 = 0.9;
/// The square of the spectral radius that the mixing assumes.
const CONTRACTION: f32 = 0.98 * 0.98;
/// Taubin's smoothing: a step in, then a slightly longer one out, so that the loop does not shrink.
const SMOOTHING: [f32; 2] = [0.5, -0.53];
const SMOOTHING_PASSES: usize = 5;
const SPACING_SWEEPS: usize = 10;

type Registered<K> = Kernel<<<K as KernelFn>::Signature as Signature>::Args>;

/// Jacobi sweeps between two buffers. Sweep `k` reads `beads[k % 2]`.
#[derive(Clone, Copy)]
pub(super) struct Solver {
    pub(super) points: Points,
    pub(super) widths: Buffer<f32>,
    pub(super) beads: [Buffer<Vec2>; 2],
    active: Buffer<bool>,
    rest: Buffer<f32>,
    band: Buffer<u32>,
    neighbours: Buffer<u16>,
    relaxed: Buffer<Vec2>,
    threads: Threads,
    copy: Registered<copy_beads>,
    gauge: Registered<gauge_loop>,
    search: Registered<find_neighbours>,
    push: Registered<push_beads>,
    smooth: Registered<smooth_beads>,
    space: Registered<space_beads>,
}

impl Solver {
    /// Only envs that are `active` are swept.
    pub(super) fn new(b: &Builder, active: Buffer<bool>) -> Result<Self> {
        let points = Points::centerline(b)?;
        let capacity = points.capacity();
        if capacity >= NO_NEIGHBOUR.into() {
            let cure = "lower `resample.capacity`, or use `relax.none`";
            return Err(Error::refuse(format!("{capacity} points are too many to relax: {cure}")));
        }
        Ok(Self {
            points,
            widths: b.read(HALF_WIDTH)?,
            beads: [b.scratch("even beads", capacity)?, b.scratch("odd beads", capacity)?],
            active,
            rest: b.scratch("rest length", 1)?,
            band: b.scratch("band", 1)?,
            neighbours: b.scratch("neighbours", capacity * NEIGHBOURS)?,
            relaxed: b.output(points.channel(XY))?,
            // One CPU thread takes a whole env, and so spends nothing on its padding.
            threads: if b.device().is_cuda() { points.threads() } else { EACH_ENV },
            copy: b.kernel::<copy_beads>()?,
            gauge: b.kernel::<gauge_loop>()?,
            search: b.kernel::<find_neighbours>()?,
            push: b.kernel::<push_beads>()?,
            smooth: b.kernel::<smooth_beads>()?,
            space: b.kernel::<space_beads>()?,
        })
    }

    pub(super) fn start(&self, ctx: &Context) -> Result<()> {
        let Points { count, xy } = self.points;
        ctx.launch(self.gauge, EACH_ENV, (count, xy, self.widths, self.rest, self.band))?;
        ctx.launch(self.copy, self.points.threads(), (count, xy, self.beads[0]))
    }

    /// Searches for neighbours, and runs these sweeps with them.
    pub(super) fn sweep(&self, ctx: &Context, sweeps: Range<usize>) -> Result<()> {
        let Self { active, points: Points { count, .. }, widths, neighbours, .. } = *self;
        let (first, _) = self.buffers(sweeps.start);
        ctx.launch(
            self.search,
            self.threads,
            (
                REACH[usize::from(sweeps.start > 0)],
                active,
                count,
                self.band,
                widths,
                first,
                neighbours,
            ),
        )?;
        sweeps.into_iter().try_for_each(|sweep| {
            let (from, to) = self.buffers(sweep);
            ctx.launch(
                self.push,
                self.threads,
                (mixing(sweep), active, count, self.rest, widths, neighbours, from, to),
            )
        })
    }

    /// Smooths and spaces what `sweeps` sweeps have left, and writes the output.
    pub(super) fn finish(&self, ctx: &Context, sweeps: usize) -> Result<()> {
        let (count, (mut from, mut to)) = (self.points.count, self.buffers(sweeps));
        for &factor in [SMOOTHING; SMOOTHING_PASSES].as_flattened() {
            ctx.launch(self.smooth, self.threads, (factor, count, from, to))?;
            (from, to) = (to, from);
        }
        for _ in 0..SPACING_SWEEPS {
            ctx.launch(self.space, self.threads, (count, self.rest, from, to))?;
            (from, to) = (to, from);
        }
        ctx.launch(self.copy, self.points.threads(), (count, from, self.relaxed))
    }

    fn buffers(&self, sweep: usize) -> (Buffer<Vec2>, Buffer<Vec2>) {
        (self.beads[sweep % 2], self.beads[1 - sweep % 2])
    }
}

/// The gain of a sweep's moves, and its Chebyshev weight.
fn mixing(sweep: usize) -> [f32; 2] {
    match sweep.checked_sub(PLAIN_SWEEPS) {
        None => [1.0, 1.0],
        Some(0) => [MIXED_GAIN, 1.0],
        Some(mixed) => {
            [MIXED_GAIN, (0..mixed).fold(2.0, |weight, _| 4.0 / (4.0 - CONTRACTION * weight))]
        }
    }
}
