//! The `external` generator.

use std::f32::consts::TAU;
use std::path::PathBuf;

use scrutineer_sdk::prelude::*;

use crate::Circuit;
use crate::channels::{GENERATOR_VALID, RAW_COUNT, RAW_XY};
use crate::circuit::MIN_POINTS;

const POINTS: &str = "centerline.xy";
const COUNT: &str = "centerline.count";

/// Passes on the user's own closed loops, one for each env.
///
/// Its inputs are `centerline.xy`, a row of [`Vec2`] for each sample, and `centerline.count`, an
/// `i32`. It reads them from [`Circuit`] files; without any it holds a few loops of its own. An env
/// is valid if it has at least 3 points that fit its row and all are finite.
#[derive(Clone, Copy, Debug, Default)]
pub struct External;

#[kernel]
fn admit(points: &[Vec2], given: &i32, count: &mut i32, valid: &mut bool) {
    *count = (*given).clamp(0, points.len() as i32);
    *valid = *count == *given && *count >= MIN_POINTS as i32;
    for i in 0..*count as usize {
        *valid = *valid && points[i].is_finite();
    }
}

#[kernel]
fn copy_points(thread: Thread, points: &[Vec2], count: &i32, point: &mut Vec2) {
    *point = if thread.index < *count as usize { points[thread.index] } else { Vec2::NAN };
}

impl Generator for External {
    fn declare(&self) -> Declaration {
        Declaration::new("external")
            .summary("Your own closed loops, from CSV files")
            .unseeded()
            .reads_files("csv")
    }

    fn read_inputs(&self, files: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        let read = |file: &PathBuf| Circuit::read(file).map(|it| it.points).map_err(Error::refuse);
        let loops = if files.is_empty() {
            own_loops()
        } else {
            files.iter().map(read).collect::<Result<_>>()?
        };
        let stride = loops.iter().map(Vec::len).max().unwrap_or(0);
        let counts: Vec<_> = loops.iter().map(|points| points.len() as i32).collect();
        let mut points = Vec::new();
        for real in &loops {
            points.extend(real);
            points.resize(points.len() + stride - real.len(), Vec2::NAN);
        }
        rows.add(POINTS, &[loops.len(), stride], &points)?;
        rows.add(COUNT, &[loops.len()], &counts)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (points, given) = (b.input::<Vec2>(POINTS)?, b.input(COUNT)?);
        let stride = points.row_len();
        let valid = b.output(Channel::new(GENERATOR_VALID).validity())?;
        let count = b.output(Channel::new(RAW_COUNT))?;
        let xy = Channel::new(RAW_XY).shape([stride]).counted_by(count, MIN_POINTS..);
        let xy = b.output(xy.padded_with(Vec2::NAN))?;
        let (judge, copy) = (b.kernel::<admit>()?, b.kernel::<copy_points>()?);
        Ok(Instance::new(move |ctx| {
            ctx.launch(judge, Threads::per_env(1), (points, given, count, valid))?;
            ctx.launch(copy, Threads::per_env(stride), (points, count, xy))
        }))
    }
}

/// A circle, an oval, a rounded triangle and a clover, each with its own number of points.
fn own_loops() -> Vec<Vec<Vec2>> {
    let lobed = |(points, lobes, depth): (usize, f32, f32)| {
        let at = |i| {
            let angle = i as f32 * TAU / points as f32;
            vec2(math::cos(angle), math::sin(angle)) * (0.6 + depth * math::cos(lobes * angle))
        };
        (0..points).map(at).collect()
    };
    [(96, 0.0, 0.0), (128, 2.0, 0.12), (160, 3.0, 0.08), (200, 4.0, 0.06)].map(lobed).to_vec()
}
