//! The order in which a relax stage launches its kernels.

use std::mem::swap;
use std::ops::Range;

use scrutineer_sdk::kernel::{KernelFn, Signature};
use scrutineer_sdk::prelude::*;

use super::kernels::*;
use crate::channels::{HALF_WIDTH, XY};
use crate::points::{EACH_ENV, Points};

/// How far the first search for neighbours looks.
const FIRST_REACH: f32 = 1.25;
/// How far the later searches look. By then the beads move less.
const LATER_REACH: f32 = 1.12;
/// The sweeps before Chebyshev mixing starts.
const PLAIN_SWEEPS: usize = 8;
const MIXED_GAIN: f32 = 0.9;
/// The square of the spectral radius that the mixing assumes.
const CONTRACTION: f32 = 0.98 * 0.98;
/// The first step of a pass of Taubin's smoothing, which moves the beads inwards.
const SMOOTH_IN: f32 = 0.5;
/// The second step of a smoothing pass. It is slightly longer, so that the loop does not shrink.
const SMOOTH_OUT: f32 = -0.53;
const SMOOTHING_PASSES: usize = 5;
const SPACING_SWEEPS: usize = 10;

/// What registering the kernel function `K` returns.
type Registered<K> = Kernel<<<K as KernelFn>::Signature as Signature>::Args>;

/// Runs Jacobi sweeps, each of which reads one of two buffers of beads and writes the other.
#[derive(Clone, Copy)]
pub(super) struct Solver {
    pub(super) points: Points,
    pub(super) widths: Buffer<f32>,
    even_beads: Buffer<Vec2>,
    odd_beads: Buffer<Vec2>,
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
            even_beads: b.scratch("even beads", capacity)?,
            odd_beads: b.scratch("odd beads", capacity)?,
            active,
            rest: b.scratch("rest length", 1)?,
            band: b.scratch("band", 1)?,
            neighbours: b.scratch("neighbours", capacity * MAX_NEIGHBOURS)?,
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

    /// Measures the centerline, and copies it to the beads.
    pub(super) fn start(&self, ctx: &Context) -> Result<()> {
        let Points { count, xy } = self.points;
        ctx.launch(self.gauge, EACH_ENV, (count, xy, self.widths, self.rest, self.band))?;
        ctx.launch(self.copy, self.points.threads(), (count, xy, self.beads_after(0)))
    }

    /// Searches for neighbours, and runs these sweeps with them.
    pub(super) fn sweep(&self, ctx: &Context, sweeps: Range<usize>) -> Result<()> {
        let Self { active, rest, band, widths, neighbours, .. } = *self;
        let count = self.points.count;
        let reach = if sweeps.start == 0 { FIRST_REACH } else { LATER_REACH };
        let beads = self.beads_after(sweeps.start);
        let search_args = (reach, active, count, band, widths, beads, neighbours);
        ctx.launch(self.search, self.threads, search_args)?;
        for sweep in sweeps {
            let Mixing { gain, weight } = mixing(sweep);
            let from = self.beads_after(sweep);
            let to = self.beads_after(sweep + 1);
            let push_args = (gain, weight, active, count, rest, widths, neighbours, from, to);
            ctx.launch(self.push, self.threads, push_args)?;
        }
        Ok(())
    }

    /// Smooths and spaces what `sweeps` sweeps have left, and writes the output.
    pub(super) fn finish(&self, ctx: &Context, sweeps: usize) -> Result<()> {
        let count = self.points.count;
        let mut from = self.beads_after(sweeps);
        let mut to = self.beads_after(sweeps + 1);
        for _ in 0..SMOOTHING_PASSES {
            for factor in [SMOOTH_IN, SMOOTH_OUT] {
                ctx.launch(self.smooth, self.threads, (factor, count, from, to))?;
                swap(&mut from, &mut to);
            }
        }
        for _ in 0..SPACING_SWEEPS {
            ctx.launch(self.space, self.threads, (count, self.rest, from, to))?;
            swap(&mut from, &mut to);
        }
        ctx.launch(self.copy, self.points.threads(), (count, from, self.relaxed))
    }

    /// The buffer that holds the beads after this many sweeps.
    pub(super) fn beads_after(&self, sweeps: usize) -> Buffer<Vec2> {
        if sweeps.is_multiple_of(2) { self.even_beads } else { self.odd_beads }
    }
}

/// How the sweep with this index applies its moves.
fn mixing(sweep: usize) -> Mixing {
    if sweep < PLAIN_SWEEPS {
        return Mixing { gain: 1.0, weight: 1.0 };
    }
    if sweep == PLAIN_SWEEPS {
        return Mixing { gain: MIXED_GAIN, weight: 1.0 };
    }
    let mut weight = 2.0;
    for _ in PLAIN_SWEEPS..sweep {
        weight = 4.0 / (4.0 - CONTRACTION * weight);
    }
    Mixing { gain: MIXED_GAIN, weight }
}
