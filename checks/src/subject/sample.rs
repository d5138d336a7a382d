//! One env of a snapshot, as an invariant reads it.

use ndarray::{ArrayD, Axis, Slice};
use scrutineer_sdk::Element;
use serde::de::DeserializeOwned;

use super::row::{Row, shape_with_lanes};
use super::snapshot::Snapshot;
use crate::registry::Finding;

/// What one valid env gave: a generation, or one step of a component.
///
/// After a step of an environment, the action that it took is read like a channel, by its name.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    pub(crate) frame: &'a Snapshot,
    pub(crate) env: usize,
}

impl Snapshot {
    /// What one of its envs gave.
    pub fn sample(&self, env: usize) -> Sample<'_> {
        Sample { frame: self, env }
    }
}

impl Sample<'_> {
    /// The env's seed.
    pub fn seed(&self) -> u64 {
        self.frame.batch().seeds()[self.env]
    }

    /// The env's array in a channel, without what lies past its count. Read as its scalar type, a
    /// channel of vectors gets a last axis for the lanes.
    pub fn array<T: Element>(&self, channel: &str) -> Result<ArrayD<T>, Finding> {
        let row = self.frame.row(channel, self.env)?;
        let batch_of_one = row.layout.array(row.bytes);
        let batch_of_one = batch_of_one.map_err(|cause| Finding::Error(cause.to_string()))?;
        Ok(self.cut_to_count(row, batch_of_one.index_axis_move(Axis(0), 0)))
    }

    /// The env's array in a channel of any type, as numbers and without what lies past its count.
    /// A channel of vectors gets a last axis for the lanes.
    pub fn numbers(&self, channel: &str) -> Result<ArrayD<f64>, Finding> {
        let row = self.frame.row(channel, self.env)?;
        let array = ArrayD::from_shape_vec(shape_with_lanes(row.layout), row.numbers().collect());
        Ok(self.cut_to_count(row, array.expect("a row has its shape")))
    }

    /// The result of a `from_fn`, as its own type or as any other that serde can read it into.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T, Finding> {
        self.part("")
    }

    /// A part of the result of a `from_fn`, such as `entities[3].x`, as any type that serde can
    /// read it into.
    pub fn part<T: DeserializeOwned>(&self, path: &str) -> Result<T, Finding> {
        let Some(document) = self.frame.rows(self.env).find_map(|row| row.document()) else {
            return Err(Finding::Error("only a `from_fn` has a value: use `array`".to_owned()));
        };
        let Some(part) = document.part(path) else {
            return Err(Finding::Error(format!("the result has no `{path}`")));
        };
        part.deserialized().map_err(|ciborium::value::Error::Custom(cause)| {
            Finding::Error(format!("the result cannot be read as that type: {cause}"))
        })
    }

    fn cut_to_count<T>(&self, row: Row<'_>, mut array: ArrayD<T>) -> ArrayD<T> {
        if let Some(count) = self.frame.count_row(row.layout, self.env) {
            let len = (count.number() as usize).min(row.layout.shape[0]);
            array.slice_axis_inplace(Axis(0), Slice::from(..len));
        }
        array
    }
}
