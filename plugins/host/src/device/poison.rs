//! Markers for memory that nothing has written yet.

use scrutineer_sdk::{ElementType, ScalarType, salt};

use super::Value;

/// One of two markers that differ for every type. Floats stay finite, since NaN is a usual padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poison {
    /// `true`, bytes of 0x5A, and -12345.
    First,
    /// `false`, bytes of 0x25, and 54321.
    Second,
}

impl Poison {
    /// The marker of this type.
    pub fn value(self, element: ElementType) -> Value {
        let (flag, byte, float) = match self {
            Self::First => (1.0, 0x5A, -12345.0),
            Self::Second => (0.0, 0x25, 54321.0),
        };
        match element.scalar() {
            ScalarType::Bool => Value::from_lanes(element, [flag; 4]),
            ScalarType::F32 | ScalarType::F64 => Value::from_lanes(element, [float; 4]),
            _ => Value::unchecked(element, &[byte; 32][..element.size()]),
        }
    }
}

/// Which of the memory that plugins are given starts as a poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unwritten {
    poison: Poison,
    only_outputs: bool,
    /// A label, as its hash.
    only: Option<u64>,
}

impl Unwritten {
    /// Outputs, scratch, and what plugins allocate themselves.
    pub fn all(poison: Poison) -> Self {
        Self { poison, only_outputs: false, only: None }
    }

    /// Only outputs.
    pub fn outputs(poison: Poison) -> Self {
        Self { only_outputs: true, ..Self::all(poison) }
    }

    /// Only the buffers with this label.
    pub fn labelled(poison: Poison, label: &str) -> Self {
        Self { only: Some(salt(label)), ..Self::all(poison) }
    }

    pub(super) fn poison_of(self, label: &str, is_output: bool) -> Option<Poison> {
        let is_chosen =
            (is_output || !self.only_outputs) && self.only.is_none_or(|it| it == salt(label));
        is_chosen.then_some(self.poison)
    }
}
