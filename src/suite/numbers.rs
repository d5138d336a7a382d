//! Arrays of numbers, as suites, JSON, NumPy and workers give them.

use std::fmt;
use std::path::Path;

use ndarray::ArrayD;
use ndarray_npy::{ReadNpyError, ReadNpyExt};
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use crate::{Error, files};

const MOST_MIB: u64 = 64;

/// A row-major array. It holds the bits of its numbers, so that NaN survives JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Numbers {
    pub(super) shape: Vec<usize>,
    bits: Vec<u64>,
}

impl From<ArrayD<f64>> for Numbers {
    fn from(array: ArrayD<f64>) -> Self {
        Self { shape: array.shape().to_vec(), bits: array.iter().map(|it| it.to_bits()).collect() }
    }
}

impl Numbers {
    pub(super) fn values(&self) -> Vec<f64> {
        self.bits.iter().copied().map(f64::from_bits).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.bits.len()
    }

    /// Reads an `.npy` file, or else nested lists in JSON.
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let unfit = |cause: &dyn fmt::Display| {
            Error::Usage(format!("cannot read {}: {cause}", path.display()))
        };
        if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy")) {
            return serde_json::from_str(&files::read_text(path, MOST_MIB)?)
                .map(|Nested(it)| it)
                .map_err(|it| unfit(&it));
        }
        let bytes = files::read(path, MOST_MIB)?;
        macro_rules! read_as {
            ($($type:ty),+) => {$(
                match ArrayD::<$type>::read_npy(&bytes[..]) {
                    Err(ReadNpyError::WrongDescriptor(_)) => {}
                    read => return read.map(|it| it.mapv(|it| it as f64).into()).map_err(|it| unfit(&it)),
                }
            )+};
        }
        require_its_data(&bytes).map_err(|it| unfit(&it))?;
        read_as!(f64, f32, i64, i32, i16, i8, u64, u32, u16, u8);
        ArrayD::<bool>::read_npy(&bytes[..])
            .map(|it| it.mapv(f64::from).into())
            .map_err(|it| unfit(&it))
    }
}

/// The reader allocates all that a header promises before it reads any of it.
fn require_its_data(bytes: &[u8]) -> Result<(), String> {
    let header = ndarray_npy::npy::header::Header::from_reader(&mut &bytes[..])
        .map_err(|it| it.to_string())?;
    match header.shape.iter().fold(1, |len: usize, &axis| len.saturating_mul(axis.max(1)))
        > bytes.len()
    {
        true => Err(format!("it is too short for the shape {:?}", header.shape)),
        false => Ok(()),
    }
}

/// A number or a `bool`, or lists of them that are all alike in shape.
#[derive(Debug)]
pub(super) struct Nested(pub(super) Numbers);

impl<'de> Deserialize<'de> for Nested {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Reader).map(Self)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Numbers;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, or lists of numbers")
    }

    fn visit_f64<E>(self, number: f64) -> Result<Numbers, E> {
        Ok(Numbers { shape: Vec::new(), bits: vec![number.to_bits()] })
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Numbers, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Numbers, E> {
        self.visit_f64(number as f64)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Numbers, E> {
        self.visit_f64(flag.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Numbers, A::Error> {
        let mut all = Numbers { shape: vec![0], bits: Vec::new() };
        while let Some(Nested(item)) = items.next_element()? {
            if all.shape[0] == 0 {
                all.shape.extend(&item.shape);
            } else if all.shape[1..] != item.shape {
                return Err(de::Error::custom(format_args!(
                    "item {} of a list has the shape {:?}, but the first {:?}",
                    all.shape[0],
                    item.shape,
                    &all.shape[1..]
                )));
            }
            all.shape[0] += 1;
            all.bits.extend(item.bits);
        }
        Ok(all)
    }
}
