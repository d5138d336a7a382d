//! Closed loops in CSV files.

mod columns;
mod number;
mod table;
mod widths;

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use scrutineer_sdk::{Vec2, vec2};

use columns::Columns;
use table::Table;

pub(crate) const MIN_POINTS: usize = 3;
const MAX_POINTS: usize = 100_000;
/// As a share of the mean distance between points.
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

/// Why a file gives no circuit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct CircuitError {
    /// The file.
    pub path: PathBuf,
    /// The line, from 1, unless the whole file is at fault.
    pub line: Option<usize>,
    /// What is wrong, and what to do.
    pub cause: String,
}

/// A [`CircuitError`] that has yet to learn its file.
struct Fault {
    line: Option<usize>,
    cause: String,
}

impl Fault {
    fn at(line: usize, cause: impl Display) -> Self {
        Self { line: Some(line), cause: cause.to_string() }
    }

    fn whole(cause: impl Display) -> Self {
        Self { line: None, cause: cause.to_string() }
    }

    fn too_many_points() -> Self {
        Self::whole(format!("the file is past the limit of {MAX_POINTS} points"))
    }
}

impl Circuit {
    /// Reads the file at `path`, of at most 16 MiB and 100,000 points.
    pub fn read(path: &Path) -> Result<Self, CircuitError> {
        (read_text(path).and_then(|text| Self::parse(&text)))
            .map_err(|Fault { line, cause }| CircuitError { path: path.to_owned(), line, cause })
    }

    fn parse(text: &str) -> Result<Self, Fault> {
        let table = Table::parse(text)?;
        let Columns { x, y } = Columns::find(&table)?;
        let mut points = number::columns(&table, [x, y], &[])?;
        while points.len() > 1 && points.first() == points.last() {
            points.pop();
        }
        if points.len() < MIN_POINTS {
            let found = points.len();
            return Err(Fault::whole(format!(
                "a loop needs {MIN_POINTS} points, and this has {found}"
            )));
        }
        if points.len() > MAX_POINTS {
            return Err(Fault::too_many_points());
        }
        require_precision(&points)?;
        let half_widths =
            widths::read(&table, [x, y])?.map(|widths| widths[..points.len()].to_vec());
        Ok(Self {
            points: points.iter().map(|&[x, y]| vec2(x as f32, y as f32)).collect(),
            half_widths,
        })
    }
}

/// Map coordinates can be so large that an `f32` no longer tells neighbouring points apart.
fn require_precision(points: &[[f64; 2]]) -> Result<(), Fault> {
    let length: f64 =
        points.windows(2).map(|it| (it[1][0] - it[0][0]).hypot(it[1][1] - it[0][1])).sum();
    let error = points
        .as_flattened()
        .iter()
        .map(|&value| (value - f64::from(value as f32)).abs())
        .fold(0.0, f64::max);
    if error > MAX_ROUNDING * length / points.len() as f64 {
        return Err(Fault::whole(format!(
            "the loop lies so far from the origin that `f32` would move a point by {error:.1e}: subtract an offset, and project any degrees to a plane"
        )));
    }
    Ok(())
}

fn read_text(path: &Path) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    (File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)))
        .map_err(Fault::whole)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Fault::whole(format!("the file is past the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
