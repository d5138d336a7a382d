//! The `external` generator.

use std::f32::consts::TAU;
use std::path::PathBuf;

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::circuit::MIN_POINTS;
use crate::points::{EACH_ENV, per_point};
use crate::polyline::{perimeter, real};
use crate::{Circuit, Padded, TRACK};

const POINTS: &str = "centerline.xy";
const WIDTHS: &str = "centerline.half_width";
const GIVEN: &str = "centerline.count";
/// A coarse polygon gets at least this many points, so that its corners are not cut off.
const FEWEST_BEADS: f32 = 256.0;
/// The spacing at which the thickness rule works best, in half-widths.
const SPACING_PER_WIDTH: f32 = 0.6;

/// `external`: the user's own closed loops, one for each env.
///
/// Its inputs are `centerline.xy`, a row of [`Vec2`] for each sample, `centerline.count`, an `i32`,
/// and optionally `centerline.half_width`, a row of `f32`. It reads them from [`Circuit`] files;
/// without any it holds a few loops of its own. An env is valid if it has at least 3 points that fit
/// its row, all are finite, and any half-widths are finite and positive.
#[derive(Clone, Copy, Debug, Default)]
pub struct External;

/// `widths` is one 0 if there are none.
#[kernel]
fn admit(
    points: &[Vec2],
    widths: &[f32],
    given: &i32,
    count: &mut i32,
    valid: &mut bool,
    spacing: &mut f32,
) {
    let (n, mut total_width) = (real(*given, points.len()), 0.0);
    *count = n as i32;
    *valid = *count == *given && n >= MIN_POINTS;
    for i in 0..n {
        *valid &= points[i].is_finite();
        if widths.len() == points.len() {
            *valid &= widths[i].is_finite() && widths[i] > 0.0;
            total_width += widths[i];
        }
    }
    // Points closer than the data's own would turn its corners into kinks.
    let length = perimeter(&points[..n]) as f32;
    *spacing = math::min(
        math::max(length, SPACING_PER_WIDTH * total_width) / n as f32,
        length / FEWEST_BEADS,
    );
}

#[kernel]
fn copy_points(thread: Thread, points: &[Vec2], count: &i32, point: &mut Vec2, index: &mut i32) {
    let is_real = thread.index < *count as usize;
    *point = if is_real { points[thread.index] } else { Vec2::NAN };
    *index = if is_real { thread.index as i32 } else { -1 };
}

#[kernel]
fn copy_widths(thread: Thread, widths: &[f32], count: &i32, width: &mut f32) {
    *width = if thread.index < *count as usize { widths[thread.index] } else { f32::NAN };
}

impl Generator for External {
    fn declare(&self) -> Declaration {
        Declaration::new("external")
            .summary("Your own closed loops, from CSV files")
            .slot(TRACK, "generator")
            .prefers_neutral("relax")
            .unseeded()
            .reads_files("csv")
    }

    fn read_inputs(&self, files: &[PathBuf], rows: &mut InputRows) -> Result<()> {
        let read = |file: &PathBuf| Circuit::read(file).map_err(Error::refuse);
        let loops = if files.is_empty() {
            own_loops()
        } else {
            files.iter().map(read).collect::<Result<_>>()?
        };
        let counts: Vec<_> = loops.iter().map(|it| it.points.len() as i32).collect();
        rows.add(GIVEN, &[loops.len()], &counts)?;
        add_rows(rows, POINTS, &Vec::from_iter(loops.iter().map(|it| &it.points)))?;
        let widths: Vec<_> = loops.iter().filter_map(|it| it.half_widths.as_ref()).collect();
        match loops.iter().position(|it| it.half_widths.is_none()) {
            None => add_rows(rows, WIDTHS, &widths),
            Some(_) if widths.is_empty() => Ok(()),
            Some(bare) => Err(Error::refuse(format!(
                "{}: it has no widths, but other files do: give them in all files or in none",
                files[bare].display()
            ))),
        }
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (points, given) = (b.input::<Vec2>(POINTS)?, b.input(GIVEN)?);
        let (stride, has_widths) = (points.row_len(), b.channel(WIDTHS)?.is_some());
        let widths = if has_widths { b.input(WIDTHS)? } else { b.table(WIDTHS, &[0.0])? };
        if has_widths && widths.row_len() != stride {
            return Err(Error::refuse(format!("`{WIDTHS}` must be as long as `{POINTS}`")));
        }
        let valid = b.output(Channel::new(GENERATOR_VALID).validity())?;
        let (count, spacing) =
            (b.output(Channel::new(RAW_COUNT))?, b.output(Channel::new(RAW_SPACING))?);
        let xy = b.output(
            per_point(Channel::new(RAW_XY), count, stride).counted_by(count, MIN_POINTS..),
        )?;
        let index = Channel::new("raw.external.index").carried(Carry::Previous).exported();
        let index = b.output(per_point(index, count, stride))?;
        let half_width =
            has_widths.then(|| b.output(per_point(Channel::new(RAW_HALF_WIDTH), count, stride)));
        let half_width = half_width.transpose()?;
        let (judge, copy, widen) =
            (b.kernel::<admit>()?, b.kernel::<copy_points>()?, b.kernel::<copy_widths>()?);
        Ok(Instance::new(move |ctx| {
            ctx.launch(judge, EACH_ENV, (points, widths, given, count, valid, spacing))?;
            ctx.launch(copy, Threads::per_env(stride), (points, count, xy, index))?;
            half_width.map_or(Ok(()), |out| {
                ctx.launch(widen, Threads::per_env(stride), (widths, count, out))
            })
        }))
    }
}

/// Pads each row to the longest.
fn add_rows<T: Padded>(inputs: &mut InputRows, name: &str, rows: &[&Vec<T>]) -> Result<()> {
    let stride = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let padded = rows
        .iter()
        .flat_map(|row| row.iter().copied().chain(std::iter::repeat(T::PADDING)).take(stride));
    inputs.add(name, &[rows.len(), stride], &Vec::from_iter(padded))
}

/// A circle, an oval, a rounded triangle and a clover, each with its own number of points.
fn own_loops() -> Vec<Circuit> {
    let lobed = |(points, lobes, depth): (usize, f32, f32)| {
        let angles = (0..points).map(|i| i as f32 * TAU / points as f32);
        let at = |angle| {
            vec2(math::cos(angle), math::sin(angle)) * (0.6 + depth * math::cos(lobes * angle))
        };
        let half_widths =
            Some(angles.clone().map(|angle| 0.08 + 0.02 * math::sin(angle)).collect());
        Circuit { points: angles.map(at).collect(), half_widths }
    };
    [(96, 0.0, 0.0), (128, 2.0, 0.12), (160, 3.0, 0.08), (200, 4.0, 0.06)].map(lobed).to_vec()
}
