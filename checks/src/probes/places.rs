//! Reads an env's output as single values, whether it holds arrays or documents.

use scrutineer_host::device::Value;

use crate::subject::document::{Leaf, Plain};
use crate::subject::row::Row;
use crate::subject::snapshot::Snapshot;

/// Of a long row, so many lanes are read at its start, at its end, and spread over all of it.
const SAMPLED_LANES: usize = 512;

/// Where a single value is in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// The index of the channel.
    pub(crate) channel: usize,
    /// The index of a lane, or the hash of a path in a document.
    pub(crate) key: u64,
}

/// One value of an env.
#[derive(Clone, Copy)]
pub(crate) struct Datum {
    pub(crate) place: Place,
    /// It is the same for the places of one array, or of one field of a document's records.
    pub(crate) series: u64,
    /// Equal values have equal bits. An integer's are its own.
    pub(crate) bits: u64,
    /// The value as a number. That of a text means nothing, but is the same for equal texts.
    pub(crate) number: f64,
    pub(crate) form: Form,
}

/// What sort of value a datum is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Integer,
    Float,
    /// A text, with the last whole number that is written in it.
    Text(Option<u64>),
}

/// The real values of a valid env, or a fixed sample of those of a long row. A count or a validity
/// flag only says what is real, and is left out.
pub(crate) fn sampled_data(frame: &Snapshot, env: usize) -> Vec<Datum> {
    let mut data = Vec::new();
    for (channel, row) in frame.rows(env).enumerate() {
        if row.layout.is_validity || counts_a_channel(frame, &row.layout.name) {
            continue;
        }
        if let Some(document) = row.document() {
            data.extend(document.leaves().iter().map(|leaf| datum_of_leaf(channel, leaf)));
            continue;
        }
        let real = real_part(frame, env, row);
        let lanes = sampled_lanes(row.layout.row_len() * row.layout.element.lanes());
        data.extend(lanes.into_iter().filter_map(|lane| datum_of_lane(channel, real, lane)));
    }
    data
}

/// Whether the channel called `name` is the count of another.
pub(crate) fn counts_a_channel(frame: &Snapshot, name: &str) -> bool {
    let mut counts = frame.layouts().filter_map(|layout| layout.count.as_ref());
    counts.any(|count| count.channel == name)
}

/// The part of one of an env's rows that is before its count.
pub(crate) fn real_part<'r>(frame: &Snapshot, env: usize, row: Row<'r>) -> Row<'r> {
    let len = row.bytes.len() / row.layout.element.size();
    row.head(frame.real_len(row.layout, env).unwrap_or(0).min(len))
}

fn sampled_lanes(lanes: usize) -> Vec<usize> {
    if lanes <= 3 * SAMPLED_LANES {
        return (0..lanes).collect();
    }
    let tail = lanes - SAMPLED_LANES;
    // An even stride could stay in one column of a grid.
    let stride = (lanes / SAMPLED_LANES) | 1;
    (0..SAMPLED_LANES).chain((SAMPLED_LANES..tail).step_by(stride)).chain(tail..lanes).collect()
}

/// The datum in one lane of a row, if the row is that long.
pub(crate) fn datum_of_lane(channel: usize, row: Row<'_>, lane: usize) -> Option<Datum> {
    let scalar = row.layout.element.scalar();
    let bytes = row.bytes.get(lane * scalar.size()..(lane + 1) * scalar.size())?;
    let mut bits = [0; 8];
    bits[..bytes.len()].copy_from_slice(bytes);
    Some(Datum {
        place: Place { channel, key: lane as u64 },
        series: 0,
        bits: u64::from_le_bytes(bits),
        number: Value::number(scalar, bytes),
        form: if scalar.is_float() { Form::Float } else { Form::Integer },
    })
}

/// The datum of one leaf of a document.
pub(crate) fn datum_of_leaf(channel: usize, leaf: &Leaf) -> Datum {
    let (bits, number, form) = match leaf.value {
        Plain::Integer(integer) => (integer as u64, integer as f64, Form::Integer),
        Plain::Float(float) => (float.to_bits(), float, Form::Float),
        Plain::Text { digest, last_number } => (digest, digest as f64, Form::Text(last_number)),
    };
    Datum { place: Place { channel, key: leaf.key }, series: leaf.series, bits, number, form }
}

/// A place of an env for a message, as in "`tiles[3, 1]`".
pub(crate) fn name_place(frame: &Snapshot, env: usize, place: Place) -> String {
    let row = frame.rows(env).nth(place.channel).expect("a place is in one of the channels");
    match row.document().and_then(|document| document.path_of(place.key)) {
        Some(path) => format!("`{path}`"),
        None => row.place(row.element_of(place.key as usize)),
    }
}
