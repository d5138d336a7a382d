//! What an entry declares, and whether that fits its kernel and a launch. The driver would read
//! whatever an entry declares, so one that does not fit must never be launched.

use scrutineer_sdk::abi::{ScrCudaExtent, ScrCudaLaunch};

use super::name_given_source;
use crate::device::{Access, Kernel, Launch, Slot};
use crate::{Error, Result, Site};

/// The most local memory that CUDA gives a thread.
pub(super) const MAX_LOCAL_BYTES: usize = 512 << 10;

pub(in crate::device::cuda) struct Entry {
    /// Its name in the PTX.
    pub(in crate::device::cuda) name: String,
    pub(super) parameters: Vec<Parameter>,
    pub(super) block_limit: Option<BlockLimit>,
    /// The local memory of a thread, if that is more than CUDA allows.
    pub(super) excess_local_bytes: Option<usize>,
    /// The line that declares it.
    pub(super) site: Option<Site>,
}

pub(super) struct Parameter {
    pub(super) size: usize,
    /// PTX does not tell this of a struct, or of plain bits.
    pub(super) number: Option<Number>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Number {
    /// A pointer is one too.
    Integer,
    Float,
}

pub(super) enum BlockLimit {
    /// Only the product of these sides counts.
    AtMost([u32; 3]),
    Exactly([u32; 3]),
}

impl Entry {
    /// Fails unless the entry can take the arguments of `kernel`, and a GPU can run it.
    pub(in crate::device::cuda) fn require_fit(&self, kernel: &Kernel) -> Result<()> {
        let Some(problem) = self.misfit(kernel.slots()) else { return Ok(()) };
        Err(Error::Compile { kernel: kernel.name().to_owned(), problem, site: self.site(kernel) })
    }

    fn misfit(&self, slots: &[Slot]) -> Option<String> {
        if let Some(bytes) = self.excess_local_bytes {
            return Some(format!(
                "needs {} KB of local memory for each thread, and CUDA allows {}: keep large \
                 arrays in a scratch buffer",
                bytes.div_ceil(1024),
                MAX_LOCAL_BYTES / 1024
            ));
        }
        // After its arguments, an entry may take the information about its launch, or a start of it.
        let info_size = size_of::<ScrCudaLaunch>() + slots.len() * size_of::<ScrCudaExtent>();
        let count_fits = match self.parameters.get(slots.len()..) {
            Some([]) => true,
            Some([extra]) => extra.size <= info_size && extra.number != Some(Number::Float),
            _ => false,
        };
        if !count_fits {
            return Some(format!(
                "takes {} arguments, but its CUDA entry has {} parameters",
                slots.len(),
                self.parameters.len()
            ));
        }
        slots.iter().zip(&self.parameters).find_map(|(slot, parameter)| parameter.misfit(slot))
    }

    /// Fails if the entry's launch bounds rule out the block of `launch`.
    pub(in crate::device::cuda) fn require_within_bounds(&self, launch: &Launch) -> Result<()> {
        let block = launch.shape().block;
        let threads = |sides: [u32; 3]| sides.map(u128::from).iter().product::<u128>();
        let problem = match self.block_limit {
            Some(BlockLimit::AtMost(most)) if threads(block) > threads(most) => format!(
                "allows at most {} threads in a block (`__launch_bounds__`, or `.maxntid`), but \
                 the launch has {}",
                threads(most),
                threads(block)
            ),
            Some(BlockLimit::Exactly(required)) if block != required => format!(
                "requires a block of {required:?} threads (`.reqntid`), but the launch has {block:?}"
            ),
            _ => return Ok(()),
        };
        let kernel = launch.kernel();
        Err(Error::LaunchBounds {
            kernel: kernel.name().to_owned(),
            problem,
            site: self.site(kernel),
        })
    }

    fn site(&self, kernel: &Kernel) -> Option<Site> {
        let Site { file, line } = self.site.as_ref()?;
        Some(Site { file: name_given_source(file, kernel.name()).into(), line: *line })
    }
}

impl Parameter {
    fn misfit(&self, slot: &Slot) -> Option<String> {
        let Slot { label, element, access } = slot;
        let is_value = *access == Access::Value;
        let what = || if is_value { element.to_string() } else { "a pointer".to_owned() };
        let size = if is_value { element.size() } else { size_of::<u64>() };
        if self.size != size {
            return Some(format!(
                "passes {label} as {}, of {size} bytes, but its CUDA entry takes {}",
                what(),
                self.size
            ));
        }
        let is_one_float = is_value && element.scalar().is_float() && element.lanes() == 1;
        let taken = match self.number? {
            Number::Integer if is_one_float => "an integer or a pointer",
            Number::Float if !is_one_float => "a float",
            _ => return None,
        };
        Some(format!("passes {label} as {}, but its CUDA entry takes {taken}", what()))
    }
}
