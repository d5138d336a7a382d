//! Elements whose type is known only at run time.

use std::fmt;

use scrutineer_sdk::{Element, ElementType, ScalarType};

use crate::Result;
use crate::error::require;

/// Runs `$body` with `$T` as the number that holds a lane of `$scalar`.
macro_rules! for_scalar {
    ($scalar:expr, $T:ident => $body:expr) => {
        for_scalar!($scalar, $T, $body, Bool u8, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    ($scalar:expr, $T:ident, $body:expr, $($variant:ident $number:ty),*) => {
        match $scalar {
            $(ScalarType::$variant => {
                type $T = $number;
                $body
            })*
        }
    };
}

/// One element of any type. Values are equal if their bits are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    element: ElementType,
    words: [u64; 4],
}

impl Value {
    /// Wraps `value` together with its type.
    pub fn of<T: Element>(value: T) -> Self {
        Self::unchecked(T::TYPE, bytemuck::bytes_of(&value))
    }

    /// The element of this type that has these bytes.
    pub fn from_bytes(element: ElementType, bytes: &[u8]) -> Result<Self> {
        require!(bytes.len() == element.size(), "{} bytes are no {element}", bytes.len());
        require_legal(element, bytes)?;
        Ok(Self::unchecked(element, bytes))
    }

    pub(super) fn unchecked(element: ElementType, bytes: &[u8]) -> Self {
        let mut words = [0; 4];
        bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self { element, words }
    }

    /// The value's type.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The value's bytes, aligned for its type.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(&self.words)[..self.element.size()]
    }

    /// Each lane, to the precision of an `f64`.
    pub fn lanes(&self) -> impl Iterator<Item = f64> {
        let scalar = self.element.scalar();
        self.bytes().chunks(scalar.size()).map(move |lane| Self::number(scalar, lane))
    }

    /// The bytes of elements whose lanes are `numbers`. An integer must fit exactly.
    pub fn encode(element: ElementType, numbers: &[f64]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for lanes in numbers.chunks(element.lanes()) {
            let value = Self::from_lanes(element, lanes.iter().copied());
            require!(
                element.scalar().is_float() || value.lanes().eq(lanes.iter().copied()),
                "{lanes:?} is no {element}"
            );
            bytes.extend(value.bytes());
        }
        Ok(bytes)
    }

    /// The element whose lanes are nearest to `lanes`, of which there must be enough.
    pub fn from_lanes(element: ElementType, lanes: impl IntoIterator<Item = f64>) -> Self {
        let scalar = element.scalar();
        let mut value = Self { element, words: [0; 4] };
        let bytes = &mut bytemuck::bytes_of_mut(&mut value.words)[..element.size()];
        for (to, lane) in bytes.chunks_mut(scalar.size()).zip(lanes) {
            for_scalar!(scalar, T => to.copy_from_slice(&(lane as T).to_ne_bytes()));
            if scalar == ScalarType::Bool {
                to[0] = to[0].min(1);
            }
        }
        value
    }

    /// The scalar that is nearest to `number`.
    pub fn of_number(scalar: ScalarType, number: f64) -> Self {
        Self::from_lanes(scalar.into(), [number])
    }

    /// The lane in `bytes`, to the precision of an `f64`.
    #[inline]
    #[allow(clippy::unnecessary_cast)]
    pub fn number(scalar: ScalarType, bytes: &[u8]) -> f64 {
        for_scalar!(scalar, T => bytemuck::pod_read_unaligned::<T>(bytes) as f64)
    }

    /// Whether every lane in `bytes` lies from `least` to `greatest`, which NaN does not.
    pub fn all_within(scalar: ScalarType, bytes: &[u8], least: f64, greatest: f64) -> bool {
        for_scalar!(scalar, T => {
            let least = least as T;
            let greatest = greatest as T;
            if !scalar.is_float() && least == T::MIN && greatest == T::MAX {
                return true;
            }
            let lanes = bytes.as_chunks::<{ size_of::<T>() }>().0;
            // With no early exit, the compiler can compare many lanes at once.
            let mut is_within = true;
            for lane in lanes {
                let number = T::from_ne_bytes(*lane);
                is_within &= (least <= number) & (number <= greatest);
            }
            is_within
        })
    }

    /// The least and the greatest lane in `bytes`, apart from NaN.
    #[allow(clippy::unnecessary_cast)]
    pub fn extremes(scalar: ScalarType, bytes: &[u8]) -> [f64; 2] {
        for_scalar!(scalar, T => {
            let mut least = T::MAX;
            let mut greatest = T::MIN;
            for lane in bytes.as_chunks::<{ size_of::<T>() }>().0 {
                let number = T::from_ne_bytes(*lane);
                least = if number < least { number } else { least };
                greatest = if number > greatest { number } else { greatest };
            }
            [least as f64, greatest as f64]
        })
    }

    /// Writes out the element of this type that has these bytes, even an illegal `bool`.
    pub fn describe(element: ElementType, bytes: &[u8]) -> String {
        let scalar = element.scalar();
        let lanes: Vec<_> =
            bytes.chunks(scalar.size()).map(|lane| describe_lane(scalar, lane)).collect();
        let text = lanes.join(", ");
        if element.lanes() == 1 { text } else { format!("({text})") }
    }
}

fn describe_lane(scalar: ScalarType, bytes: &[u8]) -> String {
    if scalar == ScalarType::Bool && bytes[0] <= 1 {
        return (bytes[0] == 1).to_string();
    }
    for_scalar!(scalar, T => format!("{:?}", bytemuck::pod_read_unaligned::<T>(bytes)))
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Self::describe(self.element, self.bytes()))
    }
}

/// Refuses a `bool` other than 0 or 1, which a Rust kernel must never see. For every other type,
/// all bit patterns are values.
pub(super) fn require_legal(element: ElementType, bytes: &[u8]) -> Result<()> {
    let legal = element.scalar() != ScalarType::Bool || bytes.iter().all(|&byte| byte <= 1);
    require!(legal, "a `bool` must be 0 or 1");
    Ok(())
}

/// The `element`s in `bytes` as `T`, which is their type or that of their lanes.
pub(crate) fn decode<T: Element>(
    label: &str,
    element: ElementType,
    bytes: &[u8],
) -> Result<Vec<T>> {
    let as_lanes = T::TYPE.lanes() == 1 && T::TYPE.scalar() == element.scalar();
    require!(T::TYPE == element || as_lanes, "`{label}` holds {element}, not {}", T::TYPE);
    require_legal(element, bytes)?;
    Ok(T::decode(bytes).unwrap_or_default())
}
