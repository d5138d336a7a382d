//! The `external` generator.

use std::f32::consts::TAU;
use std::path::PathBuf;

use scrutineer_sdk::prelude::*;

use crate::channels::*;
use crate::circuit::{Circuit, MIN_POINTS};
use crate::names::TRACK;
use crate::points::{EACH_ENV, Padded, per_point};
use crate::polyline::{perimeter, real_count};

const POINTS_INPUT: &str = "centerline.xy";
const WIDTHS_INPUT: &str = "centerline.half_width";
const COUNT_INPUT: &str = "centerline.count";
const ORIGIN_INPUT: &str = "centerline.origin";
/// The axes of an origin, which are those of the result's points.
const AXES: usize = 3;
/// A coarse polygon gets at least this many points, so that its corners are not cut off.
const MIN_RESAMPLED_POINTS: f32 = 256.0;
/// The spacing at which the thickness rule works best, in half-widths.
const SPACING_PER_WIDTH: f32 = 0.6;

/// `external`: the user's own closed loops, one for each env.
///
/// Its inputs are `centerline.xy`, a row of [`Vec2`] for each sample, `centerline.count`, an `i32`,
/// and optionally `centerline.half_width`, a row of `f32`. It reads them from [`Circuit`] files;
/// without any it holds a few loops of its own. An env is valid if it has at least 3 points that
/// fit its row, all are finite, and any half-widths are finite and positive.
///
/// Loops in map coordinates are moved to the origin. If any is, the result has `external.origin`:
/// three `f64` for each env, which give the file's coordinates when they are added to a point.
#[derive(Clone, Copy, Debug, Default)]
pub struct External;

/// Decides whether a loop is valid, and suggests a spacing. Without widths, `widths` is a single 0.
#[kernel]
fn admit(
    points: &[Vec2],
    widths: &[f32],
    given: &i32,
    count: &mut i32,
    valid: &mut bool,
    spacing: &mut f32,
) {
    let n = real_count(*given, points.len());
    let has_widths = widths.len() == points.len();
    let mut total_width = 0.0;
    *count = n as i32;
    *valid = *count == *given && n >= MIN_POINTS;
    for i in 0..n {
        *valid &= points[i].is_finite();
        if has_widths {
            *valid &= widths[i].is_finite() && widths[i] > 0.0;
            total_width += widths[i];
        }
    }
    let length = perimeter(&points[..n]) as f32;
    // Points closer than the data's own would turn its corners into kinks.
    let preferred = math::max(length, SPACING_PER_WIDTH * total_width) / n as f32;
    *spacing = math::min(preferred, length / MIN_RESAMPLED_POINTS);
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

#[kernel]
fn copy_origin(thread: Thread, origin: &[f64], coordinate: &mut f64) {
    *coordinate = origin[thread.index];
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
        let circuits = if files.is_empty() { example_circuits() } else { read_circuits(files)? };
        let points: Vec<_> = circuits.iter().map(|circuit| circuit.points.as_slice()).collect();
        let counts: Vec<_> = points.iter().map(|row| row.len() as i32).collect();
        rows.add(COUNT_INPUT, &[circuits.len()], &counts)?;
        add_padded_rows(rows, POINTS_INPUT, &points)?;
        add_origins(rows, &circuits)?;

        let widths: Vec<_> =
            circuits.iter().filter_map(|circuit| circuit.half_widths.as_deref()).collect();
        if widths.is_empty() {
            return Ok(());
        }
        if let Some(index) = circuits.iter().position(|circuit| circuit.half_widths.is_none()) {
            return Err(Error::refuse(format!(
                "{}: it has no widths, but other files do: give them in all files or in none",
                files[index].display()
            )));
        }
        add_padded_rows(rows, WIDTHS_INPUT, &widths)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let points = b.input::<Vec2>(POINTS_INPUT)?;
        let given_count = b.input(COUNT_INPUT)?;
        let capacity = points.row_len();
        let has_widths = b.channel(WIDTHS_INPUT)?.is_some();
        let widths =
            if has_widths { b.input(WIDTHS_INPUT)? } else { b.table(WIDTHS_INPUT, &[0.0])? };
        if has_widths && widths.row_len() != capacity {
            let cause = format!("`{WIDTHS_INPUT}` must be as long as `{POINTS_INPUT}`");
            return Err(Error::refuse(cause));
        }

        let valid = b.output(Channel::new(GENERATOR_VALID).validity())?;
        let count = b.output(Channel::new(RAW_COUNT))?;
        let spacing = b.output(Channel::new(RAW_SPACING))?;
        let xy_channel = per_point(Channel::new(RAW_XY), count, capacity);
        let xy = b.output(xy_channel.counted_by(count, MIN_POINTS..))?;
        let index_channel = Channel::new("raw.external.index").carried(Carry::Previous).exported();
        let index = b.output(per_point(index_channel, count, capacity))?;
        let half_width = if has_widths {
            Some(b.output(per_point(Channel::new(RAW_HALF_WIDTH), count, capacity))?)
        } else {
            None
        };

        let origin = if b.channel(ORIGIN_INPUT)?.is_some() {
            let output = b.output(Channel::new("raw.external.origin").shape([AXES]).exported())?;
            Some((b.kernel::<copy_origin>()?, b.input(ORIGIN_INPUT)?, output))
        } else {
            None
        };

        let admit_kernel = b.kernel::<admit>()?;
        let points_kernel = b.kernel::<copy_points>()?;
        let widths_kernel = b.kernel::<copy_widths>()?;
        let each_point = Threads::per_env(capacity);
        Ok(Instance::new(move |ctx| {
            let args = (points, widths, given_count, count, valid, spacing);
            ctx.launch(admit_kernel, EACH_ENV, args)?;
            ctx.launch(points_kernel, each_point, (points, count, xy, index))?;
            if let Some(half_width) = half_width {
                ctx.launch(widths_kernel, each_point, (widths, count, half_width))?;
            }
            if let Some((kernel, input, output)) = origin {
                ctx.launch(kernel, Threads::per_env(AXES), (input, output))?;
            }
            Ok(())
        }))
    }
}

/// Adds where the loops are in their files, if any was moved.
fn add_origins(rows: &mut InputRows, circuits: &[Circuit]) -> Result<()> {
    let origins = circuits.iter().flat_map(|circuit| [circuit.origin[0], circuit.origin[1], 0.0]);
    let origins: Vec<_> = origins.collect();
    if origins.iter().all(|&coordinate| coordinate == 0.0) {
        return Ok(());
    }
    rows.add(ORIGIN_INPUT, &[circuits.len(), AXES], &origins)
}

fn read_circuits(files: &[PathBuf]) -> Result<Vec<Circuit>> {
    files.iter().map(|file| Circuit::read(file).map_err(Error::refuse)).collect()
}

/// Adds an input whose rows are each padded to the length of the longest.
fn add_padded_rows<T: Padded>(inputs: &mut InputRows, name: &str, rows: &[&[T]]) -> Result<()> {
    let row_len = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let mut padded = Vec::with_capacity(rows.len() * row_len);
    for row in rows {
        padded.extend_from_slice(row);
        padded.extend(std::iter::repeat_n(T::PADDING, row_len - row.len()));
    }
    inputs.add(name, &[rows.len(), row_len], &padded)
}

/// A circle, an oval, a rounded triangle and a clover, each with its own number of points.
fn example_circuits() -> Vec<Circuit> {
    vec![
        lobed_circuit(96, 0.0, 0.0),
        lobed_circuit(128, 2.0, 0.12),
        lobed_circuit(160, 3.0, 0.08),
        lobed_circuit(200, 4.0, 0.06),
    ]
}

/// A circle whose radius swings by `depth`, `lobes` times in a lap.
fn lobed_circuit(count: usize, lobes: f32, depth: f32) -> Circuit {
    let mut points = Vec::with_capacity(count);
    let mut half_widths = Vec::with_capacity(count);
    for i in 0..count {
        let angle = i as f32 * TAU / count as f32;
        let radius = 0.6 + depth * math::cos(lobes * angle);
        points.push(vec2(math::cos(angle), math::sin(angle)) * radius);
        half_widths.push(0.08 + 0.02 * math::sin(angle));
    }
    Circuit { points, half_widths: Some(half_widths), origin: [0.0; 2] }
}
