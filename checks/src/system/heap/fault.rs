//! What a watch finds.

use super::allocator::MIN_ALIGNMENT;
use crate::system::origin::Origin;

/// What is known of one block.
#[derive(Clone, Debug)]
pub(crate) struct BlockFacts {
    /// Its place in the order in which its watch made blocks.
    pub(crate) number: usize,
    pub(crate) size: usize,
    pub(crate) is_freed: bool,
    /// Known only if the block is traced.
    pub(crate) allocated: Option<Origin>,
    /// Known only if the block is traced.
    pub(crate) freed: Option<Origin>,
}

/// Something that must not be done to a block. An offset is in bytes from the block's start.
#[derive(Clone, Debug)]
pub(crate) enum Misuse {
    /// A byte around the block, or in it once it was freed, was found changed.
    Written { offset: isize },
    /// A read or a write hit a guard page.
    Touched { offset: isize, by: Origin },
    /// The block was freed or resized once it was freed.
    FreedAgain { by: Origin },
}

/// The misuse of a block.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) block: BlockFacts,
    pub(crate) misuse: Misuse,
}

impl Fault {
    /// Whether it is an access to a guard page within the bytes that alignment usually adds.
    pub(crate) fn is_just_past_the_end(&self) -> bool {
        let Misuse::Touched { offset, .. } = self.misuse else { return false };
        let padding = self.block.size..self.block.size.next_multiple_of(MIN_ALIGNMENT);
        !self.block.is_freed
            && usize::try_from(offset).is_ok_and(|offset| padding.contains(&offset))
    }
}

/// All that a watch has seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    /// The number of blocks that it made.
    pub(crate) blocks: usize,
    /// The number of those that had guard pages.
    pub(crate) guarded: usize,
    pub(crate) first_fault: Option<Fault>,
    /// The last of the traced blocks.
    pub(crate) traced: Option<BlockFacts>,
}
