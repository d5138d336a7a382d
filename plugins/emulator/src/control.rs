//! What the kit tells the emulator, and what it hears back.
//!
//! The library and the kit are built from the same copy of this file, so nothing here has a version.

use std::ffi::c_void;
use std::fmt;

/// The compute capability that the emulator presents. It is the oldest that NVRTC 13 knows.
pub const ARCHITECTURE: u32 = 75;
/// The instructions that the warps of one block may run between them, unless others are chosen.
pub const DEFAULT_BUDGET: u64 = 1 << 29;
/// The name of the library's static [`Controls`].
pub const CONTROLS: &str = "SCRUTINEER_EMULATOR_CONTROLS";

/// The emulator's own functions.
#[repr(C)]
pub struct Controls {
    /// Says whether the calling thread sees the emulated device. Gives what held before. To other
    /// threads the driver has no device, so that they do not take it for a GPU.
    pub admit_thread: extern "C" fn(is_admitted: bool) -> bool,
    /// Lets every thread of the process see the device.
    pub admit_process: extern "C" fn(),
    /// Sets how the kernels run that the calling thread enqueues or records from now on.
    pub configure: extern "C" fn(settings: &Settings),
    /// Names the allocation at `address`, and confines kernels to `bytes` bytes from there.
    pub describe: extern "C" fn(address: u64, bytes: usize, label: &Name),
    /// Takes the finding behind the last error that a kernel caused for the calling thread, if there
    /// is one. Unlike a GPU, the emulator can be used again after such an error.
    pub take_finding: extern "C" fn(finding: &mut Finding) -> bool,
    /// Gives `__device__` variables their first values again, in each module whose variables the
    /// host has never asked for.
    pub reset_variables: extern "C" fn(),
    /// Has `note` called now and then while a kernel runs, on the thread that runs it.
    pub on_progress: extern "C" fn(note: extern "C" fn()),
    /// Whether the emulator made this `CUstream`.
    pub owns_stream: extern "C" fn(stream: *mut c_void) -> bool,
}

/// The order in which blocks, warps and the lanes of an atomic operation run.
#[repr(C, u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// From the first to the last.
    #[default]
    Forwards,
    /// From the last to the first.
    Backwards,
    /// In an order drawn from this seed.
    Shuffled(u64),
}

/// Something that a kernel can read without having set it.
#[repr(C, u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unset {
    /// None of these.
    #[default]
    Nothing,
    /// All of these, apart from the absent lanes and a buffer.
    KernelMemory,
    /// A block's shared memory.
    Shared,
    /// A thread's local memory.
    Local,
    /// A thread's registers.
    Registers,
    /// What a shuffle reads from a lane that takes no part in it.
    AbsentLanes,
    /// The buffer with this name, which the host has filled with the marker.
    Buffer(Name),
}

/// Legal code that can make a result differ. A launch can stop at it, to give the line.
#[repr(u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Suspect {
    /// No such code.
    #[default]
    Nothing,
    /// A write to a `__device__` variable.
    WrittenVariable,
    /// The index of a block in a value that is stored.
    PlaceInGrid,
    /// Atomic operations on the same bytes whose order matters. Races must be tracked.
    Order,
}

/// How kernels run.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The order of blocks, warps and lanes.
    pub order: Order,
    /// Whether a race is a finding.
    pub tracks_races: bool,
    /// What holds the marker at first. All else holds zeros.
    pub poisoned: Unset,
    /// The bytes that fill it, again and again.
    pub marker: [u8; 8],
    /// Whether the first read of the marker from there is a finding. Correct code may copy unset
    /// values about, so this is for finding the line once a result has been seen to depend on one.
    pub stops_at_marker: bool,
    /// The legal code that is a finding.
    pub suspect: Suspect,
    /// The instructions that the warps of one block may run between them.
    pub budget: u64,
    /// A number that findings repeat, by which the host knows the launch. It is 0 for none.
    pub tag: u64,
}

impl Settings {
    /// Runs forwards over zeros, and tracks no races.
    pub const PLAIN: Self = Self {
        order: Order::Forwards,
        tracks_races: false,
        poisoned: Unset::Nothing,
        marker: [0; 8],
        stops_at_marker: false,
        suspect: Suspect::Nothing,
        budget: DEFAULT_BUDGET,
        tag: 0,
    };
}

impl Default for Settings {
    fn default() -> Self {
        Self::PLAIN
    }
}

/// The kinds of [`Finding`].
#[repr(u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    /// The kernel has something that the emulator does not run. That is no fault of the kernel's.
    #[default]
    Unsupported,
    /// An access outside any buffer or variable, or a write to one that is read-only.
    Stray,
    /// An access at an address that is no multiple of its size.
    Misaligned,
    /// Two threads touch the same bytes in no fixed order.
    Race,
    /// A barrier or a warp's collective operation is misused.
    Sync,
    /// A read of what was never set.
    Unset,
    /// A block has used up its budget.
    Endless,
    /// A `trap`, or a failed `assert`.
    Trap,
    /// The code that the settings [suspect](Suspect).
    Suspect,
}

/// Why a kernel did not run to its end.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Finding {
    /// What kind of thing happened.
    pub fault: Fault,
    /// What happened, with the threads and the lines, but without the kernel's name.
    pub message: Text<1024>,
    /// The name of the kernel's entry.
    pub entry: Name,
    /// The source file. It is empty if the PTX names none, and the line is then one of the PTX.
    pub file: Text<512>,
    /// The line, counted from 1.
    pub line: u32,
    /// The buffer or variable, if the finding is about one.
    pub buffer: Name,
    /// The thread's linear index in the grid, or `u64::MAX` if no thread is to blame.
    pub thread: u64,
    /// The tag of the launch's [`Settings`].
    pub tag: u64,
}

/// The name of a buffer or of an entry.
pub type Name = Text<128>;

/// Text of up to `N` bytes, which can pass between libraries that share no heap.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Text<const N: usize> {
    len: usize,
    bytes: [u8; N],
}

impl<const N: usize> Text<N> {
    /// As much of `text` as fits.
    pub fn new(text: &str) -> Self {
        let mut len = text.len().min(N);
        while !text.is_char_boundary(len) {
            len -= 1;
        }
        let mut bytes = [0; N];
        bytes[..len].copy_from_slice(&text.as_bytes()[..len]);
        Self { len, bytes }
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.bytes[..self.len]).expect("it was cut between characters")
    }
}

impl<const N: usize> Default for Text<N> {
    fn default() -> Self {
        Self::new("")
    }
}

impl<const N: usize> fmt::Debug for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
