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

/// What a poison puts in each kind of lane.
struct Markers {
    flag: f64,
    byte: u8,
    float: f64,
}

impl Poison {
    /// The marker as an element of this type.
    pub fn value(self, element: ElementType) -> Value {
        let Markers { flag, byte, float } = match self {
            Self::First => Markers { flag: 1.0, byte: 0x5A, float: -12345.0 },
            Self::Second => Markers { flag: 0.0, byte: 0x25, float: 54321.0 },
        };
        match element.scalar() {
            ScalarType::Bool => Value::from_lanes(element, [flag; 4]),
            ScalarType::F32 | ScalarType::F64 => Value::from_lanes(element, [float; 4]),
            _ => Value::unchecked(element, &[byte; 32][..element.size()]),
        }
    }
}

/// What a plugin uses a new buffer for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Output,
    /// Scratch, or what the plugin allocates for itself.
    Scratch,
}

/// Which of the memory that plugins are given starts as a poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unwritten {
    poison: Poison,
    only_outputs: bool,
    /// The one label to poison, kept as its hash so that the type is `Copy`.
    only_label: Option<u64>,
}

impl Unwritten {
    /// Poisons outputs, scratch, and what plugins allocate themselves.
    pub fn all(poison: Poison) -> Self {
        Self { poison, only_outputs: false, only_label: None }
    }

    /// Poisons only outputs.
    pub fn outputs(poison: Poison) -> Self {
        Self { only_outputs: true, ..Self::all(poison) }
    }

    /// Poisons only the buffers with this label.
    pub fn labelled(poison: Poison, label: &str) -> Self {
        Self { only_label: Some(salt(label)), ..Self::all(poison) }
    }

    /// The poison for a new buffer, if it gets one.
    pub(super) fn poison_of(self, label: &str, purpose: Purpose) -> Option<Poison> {
        let purpose_fits = !self.only_outputs || purpose == Purpose::Output;
        let label_fits = self.only_label.is_none_or(|hash| hash == salt(label));
        (purpose_fits && label_fits).then_some(self.poison)
    }
}
