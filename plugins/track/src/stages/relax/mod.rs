//! The stages that move the centerline's points until the road has room.

mod kernels;
mod solver;

use scrutineer_sdk::prelude::*;

use super::stage;
use super::thickness::is_thick;
use crate::channels::XY;
use crate::names::TRACK;
use crate::points::{EACH_ENV, Points};
use crate::polyline::real_count;
use kernels::copy_beads;
use solver::Solver;

/// The sweeps between two searches for neighbours.
const SWEEPS_PER_SEARCH: usize = 20;
/// This is even, so that a round leaves the beads in the buffer where it found them.
const SWEEPS_PER_ROUND: usize = 10;
/// The multiple of its widths that an env needs room for to stop. It is more than validity asks,
/// since smoothing comes after.
const ROOM_TO_STOP: f32 = 1.12;

pub(crate) struct NoRelax;

impl Stage for NoRelax {
    fn declare(&self) -> Declaration {
        stage(TRACK, "relax.none", "Leaves the points where they are")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let points = Points::centerline(b)?;
        let kernel = b.kernel::<copy_beads>()?;
        let relaxed = b.output(points.channel(XY))?;
        let args = (points.count, points.xy, relaxed);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, points.threads(), args)))
    }
}

pub(crate) struct Xpbd;

impl Stage for Xpbd {
    fn declare(&self) -> Declaration {
        stage(TRACK, "relax.xpbd", "Pushes distant parts apart and opens tight bends")
            .param(Param::int("sweeps", 50).range(0, 1000).doc("Sweeps over all points"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let always_active = b.table("active", &[true])?;
        let solver = Solver::new(b, always_active)?;
        let sweeps = b.param::<usize>("sweeps")?;
        Ok(Instance::new(move |ctx| {
            solver.start(ctx)?;
            for first in (0..sweeps).step_by(SWEEPS_PER_SEARCH) {
                let end = sweeps.min(first + SWEEPS_PER_SEARCH);
                solver.sweep(ctx, first..end)?;
            }
            solver.finish(ctx, sweeps)
        }))
    }
}

pub(crate) struct Converge;

#[kernel]
fn freeze(count: &i32, beads: &[Vec2], widths: &[f32], active: &mut bool) {
    if *active {
        let beads = &beads[..real_count(*count, beads.len())];
        *active = !is_thick(beads, widths, ROOM_TO_STOP);
    }
}

impl Stage for Converge {
    fn declare(&self) -> Declaration {
        stage(TRACK, "relax.converge", "As `relax.xpbd`, but each env stops once it has room")
            .bounded()
            .param(Param::int("rounds", 12).range(1, 100).doc("The most rounds of 10 sweeps"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let active = b.scratch("active", 1)?;
        let freeze_kernel = b.kernel::<freeze>()?;
        let solver = Solver::new(b, active)?;
        let freeze_args = (solver.points.count, solver.beads_after(0), solver.widths, active);
        let rounds = Loop { iterations: b.param("rounds")?, first_check: 1, check_every: 1 };
        Ok(Instance::new(move |ctx| {
            ctx.fill(active, true)?;
            solver.start(ctx)?;
            ctx.bounded_loop(rounds, active, |ctx, round| {
                let first = round * SWEEPS_PER_ROUND;
                solver.sweep(ctx, first..first + SWEEPS_PER_ROUND)?;
                ctx.launch(freeze_kernel, EACH_ENV, freeze_args)
            })?;
            // However many rounds ran, the beads are in the buffer where they started.
            solver.finish(ctx, 0)
        }))
    }
}
