//! Declares the buffers that an `ScrEnv` asks for.

use scrutineer_sdk::abi::{ScrEnv, ScrSpace, ScrSpaces};
use scrutineer_sdk::{Channel, Element, ElementType, EnvBuilder, Result, ScalarType};

use super::failed;
use crate::abi::read;
use crate::device::Value;

const MAX_MORE_SPACES: usize = 16;
const MAX_SPACE_LEN: usize = 1 << 28;
const MAX_MASK_LEN: f64 = (1 << 24) as f64;

/// The place of each buffer among the parts of the env.
pub(super) struct Parts {
    pub(super) observations: Vec<Observation>,
    pub(super) actions: Vec<Action>,
    pub(super) reward: usize,
    pub(super) terminal: usize,
    pub(super) truncation: Option<usize>,
    pub(super) alive: Option<usize>,
}

pub(super) struct Observation {
    pub(super) current: usize,
    pub(super) last: Option<usize>,
}

pub(super) struct Action {
    pub(super) value: usize,
    pub(super) mask: Option<usize>,
    pub(super) policy: Option<usize>,
}

/// Calls `$function::<T>` with `T` as the Rust type of `$scalar`.
macro_rules! call_for_scalar {
    ($scalar:expr, $function:ident $arguments:tt) => {
        match $scalar {
            ScalarType::Bool => $function::<bool> $arguments,
            ScalarType::U8 => $function::<u8> $arguments,
            ScalarType::I8 => $function::<i8> $arguments,
            ScalarType::U16 => $function::<u16> $arguments,
            ScalarType::I16 => $function::<i16> $arguments,
            ScalarType::U32 => $function::<u32> $arguments,
            ScalarType::I32 => $function::<i32> $arguments,
            ScalarType::U64 => $function::<u64> $arguments,
            ScalarType::I64 => $function::<i64> $arguments,
            ScalarType::F32 => $function::<f32> $arguments,
            ScalarType::F64 => $function::<f64> $arguments,
        }
    };
}

impl Parts {
    /// # Safety
    /// The pointers of `table` must be null or lead to what the ABI says.
    pub(super) unsafe fn declare(table: &ScrEnv, builder: &mut EnvBuilder<'_>) -> Result<Self> {
        builder.agents(table.agents.max(1))?;
        // SAFETY: passed on from the caller.
        let (observation_spaces, action_spaces) = unsafe {
            let observations = with_more(table.observations, table.more_observations);
            (read_all(observations, "observation")?, read_all(actions(table), "action")?)
        };
        let mut observations = Vec::new();
        for space in &observation_spaces {
            observations.push(call_for_scalar!(space.scalar, observation(space, table, builder))?);
        }
        let mut actions = Vec::new();
        for space in &action_spaces {
            actions.push(call_for_scalar!(space.scalar, action(space, table, builder))?);
        }
        let rewards = match table.rewards {
            [0.0, 0.0] => f32::NEG_INFINITY..=f32::INFINITY,
            [least, greatest] => least..=greatest,
        };
        Ok(Self {
            observations,
            actions,
            reward: builder.reward(rewards)?.index(),
            terminal: builder.terminal()?.index(),
            truncation: if table.truncates { Some(builder.truncation()?.index()) } else { None },
            alive: if table.agents_leave { Some(builder.alive()?.index()) } else { None },
        })
    }
}

/// All of an env's actions.
///
/// # Safety
/// `table.more_actions` must keep the rules of the ABI.
pub(super) unsafe fn actions(table: &ScrEnv) -> crate::Result<Vec<ScrSpace>> {
    // SAFETY: passed on from the caller.
    unsafe { with_more(table.actions, table.more_actions) }
}

/// # Safety
/// `more` must keep the rules of the ABI.
unsafe fn with_more(first: ScrSpace, more: ScrSpaces) -> crate::Result<Vec<ScrSpace>> {
    // SAFETY: passed on from the caller.
    let more = unsafe { read::array(more.spaces, more.count, MAX_MORE_SPACES, "further spaces") }?;
    Ok([&[first], more].concat())
}

/// An `ScrSpace`, with what it points to.
struct Space {
    name: String,
    scalar: ScalarType,
    len: usize,
    ranges: Ranges,
    is_discrete: bool,
    is_masked: bool,
}

enum Ranges {
    Any,
    One([f64; 2]),
    Each(Vec<[f64; 2]>),
}

/// Reads spaces of one `kind`, which is also the name of the first if it has none.
///
/// # Safety
/// The pointers of each space must be null or lead to what the ABI says.
unsafe fn read_all(spaces: crate::Result<Vec<ScrSpace>>, kind: &str) -> Result<Vec<Space>> {
    let mut all = Vec::new();
    for raw in spaces.map_err(failed)? {
        let name = if all.is_empty() && raw.name.is_null() {
            kind.to_owned()
        } else {
            // SAFETY: passed on from the caller.
            unsafe { read::name(raw.name, &format!("further {kind}")) }.map_err(failed)?
        };
        let element = ElementType::from_code(raw.element);
        let Some(element) = element.filter(|element| element.lanes() == 1 && raw.len > 0) else {
            return Err(failed(format!("`{name}` needs a scalar type and a `len`")));
        };
        all.push(Space {
            name,
            scalar: element.scalar(),
            len: raw.len,
            // SAFETY: passed on from the caller.
            ranges: unsafe { read_ranges(&raw) }.map_err(failed)?,
            is_discrete: raw.discrete,
            is_masked: raw.masked,
        });
    }
    Ok(all)
}

/// # Safety
/// `lows` and `highs` must be null or point to `len` numbers.
unsafe fn read_ranges(raw: &ScrSpace) -> crate::Result<Ranges> {
    if raw.lows.is_null() && raw.highs.is_null() {
        // One range for all elements must be finite.
        let most = f64::from(f32::MAX);
        let is_any = [raw.low, raw.high] == [0.0; 2] || (raw.low < -most && raw.high > most);
        let range = [raw.low.max(-most), raw.high.min(most)];
        return Ok(if is_any { Ranges::Any } else { Ranges::One(range) });
    }
    let read_ends = |each: *const f64, all: f64| -> crate::Result<Vec<f64>> {
        if each.is_null() {
            return Ok(vec![all; raw.len.min(MAX_SPACE_LEN)]);
        }
        // SAFETY: passed on from the caller.
        Ok(unsafe { read::array(each, raw.len, MAX_SPACE_LEN, "ends of ranges") }?.to_vec())
    };
    let ranges = read_ends(raw.lows, raw.low)?.into_iter().zip(read_ends(raw.highs, raw.high)?);
    Ok(Ranges::Each(ranges.map(<[f64; 2]>::from).collect()))
}

impl Space {
    fn channel<T: Element>(&self) -> Channel<T> {
        let mut channel = Channel::new(&self.name);
        if self.len != 1 {
            channel = channel.shape([self.len]);
        }
        if self.is_discrete {
            channel = channel.discrete();
        }
        match &self.ranges {
            Ranges::Any => channel,
            Ranges::One([low, high]) => channel.within(nearest(*low), nearest(*high)),
            Ranges::Each(all) => {
                channel.within_each(all.iter().map(|&[low, high]| nearest(low)..=nearest(high)))
            }
        }
    }

    /// The number of values of all its elements together.
    fn mask_len(&self) -> Result<usize> {
        let values = |[low, high]: &[f64; 2]| high.floor() - low.ceil() + 1.0;
        let len = match &self.ranges {
            Ranges::Any => 2.0 * self.len as f64,
            Ranges::One(range) => values(range) * self.len as f64,
            Ranges::Each(all) => all.iter().map(values).sum(),
        };
        if len > MAX_MASK_LEN {
            let name = &self.name;
            return Err(failed(format!("`{name}` has over {MAX_MASK_LEN} values to mask")));
        }
        Ok(len as usize)
    }
}

fn nearest<T: Element>(number: f64) -> T {
    bytemuck::checked::pod_read_unaligned(Value::from_lanes(T::TYPE, [number]).bytes())
}

fn observation<T: Element>(
    space: &Space,
    table: &ScrEnv,
    builder: &mut EnvBuilder<'_>,
) -> Result<Observation> {
    let current = builder.observation(space.channel::<T>())?;
    let mut last = None;
    if table.gives_final_observations {
        last = Some(builder.final_observation(current)?.index());
    }
    Ok(Observation { current: current.index(), last })
}

fn action<T: Element>(
    space: &Space,
    table: &ScrEnv,
    builder: &mut EnvBuilder<'_>,
) -> Result<Action> {
    if matches!(space.ranges, Ranges::Any) && space.scalar != ScalarType::Bool {
        let name = &space.name;
        return Err(failed(format!("`{name}` needs a `low` and a `high` to be drawn from")));
    }
    let value = builder.action(space.channel::<T>())?;
    let mut action = Action { value: value.index(), mask: None, policy: None };
    if space.is_masked {
        action.mask = Some(builder.mask(value, space.mask_len()?)?.index());
    }
    if table.policy.is_some() {
        action.policy = Some(builder.policy(value)?.index());
    }
    Ok(action)
}
