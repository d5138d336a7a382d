//! A decoded entry, with the functions that it calls.

use std::fmt;
use std::ops::Range;

use super::decode::Suspected;
use super::parse::syntax::Space;
use super::registers::{Mask, Registers, Row};
use super::types::Type;

/// CUDA's limit on the threads of a block.
pub(super) const MAX_THREADS: u32 = 1024;
/// Each shared or local variable lies in the middle of a range of addresses of its own, which has
/// so many bits.
pub(super) const VARIABLE_BITS: u32 = 21;

/// An entry that is ready to run.
#[derive(Default)]
pub struct Kernel {
    pub(super) name: String,
    /// A function comes before those that call it. So the lowest operation is always the one that
    /// others may be waiting for.
    pub(super) ops: Vec<Op>,
    /// The index of the entry's first operation.
    pub(super) start: usize,
    /// For each operation, the index of its file and its line.
    pub(super) lines: Vec<(u32, u32)>,
    pub(super) files: Vec<String>,
    /// The number of rows of each width.
    pub(super) row_counts: [u32; 3],
    /// The rows that no operation writes, and that are the same for all warps of a launch.
    pub(super) launch_inputs: Vec<(Row, Input)>,
    /// The other rows that no operation writes.
    pub(super) warp_inputs: Vec<(Row, Input)>,
    /// The rows that may be read before they are written.
    pub(super) lasting_rows: Vec<Row>,
    /// The number of the accesses that are [`Direct`].
    pub(super) direct_accesses: u32,
    pub(super) parameters: Vec<Range<usize>>,
    pub(super) shared: Layout,
    /// The index of the shared variable whose size a launch gives.
    pub(super) dynamic_shared: Option<usize>,
    pub(super) local: Layout,
    pub(super) max_threads: Option<[u32; 3]>,
    pub(super) required_threads: Option<[u32; 3]>,
    pub(super) written_variable: Option<Suspected>,
    pub(super) place_in_a_value: Option<Suspected>,
}

impl Kernel {
    /// Where each parameter lies among the bytes that a launch is given.
    pub fn parameters(&self) -> &[Range<usize>] {
        &self.parameters
    }

    /// Whether CUDA and the entry's own bounds allow a block with these sides.
    pub fn accepts_block(&self, block: [u32; 3]) -> bool {
        let is_as_required = self.required_threads.is_none_or(|required| required == block);
        is_as_required && (1..=self.max_threads()).contains(&product(block))
    }

    /// The most threads that a block may have.
    pub fn max_threads(&self) -> u32 {
        let bound = self.required_threads.or(self.max_threads);
        bound.map_or(MAX_THREADS, product).min(MAX_THREADS)
    }

    /// The shared memory of a block, without what a launch adds.
    pub fn shared_bytes(&self) -> usize {
        self.shared.bytes
    }

    /// The local memory of a thread.
    pub fn local_bytes(&self) -> usize {
        self.local.bytes
    }

    pub(super) fn source_of(&self, op: usize) -> SourceLine<'_> {
        let (file, line) = self.lines[op];
        SourceLine { file: &self.files[file as usize], line }
    }
}

pub(super) fn product(sides: [u32; 3]) -> u32 {
    sides.into_iter().fold(1, u32::saturating_mul)
}

/// A line of a source file or, if the file is empty, of the PTX.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SourceLine<'a> {
    pub(super) file: &'a str,
    pub(super) line: u32,
}

impl fmt::Display for SourceLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file.rsplit('/').next() {
            None | Some("") => write!(f, "line {} of the PTX", self.line),
            Some(name) => write!(f, "{name}:{}", self.line),
        }
    }
}

/// The variables of a block's shared memory, or of a thread's local memory.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) variables: Vec<Span>,
    pub(super) bytes: usize,
}

/// The bytes of one variable of a [`Layout`].
pub(super) struct Span {
    pub(super) name: String,
    pub(super) offset: usize,
    pub(super) bytes: usize,
}

impl Layout {
    /// The address of the variable with this index, within its space.
    pub(super) fn address_of(index: usize) -> u64 {
        ((index as u64 + 1) << VARIABLE_BITS) + (1 << (VARIABLE_BITS - 1))
    }

    /// The index of the variable that `address` is in or has missed.
    pub(super) fn index_near(&self, address: u64) -> Option<usize> {
        let index = ((address >> VARIABLE_BITS) as usize).checked_sub(1)?;
        (index < self.variables.len()).then_some(index)
    }
}

/// What a row holds from the start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Constant(u64),
    /// So many bytes of the parameters, from an offset.
    Parameter {
        offset: usize,
        bytes: usize,
    },
    /// One of the three sides of a block.
    BlockSide(usize),
    GridSide(usize),
    DynamicSharedBytes,
    /// One of the three coordinates of the block.
    Block(usize),
    Thread(usize),
    Warp,
    Lane,
    /// A mask with the lanes below the thread's own, its own, and those above, as each is chosen.
    LaneMask {
        below: bool,
        own: bool,
        above: bool,
    },
}

impl Input {
    pub(super) fn varies_by_warp(self) -> bool {
        matches!(self, Self::Block(_) | Self::Thread(_) | Self::Warp)
    }
}

/// Sets the active lanes of some row.
pub(super) type Compute = Box<dyn Fn(&mut Registers) + Send + Sync>;

/// One step of a warp. An instruction may take several.
pub(super) struct Op {
    pub(super) guard: Option<Guard>,
    pub(super) action: Action,
}

/// A predicate that picks the lanes of an operation.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    /// The index of the predicate's row.
    pub(super) flag: u32,
    /// All ones if the lanes are those whose predicate is false.
    pub(super) negation: Mask,
}

impl Op {
    /// The lanes of `among` that run it.
    #[inline(always)]
    pub(super) fn picks(&self, among: Mask, registers: &Registers) -> Mask {
        let Some(guard) = self.guard else { return among };
        among & (registers.flags[guard.flag as usize] ^ guard.negation)
    }
}

pub(super) enum Action {
    Compute(Compute),
    Access(Box<Access>),
    Branch(usize),
    /// Each lane goes to the operation whose index it has in this row.
    Jump(Row),
    Exit,
    /// Copies within each thread's local memory, to pass a parameter.
    Pass(Box<(Range<usize>, usize)>),
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
    Fence,
    /// Lets other threads run at the end of this round of a loop.
    Sleep,
    Trap,
    /// The rows have the address of the assertion's text, and its line.
    FailAssertion(Box<[Row; 2]>),
}

/// A load, a store or an atomic operation.
pub(super) struct Access {
    pub(super) kind: AccessKind,
    /// It is `None` for a generic address.
    pub(super) space: Option<Space>,
    pub(super) base: Row,
    pub(super) offset: u64,
    /// Where its space starts among generic addresses, and the bits that an address there has.
    pub(super) space_start: u64,
    pub(super) address_bits: u64,
    pub(super) ty: Type,
    /// The rows that are loaded or stored. An atomic operation has its result and two operands.
    pub(super) values: Vec<Row>,
    pub(super) strength: Strength,
    pub(super) direct: Option<Direct>,
}

/// A plain load or store of one whole register, through an address of 64 bits that may be global.
pub(super) struct Direct {
    /// Its number among the kernel's direct accesses.
    pub(super) index: u32,
    pub(super) is_store: bool,
    /// The index of the wide row with the addresses.
    pub(super) base: u32,
    pub(super) value: Row,
    /// If it loads a word and the next operation loads the word after that, the index of the narrow
    /// row of the latter. Neither then has a guard.
    pub(super) next_word: Option<u32>,
}

/// Makes a new value of the old one and two operands. The flag says whether the memory is shared.
pub(super) type Update = Box<dyn Fn([u64; 3], bool) -> u64 + Send + Sync>;

pub(super) enum AccessKind {
    Load,
    Store,
    Atomic {
        update: Update,
        is_compare_and_swap: bool,
        /// Whether several of them give the same in any order.
        is_order_free: bool,
    },
}

/// How far other threads may rely on an access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strength {
    Plain,
    Volatile,
    Atomic,
}

impl Access {
    /// The generic address that it makes of a lane's `base`.
    #[inline(always)]
    pub(super) fn address(&self, base: u64) -> u64 {
        self.space_start + (base.wrapping_add(self.offset) & self.address_bits)
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        match self.kind {
            AccessKind::Atomic { .. } => self.ty.bytes(),
            _ => self.ty.bytes() * self.values.len(),
        }
    }

    #[inline]
    pub(super) fn writes(&self) -> bool {
        !matches!(self.kind, AccessKind::Load)
    }
}

/// An arrival at one of a block's barriers.
pub(super) struct Barrier {
    pub(super) id: Row,
    /// The number of threads that take part, unless all do.
    pub(super) threads: Option<Row>,
    pub(super) waits: bool,
    /// Whether all threads must be at this one instruction.
    pub(super) is_aligned: bool,
    /// What is made of the threads' predicates, with the rows of the result and of the predicate.
    pub(super) tally: Option<(Tally, Row, Row)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tally {
    Count,
    All,
    Any,
}

/// An operation for which some lanes of a warp wait for each other.
pub(super) struct Collective {
    pub(super) kind: CollectiveKind,
    /// The mask of the lanes that take part.
    pub(super) members: Row,
    /// The value that each lane brings, and two more operands for a shuffle.
    pub(super) sources: [Row; 3],
    /// The result, and a predicate.
    pub(super) targets: [Row; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CollectiveKind {
    Sync,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(Reduction, Type),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// A way to make one integer of two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reduction {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Reduction {
    pub(super) const NAMES: [(&str, Self); 6] = [
        ("add", Self::Add),
        ("min", Self::Min),
        ("max", Self::Max),
        ("and", Self::And),
        ("or", Self::Or),
        ("xor", Self::Xor),
    ];

    pub(super) fn apply(self, ty: Type, a: u64, b: u64) -> u64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Min => ty.integer(a).min(ty.integer(b)) as u64,
            Self::Max => ty.integer(a).max(ty.integer(b)) as u64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}
