//! The stages that move the centerline's points until the road has room.

mod kernels;
mod solver;

use scrutineer_sdk::prelude::*;

use super::stage;
use super::thickness::is_thick;
use crate::channels::XY;
use crate::points::EACH_ENV;
use crate::polyline::real;
use crate::{Points, TRACK};
use kernels::copy_beads;
use solver::Solver;

/// The sweeps between two searches for neighbours.
const SWEEPS_PER_SEARCH: usize = 20;
/// Even, so that a round leaves the beads in the buffer where it found them.
const SWEEPS_PER_ROUND: usize = 10;
/// More than validity asks, since smoothing comes after.
const ROOM_TO_STOP: f32 = 1.12;

pub(crate) struct NoRelax;

impl Stage for NoRelax {
    fn declare(&self) -> Declaration {
        stage(TRACK, "relax.none", "Leaves the points where they are")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (points, copy) = (Points::centerline(b)?, b.kernel::<copy_beads>()?);
        let args = (points.count, points.xy, b.output(points.channel(XY))?);
        Ok(Instance::new(move |ctx| ctx.launch(copy, points.threads(), args)))
    }
}

pub(crate) struct Xpbd;

impl Stage for Xpbd {
    fn declare(&self) -> Declaration {
        stage(TRACK, "relax.xpbd", "Pushes distant parts apart and opens tight bends")
            .param(Param::int("sweeps", 50).range(0, 1000).doc("Sweeps over all points"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (solver, sweeps) = (Solver::new(b, b.table("active", &[true])?)?, b.param("sweeps")?);
        Ok(Instance::new(move |ctx| {
            solver.start(ctx)?;
            for first in (0..sweeps).step_by(SWEEPS_PER_SEARCH) {
                solver.sweep(ctx, first..usize::min(first + SWEEPS_PER_SEARCH, sweeps))?;
            }
            solver.finish(ctx, sweeps)
        }))
    }
}

pub(crate) struct Converge;

#[kernel]
fn freeze(count: &i32, beads: &[Vec2], widths: &[f32], active: &mut bool) {
    *active = *active && !is_thick(&beads[..real(*count, beads.len())], widths, ROOM_TO_STOP);
}

impl Stage for Converge {
    fn declare(&self) -> Declaration {
        stage(TRACK, "relax.converge", "As `relax.xpbd`, but each env stops once it has room")
            .bounded()
            .param(Param::int("rounds", 12).range(1, 100).doc("The most rounds of 10 sweeps"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (active, judge) = (b.scratch("active", 1)?, b.kernel::<freeze>()?);
        let solver = Solver::new(b, active)?;
        let rounds = Loop { iterations: b.param("rounds")?, first_check: 1, check_every: 1 };
        Ok(Instance::new(move |ctx| {
            ctx.fill(active, true)?;
            solver.start(ctx)?;
            ctx.bounded_loop(rounds, active, |ctx, round| {
                solver.sweep(ctx, round * SWEEPS_PER_ROUND..(round + 1) * SWEEPS_PER_ROUND)?;
                ctx.launch(
                    judge,
                    EACH_ENV,
                    (solver.points.count, solver.beads[0], solver.widths, active),
                )
            })?;
            solver.finish(ctx, 0)
        }))
    }
}
