//! The domains that a library brings.

use std::ffi::c_char;

use super::*;

/// Two strings, whose meaning is given by the field that holds them. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrPair {
    /// The first string.
    pub key: *const c_char,
    /// The second string.
    pub value: *const c_char,
}

/// Fixes the type of one channel of a domain. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrChannelType {
    /// The channel's name.
    pub name: *const c_char,
    /// The type of each element.
    pub element: ScrType,
}

/// One place in a domain's pipeline.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrDomainSlot {
    /// `sizeof(ScrDomainSlot)`, which is also the stride of an array of them.
    pub size: usize,
    /// The slot's name, which is unique in its domain.
    pub name: *const c_char,
    /// The plugin that fills the slot unless the user chooses another. It need not be exported.
    pub default_plugin: *const ScrPlugin,
    /// The plugin that fills the slot while doing as little as possible, or null.
    pub neutral_plugin: *const ScrPlugin,
    /// The channels that the slot's plugins may write. In a name, `*` stands for any text.
    pub writes: ScrNames,
    /// Parameters, each with a value at which even the neutral plugin has most envs accepted.
    pub eased: *const ScrPair,
    /// The length of `eased`; at most 1,024.
    pub eased_count: usize,
    /// Ports, each with the channel that it leads to in this slot.
    pub wires: *const ScrPair,
    /// The length of `wires`; at most 1,024.
    pub wire_count: usize,
    /// A channel that, if it is already written, makes the default plugin needless; or null.
    pub provides: *const c_char,
    /// `SCR_JUDGES` or 0.
    pub flags: u32,
}

/// One array of a pipeline's result.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrField {
    /// `sizeof(ScrField)`, which is also the stride of an array of them.
    pub size: usize,
    /// The field's name, which is unique in the result.
    pub name: *const c_char,
    /// The channel whose last version the field holds.
    pub channel: *const c_char,
    /// `SCR_DIAGNOSTIC` or 0.
    pub flags: u32,
}

/// How to draw one env of a result. It names three fields whose elements are three floats.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrDrawing {
    /// `sizeof(ScrDrawing)`
    pub size: usize,
    /// `SCR_DRAW_BAND` or `SCR_DRAW_BARS`.
    pub style: u32,
    /// The field with the points of the middle line.
    pub middle: *const c_char,
    /// The two fields with the points on either side of the middle line.
    pub sides: [*const c_char; 2],
}

/// Declares a domain: a pipeline of slots, the types of its channels, and the fields of its result.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrDomain {
    /// `sizeof(ScrDomain)`
    pub size: usize,
    /// The name that plugins give as `ScrPlugin.domain`. It is unique in the library.
    pub name: *const c_char,
    /// The slots, in the order in which they run.
    pub slots: *const ScrDomainSlot,
    /// The length of `slots`; from 1 to 1,024.
    pub slot_count: usize,
    /// What the pipeline commits, besides exported channels.
    pub fields: *const ScrField,
    /// The length of `fields`; at most 1,024.
    pub field_count: usize,
    /// The channels whose type is fixed. Any other takes the type that its first writer gives it.
    pub channels: *const ScrChannelType,
    /// The length of `channels`; at most 1,024.
    pub channel_count: usize,
    /// Channels, each with the channel whose shape it must have.
    pub shapes: *const ScrPair,
    /// The length of `shapes`; at most 1,024.
    pub shape_count: usize,
    /// The names of the domain's own fail bits, from bit 0; at most 16.
    pub fail_bits: ScrNames,
    /// How to draw the result, or null.
    pub drawing: *const ScrDrawing,
}
