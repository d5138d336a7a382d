//! Contexts, buffers and channels.

use std::ffi::{c_char, c_void};

use super::*;

/// A line of the plugin's source.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrSite {
    /// The file's name, not terminated; read only during the call.
    pub file: *const c_char,
    /// The length of `file` in bytes.
    pub file_len: u32,
    /// The line, from 1.
    pub line: u32,
}

/// One instance's way to the host, and one stream. It may be copied, kept for the life of the
/// instance and used from any thread, but not from a kernel. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrContext {
    /// The host's functions, which live as long as the process.
    pub host: *const ScrHost,
    /// Names the instance.
    pub instance: u64,
    /// The stream that work is enqueued on.
    pub stream: u64,
    /// The number of envs in the batch.
    pub envs: usize,
}

/// Names device memory: `rows` rows of `row_len` elements. Only a kernel sees an address.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScrBuffer {
    /// 0 for no buffer, which a failed call returns.
    pub id: u64,
    /// The number of envs, or 1 for a row that all envs share.
    pub rows: usize,
    /// The elements in each row.
    pub row_len: usize,
}

/// Declares an output channel or a bound input.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrChannel {
    /// `sizeof(ScrChannel)`
    pub size: usize,
    /// Unique among the plugin's channels.
    pub name: *const c_char,
    /// The type of each element.
    pub element: ScrType,
    /// Any of the channel flags, such as `SCR_NON_FINITE`.
    pub flags: u32,
    /// The `rank` lengths of one env's row-major array.
    pub shape: *const usize,
    /// 0 for one element per env; at most 8.
    pub rank: usize,
    /// An earlier integer channel that says how much of the first axis is real, or none.
    pub count: ScrBuffer,
    /// The least count of a valid env.
    pub min_count: usize,
    /// The greatest count; 0 means the length of the first axis.
    pub max_count: usize,
    /// The element that fills the slots past the count, or null if they are unspecified.
    pub padding: *const c_void,
    /// One of `SCR_CARRY_*` for an attribute, and else 0.
    pub carry: u32,
    /// Two elements, with the least and the greatest value of each lane, or null.
    pub range: *const c_void,
    /// What a field is to an environment, such as `SCR_TRUNCATION`, or 0. This and the fields after
    /// it need a host with `SCR_HAS_ROLES`.
    pub role: u32,
    /// The name of the observation or the action that the role is about, or null.
    pub about: *const c_char,
    /// The least value of each element, in place of `range`. An output's may be infinite.
    pub lows: *const c_void,
    /// The greatest value of each element.
    pub highs: *const c_void,
    /// The length of `lows` and of `highs`, which repeat to fill the row; 0 if there are none.
    pub range_count: usize,
}

/// What `ScrHost.describe` says of a channel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrChannelInfo {
    /// `sizeof(ScrChannelInfo)`, which the plugin sets.
    pub size: usize,
    /// The channel's name, terminated, or empty if there is no such channel.
    pub name: [u8; 208],
    /// The type of each element.
    pub element: ScrType,
    /// The channel's flags, such as `SCR_OPEN`.
    pub flags: u32,
    /// One of `SCR_CARRY_*` for an attribute, and else 0.
    pub carry: u32,
    /// How many entries of `shape` are used.
    pub rank: u32,
    /// The lengths of one env's array.
    pub shape: [usize; 8],
}
