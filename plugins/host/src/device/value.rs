//! Elements whose type is known only at run time.

use std::fmt;

use scrutineer_sdk::{Element, ElementType, ScalarType};

use crate::Result;
use crate::error::require;

/// One element of any type. Values are equal if their bits are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    element: ElementType,
    words: [u64; 4],
}

impl Value {
    /// `value`, with its type.
    pub fn of<T: Element>(value: T) -> Self {
        Self::unchecked(T::TYPE, bytemuck::bytes_of(&value))
    }

    /// The element of this type that has these bytes.
    pub fn from_bytes(element: ElementType, bytes: &[u8]) -> Result<Self> {
        require!(bytes.len() == element.size(), "{} bytes are no {element}", bytes.len());
        require_legal(element, bytes)?;
        Ok(Self::unchecked(element, bytes))
    }

    fn unchecked(element: ElementType, bytes: &[u8]) -> Self {
        let mut words = [0; 4];
        bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self { element, words }
    }

    /// Its type.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// Its bytes, aligned for its type.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(&self.words)[..self.element.size()]
    }

    /// Writes out the element of this type that has these bytes, even an illegal `bool`.
    pub fn describe(element: ElementType, bytes: &[u8]) -> String {
        let lanes =
            bytes.chunks(element.scalar().size()).map(|lane| describe_lane(element.scalar(), lane));
        let text = lanes.collect::<Vec<_>>().join(", ");
        if element.lanes() == 1 { text } else { format!("({text})") }
    }
}

fn describe_lane(scalar: ScalarType, bytes: &[u8]) -> String {
    fn show<T: bytemuck::Pod + fmt::Debug>(bytes: &[u8]) -> String {
        format!("{:?}", bytemuck::pod_read_unaligned::<T>(bytes))
    }
    match scalar {
        ScalarType::Bool if bytes[0] <= 1 => (bytes[0] == 1).to_string(),
        ScalarType::Bool | ScalarType::U8 => show::<u8>(bytes),
        ScalarType::I8 => show::<i8>(bytes),
        ScalarType::U16 => show::<u16>(bytes),
        ScalarType::I16 => show::<i16>(bytes),
        ScalarType::U32 => show::<u32>(bytes),
        ScalarType::I32 => show::<i32>(bytes),
        ScalarType::U64 => show::<u64>(bytes),
        ScalarType::I64 => show::<i64>(bytes),
        ScalarType::F32 => show::<f32>(bytes),
        ScalarType::F64 => show::<f64>(bytes),
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Self::describe(self.element, self.bytes()))
    }
}

/// Keeps from Rust kernels the one kind of bit pattern that is no value.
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
