//! A kernel launch, and the rules that make it legal on CUDA and sound in Rust.

use std::fmt;

use scrutineer_sdk::ElementType;

use super::{Buffer, Kernel, Value};
use crate::error::require;
use crate::{Error, Result};

const DEFAULT_BLOCK: usize = 256;
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_BLOCK_THREADS: u128 = 1024;
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// The most shared memory that a block has on any GPU.
const MAX_SHARED_BYTES: usize = 227 << 10;
const MAX_THREADS: usize = u32::MAX as usize;

/// How a kernel uses one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A value.
    Value,
    /// Reads the only element of its env's row.
    ReadOne,
    /// Reads its env's row.
    ReadRow,
    /// Writes its own element.
    WriteOne,
    /// Writes its own share of its env's row.
    WriteRow,
    /// May touch any element.
    Whole,
}

impl Access {
    fn is_exclusive(self) -> bool {
        matches!(self, Self::WriteOne | Self::WriteRow)
    }
}

/// One argument that a kernel takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The argument's name in messages, such as "argument 2 (`out`)".
    pub label: String,
    /// The type of the value, or of the buffer's elements.
    pub element: ElementType,
    /// What the kernel does with it.
    pub access: Access,
}

/// One argument of a launch.
#[derive(Clone, PartialEq)]
pub enum Arg {
    /// Device memory.
    Buffer(Buffer),
    /// A value, fixed at launch.
    Value(Value),
}

/// How a kernel finds the elements of one argument. Lengths count elements.
pub(super) struct Extent {
    pub(super) len: usize,
    pub(super) row_len: usize,
    /// The distance from one env's row to the next, which is 0 if all envs share one row.
    pub(super) row_step: usize,
    pub(super) writable: bool,
}

impl Arg {
    pub(super) fn extent(&self) -> Extent {
        match self {
            Self::Value(_) => Extent { len: 1, row_len: 1, row_step: 0, writable: false },
            Self::Buffer(buffer) => Extent {
                len: buffer.rows() * buffer.row_len(),
                row_len: buffer.row_len(),
                row_step: if buffer.rows() == 1 { 0 } else { buffer.row_len() },
                writable: buffer.is_writable(),
            },
        }
    }
}

impl fmt::Debug for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(buffer) => write!(f, "`{}`", buffer.label()),
            Self::Value(value) => value.fmt(f),
        }
    }
}

/// The threads of a launch, in a grid that CUDA accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// The envs.
    pub envs: usize,
    /// The threads of each env.
    pub threads_per_env: usize,
    /// The blocks in the grid.
    pub grid: [u32; 3],
    /// The threads in a block.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory that each block has.
    pub shared_bytes: u32,
}

fn volume(sides: [u32; 3]) -> u128 {
    sides.iter().map(|&side| u128::from(side)).product()
}

/// Sides that are all 0 take `default`; C leaves the later ones 0 when it gives only the first.
fn complete(sides: [u32; 3], default: usize) -> [u32; 3] {
    match sides {
        [0, 0, 0] => [default as u32, 1, 1],
        [x, y, z] => [x, y.max(1), z.max(1)],
    }
}

fn fits(sides: [u32; 3], limits: [u32; 3]) -> bool {
    sides.iter().zip(limits).all(|(side, limit)| (1..=limit).contains(side))
}

impl Shape {
    /// A launch of `threads_per_env` threads for each env. A `grid` or `block` of zeros is chosen
    /// to fit.
    pub fn new(
        envs: usize,
        threads_per_env: usize,
        grid: [u32; 3],
        block: [u32; 3],
    ) -> Result<Self> {
        if envs.saturating_mul(threads_per_env) > MAX_THREADS {
            return Err(Error::TooManyThreads { envs, threads_per_env });
        }
        let threads = envs * threads_per_env;
        if threads == 0 {
            return Err(Error::Shape(format!(
                "{envs} envs of {threads_per_env} threads is no legal launch: use at least 1"
            )));
        }
        let block = complete(block, threads.min(DEFAULT_BLOCK));
        if !fits(block, MAX_BLOCK) || volume(block) > MAX_BLOCK_THREADS {
            return Err(Error::Shape(format!(
                "a block of {block:?} threads is illegal on CUDA: use 1 to {MAX_BLOCK_THREADS} \
                 threads, within {MAX_BLOCK:?}"
            )));
        }
        let grid = complete(grid, threads.div_ceil(volume(block) as usize));
        if !fits(grid, MAX_GRID) {
            return Err(Error::Shape(format!(
                "a grid of {grid:?} blocks is illegal on CUDA: keep within {MAX_GRID:?}"
            )));
        }
        Ok(Self { envs, threads_per_env, grid, block, shared_bytes: 0 })
    }

    /// Gives each block this much dynamic shared memory.
    pub fn with_shared_bytes(self, bytes: usize) -> Result<Self> {
        if bytes > MAX_SHARED_BYTES {
            return Err(Error::Shape(format!(
                "no GPU gives a block {bytes} bytes of shared memory: use at most {MAX_SHARED_BYTES}"
            )));
        }
        Ok(Self { shared_bytes: bytes as u32, ..self })
    }

    /// The threads that run: all of them, unless the grid is too small.
    pub fn threads(&self) -> usize {
        let wanted = (self.envs * self.threads_per_env) as u128;
        let in_grid = volume(self.grid) * volume(self.block);
        wanted.min(in_grid) as usize
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { envs, threads_per_env, grid, block, .. } = self;
        write!(f, "{envs} envs of {threads_per_env} threads (grid {grid:?}, block {block:?})")
    }
}

/// A kernel with arguments that are known to fit it.
#[derive(Debug, PartialEq)]
pub struct Launch {
    kernel: Kernel,
    shape: Shape,
    args: Vec<Arg>,
}

impl Launch {
    /// Checks that each thread can be given what the kernel's slots promise it.
    pub fn new(kernel: &Kernel, shape: Shape, args: Vec<Arg>) -> Result<Self> {
        // The fields of a shape can be changed after it is made.
        let shape = Shape::new(shape.envs, shape.threads_per_env, shape.grid, shape.block)?
            .with_shared_bytes(shape.shared_bytes as usize)?;
        let name = kernel.name();
        let slots = kernel.slots();
        require!(
            args.len() == slots.len(),
            "`{name}` takes {} arguments, not {}",
            slots.len(),
            args.len()
        );
        for (slot, arg) in slots.iter().zip(&args) {
            require_fit(slot, arg, &shape)
                .map_err(|cause| Error::Invalid(format!("{} of `{name}`: {cause}", slot.label)))?;
        }
        let launch = Self { kernel: kernel.clone(), shape, args };
        launch.require_no_aliasing()?;
        Ok(launch)
    }

    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The launch's threads.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// An argument for each of the kernel's slots.
    pub fn args(&self) -> &[Arg] {
        &self.args
    }

    /// The argument at `index` and whether it may be written, if it is a buffer.
    pub(super) fn buffer(&self, index: usize) -> Option<(&Buffer, bool)> {
        let Arg::Buffer(buffer) = &self.args[index] else { return None };
        Some((buffer, may_write(&self.kernel.slots()[index], buffer)))
    }

    /// The arguments that are buffers, each with its slot.
    fn bindings(&self) -> impl Iterator<Item = (&Slot, &Buffer)> {
        self.kernel.slots().iter().zip(&self.args).filter_map(|(slot, arg)| match arg {
            Arg::Buffer(buffer) => Some((slot, buffer)),
            Arg::Value(_) => None,
        })
    }

    fn require_no_aliasing(&self) -> Result<()> {
        for (index, (slot, buffer)) in self.bindings().enumerate() {
            for (earlier, other) in self.bindings().take(index) {
                let written = may_write(slot, buffer) || may_write(earlier, other);
                let both_whole = slot.access == Access::Whole && earlier.access == Access::Whole;
                require!(
                    !written || both_whole || !buffer.overlaps(other),
                    "`{}` is both {} and {} of `{}`, which writes it: use two buffers",
                    buffer.label(),
                    earlier.label,
                    slot.label,
                    self.kernel.name()
                );
            }
        }
        Ok(())
    }
}

fn may_write(slot: &Slot, buffer: &Buffer) -> bool {
    slot.access.is_exclusive() || (slot.access == Access::Whole && buffer.is_writable())
}

fn require_fit(slot: &Slot, arg: &Arg, shape: &Shape) -> Result<()> {
    match arg {
        Arg::Value(value) => require_value_fits(slot, value),
        Arg::Buffer(buffer) => require_buffer_fits(slot, buffer, shape),
    }
}

fn require_value_fits(slot: &Slot, value: &Value) -> Result<()> {
    require!(slot.access == Access::Value, "it takes a buffer, not a value");
    require!(value.element() == slot.element, "it is {}, not {}", slot.element, value.element());
    Ok(())
}

fn require_buffer_fits(slot: &Slot, buffer: &Buffer, shape: &Shape) -> Result<()> {
    buffer.require_element(slot.element)?;
    let row_len = buffer.row_len();
    let threads = shape.threads_per_env;
    match slot.access {
        Access::Value => return Err(Error::Invalid("it takes a value, not a buffer".to_owned())),
        Access::Whole => return Ok(()),
        Access::ReadRow => {}
        Access::ReadOne => {
            require!(row_len == 1, "it reads one element per env, but got {buffer:?}")
        }
        Access::WriteOne => require!(
            row_len == threads,
            "it writes one element per thread, but {threads} threads per env got {buffer:?}"
        ),
        Access::WriteRow => require!(
            row_len.is_multiple_of(threads),
            "{threads} threads per env cannot share {buffer:?} equally"
        ),
    }
    let shared = buffer.rows() == 1 && !slot.access.is_exclusive();
    require!(
        shared || buffer.rows() == shape.envs,
        "{} envs need a row each, but got {buffer:?}",
        shape.envs
    );
    if slot.access.is_exclusive() { buffer.require_writable() } else { Ok(()) }
}
