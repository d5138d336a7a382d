//! Arrays of numbers, as suites, JSON, NumPy and workers give them.

use std::fmt;
use std::path::Path;

use ndarray::ArrayD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyError, ReadNpyExt};
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::number::{Number, reals};
use crate::{Error, files};

const MAX_FILE_MIB: u64 = 64;

/// A row-major array.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Numbers {
    pub(super) shape: Vec<usize>,
    elements: Vec<Stored>,
}

/// An element as it is sent to and from a worker.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Stored {
    /// The bits of an `f64`, so that NaN survives JSON.
    #[serde(rename = "r")]
    Real(u64),
    #[serde(rename = "i")]
    Integer(i128),
}

impl Numbers {
    pub(super) fn of_reals<T: Copy + Into<f64>>(array: ArrayD<T>) -> Self {
        let elements = array.iter().map(|&real| Stored::Real(real.into().to_bits())).collect();
        Self { shape: array.shape().to_vec(), elements }
    }

    pub(super) fn of_integers<T: Copy + Into<i128>>(array: ArrayD<T>) -> Self {
        let elements = array.iter().map(|&integer| Stored::Integer(integer.into())).collect();
        Self { shape: array.shape().to_vec(), elements }
    }

    fn single(element: Stored) -> Self {
        Self { shape: Vec::new(), elements: vec![element] }
    }

    pub(super) fn elements(&self) -> Vec<Number> {
        let number = |stored: &Stored| match *stored {
            Stored::Real(bits) => Number::real(f64::from_bits(bits)),
            Stored::Integer(integer) => Number::integer(integer),
        };
        self.elements.iter().map(number).collect()
    }

    /// The nearest `f64` to each element.
    pub(super) fn values(&self) -> Vec<f64> {
        reals(&self.elements())
    }

    pub(super) fn len(&self) -> usize {
        self.elements.len()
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
        read_npy(bytes).map_err(|error| error.to_string())
    }
}

/// Reads an array of any element type, by trying each type in turn.
fn read_npy(bytes: &[u8]) -> Result<Numbers, ReadNpyError> {
    macro_rules! return_if_of_type {
        ($convert:path: $($type:ty),+) => {$(
            match ArrayD::<$type>::read_npy(bytes) {
                Ok(array) => return Ok($convert(array)),
                Err(ReadNpyError::WrongDescriptor(_)) => {}
                Err(error) => return Err(error),
            }
        )+};
    }
    return_if_of_type!(Numbers::of_reals: f64, f32);
    return_if_of_type!(Numbers::of_integers: i64, i32, i16, i8, u64, u32, u16, u8);
    ArrayD::<bool>::read_npy(bytes).map(Numbers::of_integers)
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
        Ok(Numbers::single(Stored::Real(number.to_bits())))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Numbers, E> {
        self.visit_i128(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Numbers, E> {
        self.visit_i128(number.into())
    }

    fn visit_i128<E>(self, number: i128) -> Result<Numbers, E> {
        Ok(Numbers::single(Stored::Integer(number)))
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Numbers, E> {
        self.visit_i128(flag.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Numbers, A::Error> {
        let mut all = Numbers { shape: vec![0], elements: Vec::new() };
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
            all.elements.extend(item.elements);
        }
        Ok(all)
    }
}
