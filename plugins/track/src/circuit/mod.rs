//! Closed loops in CSV files.

mod cell;
mod columns;
mod error;
mod header;
mod number;
mod origin;
mod row;
mod summary;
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
const MAX_BYTES: u64 = 16 << 20;

/// A closed loop, as read from a CSV file with a row for each point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Circuit {
    /// At least 3 finite points. The first is not repeated at the end.
    pub points: Vec<Vec2>,
    /// Half the road's width at each point, if the file gives widths. All are positive.
    pub half_widths: Option<Vec<f32>>,
    /// What to add to each point to get the file's coordinates. It is the file's first point if the
    /// loop is far from the origin, as one on a map is, and else zero.
    pub origin: [f64; 2],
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
        // A word in a column of coordinates is refused when that is read.
        if position.x != 0 && position.y != 0 {
            summary::require_last_point(&table.rows)?;
        }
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
        let origin = origin::move_near_origin(&mut points)?;

        let mut half_widths = widths::read(&table, position)?;
        if let Some(half_widths) = &mut half_widths {
            half_widths.truncate(count);
        }
        let points = points.iter().map(|&[x, y]| vec2(x as f32, y as f32)).collect();
        Ok(Self { points, half_widths, origin })
    }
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
