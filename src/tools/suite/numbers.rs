//! Arrays of numbers, as suites, JSON, NumPy and workers give them.

use std::fmt;
use std::path::Path;

use ndarray::ArrayD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyError, ReadNpyExt};
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use crate::{Error, files};

const MAX_FILE_MIB: u64 = 64;

/// A row-major array. It holds the bits of its numbers, so that NaN survives JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Numbers {
    pub(super) shape: Vec<usize>,
    bits: Vec<u64>,
}

impl From<ArrayD<f64>> for Numbers {
    fn from(array: ArrayD<f64>) -> Self {
        let bits = array.iter().copied().map(f64::to_bits).collect();
        Self { shape: array.shape().to_vec(), bits }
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
        let is_npy = path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("npy"));
        let numbers = if is_npy {
            Self::from_npy(&files::read(path, MAX_FILE_MIB)?)
        } else {
            Self::from_json(&files::read_text(path, MAX_FILE_MIB)?)
        };
        numbers.map_err(|cause| Error::Usage(format!("cannot read {}: {cause}", path.display())))
    }

    fn from_json(text: &str) -> Result<Self, String> {
        let Nested(numbers) = serde_json::from_str(text).map_err(|error| error.to_string())?;
        Ok(numbers)
    }

    fn from_npy(bytes: &[u8]) -> Result<Self, String> {
        require_promised_data(bytes)?;
        let array = read_npy_as_f64(bytes).map_err(|error| error.to_string())?;
        Ok(array.into())
    }
}

/// Reads an array of any element type, by trying each type in turn.
fn read_npy_as_f64(bytes: &[u8]) -> Result<ArrayD<f64>, ReadNpyError> {
    macro_rules! return_if_of_type {
        ($($type:ty),+) => {$(
            match ArrayD::<$type>::read_npy(bytes) {
                Ok(array) => return Ok(array.mapv(|element| element as f64)),
                Err(ReadNpyError::WrongDescriptor(_)) => {}
                Err(error) => return Err(error),
            }
        )+};
    }
    return_if_of_type!(f64, f32, i64, i32, i16, i8, u64, u32, u16, u8);
    Ok(ArrayD::<bool>::read_npy(bytes)?.mapv(f64::from))
}

/// Refuses an `.npy` file that is too short for its shape, since the reader allocates all that a
/// header promises before it reads any of it.
fn require_promised_data(bytes: &[u8]) -> Result<(), String> {
    let header = Header::from_reader(&mut &bytes[..]).map_err(|error| error.to_string())?;
    let elements = header.shape.iter().map(|&len| len.max(1)).fold(1, usize::saturating_mul);
    if elements > bytes.len() {
        return Err(format!("it is too short for the shape {:?}", header.shape));
    }
    Ok(())
}

/// A number or a `bool`, or lists of them that are all alike in shape.
#[derive(Debug)]
pub(super) struct Nested(pub(super) Numbers);

impl<'de> Deserialize<'de> for Nested {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(NestedVisitor).map(Self)
    }
}

struct NestedVisitor;

impl<'de> Visitor<'de> for NestedVisitor {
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
