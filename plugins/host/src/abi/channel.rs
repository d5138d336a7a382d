//! Carries the layout of a channel across the ABI, in both directions.

use std::mem::offset_of;

use scrutineer_sdk::abi::*;
use scrutineer_sdk::{Carry, Role};

use super::declaration::require_flags;
use super::read;
use crate::device::Value;
use crate::error::require;
use crate::{ChannelLayout, Count, LaneRanges, Result};

pub(super) const MAX_RANK: usize = 8;

const CHANNEL_FLAGS: u32 =
    SCR_NON_FINITE | SCR_VALIDITY | SCR_EXPORTED | SCR_OPEN | SCR_DOCUMENT | SCR_DISCRETE;

/// The size of an `ScrChannel` that ends before `role`, as the first of ABI version 1 did.
const MIN_CHANNEL_SIZE: usize = offset_of!(ScrChannel, role);

/// A channel as a plugin declares it.
pub(super) struct DeclaredChannel {
    /// The name of the channel that counts it is still empty.
    pub(super) layout: ChannelLayout,
    /// The id of the buffer that counts it.
    pub(super) count_id: Option<u64>,
}

/// # Safety
/// `raw` and its pointers must be null or lead to what the ABI says.
pub(super) unsafe fn read_channel(raw: *const ScrChannel) -> Result<DeclaredChannel> {
    // SAFETY: passed on from the caller, and zero is a value of every field.
    let raw = unsafe { read::sized_since(raw, &[MIN_CHANNEL_SIZE], "ScrChannel") }?;
    // SAFETY: passed on from the caller.
    let mut layout = unsafe {
        let shape = read::array(raw.shape, raw.rank, MAX_RANK, "axes")?;
        let element = read::element(raw.element)?;
        let range = read_range(&raw)?;
        let name = read::name(raw.name, "channel")?;
        let padding = read::optional_value(raw.padding, raw.element)?;
        let role = read_role(&raw)?;
        let lane_ranges = read_lane_ranges(&raw, shape)?;
        ChannelLayout {
            padding,
            range,
            role,
            lane_ranges,
            ..ChannelLayout::new(&name, element, shape)
        }
    };

    require_flags(raw.flags, CHANNEL_FLAGS)?;
    layout.allows_non_finite = raw.flags & SCR_NON_FINITE != 0;
    layout.is_validity = raw.flags & SCR_VALIDITY != 0;
    layout.is_exported = raw.flags & SCR_EXPORTED != 0;
    layout.is_open = raw.flags & SCR_OPEN != 0;
    layout.is_document = raw.flags & SCR_DOCUMENT != 0;
    layout.is_discrete = raw.flags & SCR_DISCRETE != 0;

    layout.carry = Carry::from_code(raw.carry);
    require!(
        layout.carry.is_some() || raw.carry == 0,
        "{} is no `carry`: use 0 or SCR_CARRY_*",
        raw.carry
    );

    if raw.count.id == 0 {
        return Ok(DeclaredChannel { layout, count_id: None });
    }
    let first_axis = layout.shape.first().copied().unwrap_or(0);
    let max_count = if raw.max_count == 0 { first_axis } else { raw.max_count };
    layout.count = Some(Count { channel: String::new(), bounds: raw.min_count..=max_count });
    Ok(DeclaredChannel { layout, count_id: Some(raw.count.id) })
}

/// # Safety
/// `raw.range` must be null or point to two elements of type `raw.element`.
unsafe fn read_range(raw: &ScrChannel) -> Result<Option<[Value; 2]>> {
    if raw.range.is_null() {
        return Ok(None);
    }
    let size = read::element(raw.element)?.size();
    // SAFETY: passed on from the caller.
    unsafe {
        let least = read::value(raw.range, raw.element)?;
        let greatest = read::value(raw.range.byte_add(size), raw.element)?;
        Ok(Some([least, greatest]))
    }
}

/// # Safety
/// `raw.about` must be null or a terminated string.
unsafe fn read_role(raw: &ScrChannel) -> Result<Option<Role>> {
    // SAFETY: passed on from the caller.
    let about = unsafe { read::optional_name(raw.about, "channel") }?;
    let role = Role::from_code(raw.role, about);
    require!(
        role.is_some() || raw.role == 0,
        "{} is no `role`, or one that needs `about`: use one such as SCR_TRUNCATION",
        raw.role
    );
    Ok(role)
}

/// # Safety
/// `raw.lows` and `raw.highs` must be null or point to `raw.range_count` elements each.
unsafe fn read_lane_ranges(raw: &ScrChannel, shape: &[usize]) -> Result<Option<LaneRanges>> {
    let count = raw.range_count;
    if count == 0 {
        return Ok(None);
    }
    let element = read::element(raw.element)?;
    let row_len = ChannelLayout::new("", element, shape).row_len();
    require!(row_len.is_multiple_of(count), "{count} ranges do not fill a row of {row_len}");
    let len = count.saturating_mul(element.size());
    // SAFETY: passed on from the caller.
    let (lows, highs) = unsafe { (read::bytes(raw.lows, len)?, read::bytes(raw.highs, len)?) };
    let scalar = element.scalar();
    let pairs = lows.chunks(scalar.size()).zip(highs.chunks(scalar.size()));
    let ranges = pairs.map(|(low, high)| [low, high].map(|end| Value::number(scalar, end)));
    LaneRanges::new(ranges.collect()).map(Some)
}

/// What a plugin is told about a channel that it could read.
pub(super) fn channel_info(layout: &ChannelLayout) -> Result<ScrChannelInfo> {
    let ChannelLayout { name, shape, .. } = layout;
    require!(shape.len() <= MAX_RANK, "`{name}` has more than {MAX_RANK} axes");
    read::require_name(name, "channel")?;
    let mut info = ScrChannelInfo::none();
    info.name[..name.len()].copy_from_slice(name.as_bytes());
    info.shape[..shape.len()].copy_from_slice(shape);
    info.rank = shape.len() as u32;
    info.element = layout.element.code();
    info.carry = layout.carry.map_or(0, |carry| carry as u32);
    info.flags = flags_of(layout);
    Ok(info)
}

fn flags_of(layout: &ChannelLayout) -> u32 {
    let flag_if = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    flag_if(layout.allows_non_finite, SCR_NON_FINITE)
        | flag_if(layout.is_validity, SCR_VALIDITY)
        | flag_if(layout.is_exported, SCR_EXPORTED)
        | flag_if(layout.is_open, SCR_OPEN)
        | flag_if(layout.is_document, SCR_DOCUMENT)
        | flag_if(layout.is_discrete, SCR_DISCRETE)
}
