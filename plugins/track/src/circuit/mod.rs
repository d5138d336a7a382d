//! Closed loops in CSV files.

mod cell;
mod columns;
mod error;
mod header;
mod number;
mod row;
mod table;
mod widths;

pub use error::CircuitError;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use scrutineer_sdk::{Vec2, vec2};

use error::Fault;
use table::{MAX_POINTS, Table, too_many_points};

pub(crate) const MIN_POINTS: usize = 3;
/// How far rounding to `f32` may move a point, as a share of the mean distance between points.
const MAX_ROUNDING: f64 = 0.02;
const MAX_BYTES: u64 = 16 << 20;

/// A closed loop, as read from a CSV file with a row for each point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Circuit {
    /// At least 3 finite points. The first is not repeated at the end.
    pub points: Vec<Vec2>,
    /// Half the road's width at each point, if the file gives widths. All are positive.
    pub half_widths: Option<Vec<f32>>,
}

impl Circuit {
    /// Reads the file at `path`, of at most 16 MiB and 100,000 points.
    pub fn read(path: &Path) -> Result<Self, CircuitError> {
        let text = read_text(path).map_err(|fault| fault.in_file(path))?;
        Self::parse(&text).map_err(|fault| fault.in_file(path))
    }

    fn parse(text: &str) -> Result<Self, Fault> {
        let table = Table::parse(text)?;
        let position = columns::find_position(&table)?;
        let mut points = number::read_columns(&table, [position.x, position.y], &[])?;
        while points.len() > 1 && points.first() == points.last() {
            points.pop();
        }
        let count = points.len();
        if count < MIN_POINTS {
            let cause = format!("a loop needs {MIN_POINTS} points, and this has {count}");
            return Err(Fault::whole_file(cause));
        }
        if count > MAX_POINTS {
            return Err(too_many_points());
        }
        require_precision(&points)?;

        let mut half_widths = widths::read(&table, position)?;
        if let Some(half_widths) = &mut half_widths {
            half_widths.truncate(count);
        }
        let points = points.iter().map(|&[x, y]| vec2(x as f32, y as f32)).collect();
        Ok(Self { points, half_widths })
    }
}

/// Refuses map coordinates that are so large that an `f32` cannot tell neighbouring points apart.
fn require_precision(points: &[[f64; 2]]) -> Result<(), Fault> {
    let mut length = 0.0;
    for (&[x, y], &[next_x, next_y]) in points.iter().zip(&points[1..]) {
        length += (next_x - x).hypot(next_y - y);
    }
    let mut error = 0.0_f64;
    for &value in points.as_flattened() {
        let rounded = f64::from(value as f32);
        error = error.max((value - rounded).abs());
    }
    if error > MAX_ROUNDING * length / points.len() as f64 {
        return Err(Fault::whole_file(format!(
            "the loop lies so far from the origin that `f32` would move a point by {error:.1e}: \
             subtract an offset, and project any degrees to a plane"
        )));
    }
    Ok(())
}

fn read_text(path: &Path) -> Result<String, Fault> {
    let file = File::open(path).map_err(Fault::whole_file)?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(Fault::whole_file)?;
    if bytes.len() as u64 > MAX_BYTES {
        let cause = format!("the file is past the limit of {} MiB", MAX_BYTES >> 20);
        return Err(Fault::whole_file(cause));
    }
    // A byte order mark makes this decode UTF-16 too.
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}
