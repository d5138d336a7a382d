//! What a watch does with the plugin's heap blocks.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::system::pages::Edge;

/// The bytes that a plugin finds where it must not look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fills {
    /// What a block holds until it is written, unless it is from `calloc`.
    pub(crate) fresh: u8,
    /// What lies before and after a block.
    pub(crate) margin: u8,
    /// What a freed block holds, unless it keeps its contents.
    pub(crate) freed: Option<u8>,
}

impl Fills {
    /// What a plugin with luck would find. The margin is not zero, so that a stray zero shows, but
    /// as a float it is close to that.
    pub(crate) const MILD: Self = Self { fresh: 0, margin: 0xA5, freed: None };
}

/// How a watch treats blocks. They are numbered from 0, in the order of their making.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Plan {
    fills: Fills,
    /// Only so many blocks get the fills. Later ones get the mild ones.
    filled: usize,
    /// The end of a block that touches a guard page. Only the watch of a process has guard pages.
    pub(super) guard: Option<Edge>,
    /// Whether a block that needs no alignment of its own ends right at its guard page. It is then
    /// aligned only as its size is, which a correct plugin may not survive.
    pub(crate) is_tight: bool,
    /// The blocks for which it keeps where they were allocated and freed, which is slow.
    pub(super) traced: Range<usize>,
    /// Whether it stands behind a check that is about something else. It then limits its own cost,
    /// and gives a freed address out again as soon as any allocator might.
    pub(super) is_background: bool,
}

impl Plan {
    /// A plan that gives every block these fills.
    pub(crate) fn filling(fills: Fills) -> Self {
        Self {
            fills,
            filled: usize::MAX,
            guard: None,
            is_tight: false,
            traced: 0..0,
            is_background: false,
        }
    }

    /// The plan that stands behind a check that is about something else.
    pub(crate) fn background() -> Self {
        Self { is_background: true, ..Self::filling(Fills::MILD) }
    }

    /// The plan under which the byte after a block is on a guard page, whatever the block's size.
    pub(crate) fn tight() -> Self {
        Self { is_tight: true, ..Self::filling(Fills::MILD).guarding(Edge::End) }
    }

    /// The plan with guard pages at this edge.
    pub(crate) fn guarding(&self, edge: Edge) -> Self {
        Self { guard: Some(edge), ..self.clone() }
    }

    /// The plan with its fills for only the first so many blocks.
    pub(crate) fn limited_to(&self, filled: usize) -> Self {
        Self { filled, ..self.clone() }
    }

    /// The plan with these blocks traced.
    pub(crate) fn tracing(&self, traced: Range<usize>) -> Self {
        Self { traced, ..self.clone() }
    }

    pub(super) fn without_guards(&self) -> Self {
        Self { guard: None, ..self.clone() }
    }

    pub(super) fn fills_of(&self, number: usize) -> Fills {
        if number < self.filled { self.fills } else { Fills::MILD }
    }
}
