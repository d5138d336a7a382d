//! A Python env as a component.

use std::sync::Arc;

use pyo3::prelude::*;
use scrutineer::checks::internal::Witness;
use scrutineer::host::device::Value;
use scrutineer::language::Script;
use scrutineer::sdk::abi::EpisodeRules;
use scrutineer::sdk::{
    self, Builder, Channel, Component, Declaration, Element, EnvBuilder, Instance, Plugin, Resets,
};

use crate::failure::{Fault, call};
use crate::loaded::{Description, Loaded};
use crate::player::{self, Parts, Player};
use crate::witness;

/// The Python class of this name.
#[derive(FromPyObject)]
struct Layout {
    observations: Vec<Field>,
    actions: Vec<Field>,
    /// The place of each action that has a mask, and the flags of all agents in that mask.
    masks: Vec<(usize, usize)>,
    agent_names: Vec<String>,
    /// Whether the env starts its next episodes by itself, and whether it does so in the same step.
    resets_itself: bool,
    has_finals: bool,
    has_alive: bool,
}

/// The Python class of this name.
#[derive(FromPyObject)]
struct Field {
    name: String,
    dtype: String,
    shape: Vec<usize>,
    lows: Vec<f64>,
    highs: Vec<f64>,
}

struct Environment {
    declaration: Declaration,
    layout: Layout,
    file: &'static str,
    line: u32,
    line_of_reset: (&'static str, u32),
}

pub(crate) fn script(loaded: &Loaded, description: Description) -> Result<Script, Fault> {
    let layout: Layout = call(|py| loaded.subject.getattr(py, "layout")?.extract(py))?;
    let limit = call(|py| loaded.subject.getattr(py, "limit")?.extract(py))?;
    let resets = if layout.has_finals { Resets::SameStep } else { Resets::NextStep };
    let declaration = loaded.declaration(&description.name).environment(limit).resets(resets);
    let witness = Witness {
        take_new_envs: witness::take_new_envs,
        has_policy: loaded.policy.is_some(),
        agent_names: layout.agent_names.clone().into(),
    };
    let (file, line) = description.file_and_line();
    let line_of_reset = description.line_of_reset();
    let environment = Environment { declaration, layout, file, line, line_of_reset };
    let environment = &*Box::leak(Box::new(environment));
    Ok(Script {
        plugin: Plugin::Component(environment),
        witness: Some(witness),
        waivers: description.waivers,
    })
}

/// Calls `$function::<T>` with `T` as the Rust type of the field's `dtype`.
macro_rules! call_for_dtype {
    ($field:expr, $function:ident $arguments:tt) => {
        match $field.dtype.as_str() {
            "bool" => $function::<bool> $arguments,
            "uint8" => $function::<u8> $arguments,
            "int8" => $function::<i8> $arguments,
            "uint16" => $function::<u16> $arguments,
            "int16" => $function::<i16> $arguments,
            "uint32" => $function::<u32> $arguments,
            "int32" => $function::<i32> $arguments,
            "uint64" => $function::<u64> $arguments,
            "int64" => $function::<i64> $arguments,
            "float32" => $function::<f32> $arguments,
            "float64" => $function::<f64> $arguments,
            other => Err(sdk::Error::refuse(format!("the kit reads no space of {other}"))),
        }
    };
}

impl Component for Environment {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, b: &mut Builder) -> sdk::Result<Instance> {
        let (file, line) = self.line_of_reset;
        let mut builder = EnvBuilder::new(b, self.file, self.line).with_line_of_reset(file, line);
        let parts = Arc::new(self.declare_parts(&mut builder)?);
        let rules = match self.layout.resets_itself {
            true => EpisodeRules::LeaveAlone,
            false => EpisodeRules::ResetInsteadOfStep,
        };
        witness::forget_new_envs();
        builder.finish(&self.declaration, rules, || Ok(Player::new(Arc::clone(&parts))?))
    }
}

impl Environment {
    /// The actions come first, and then the fields in the order in which a player gives them.
    fn declare_parts(&self, builder: &mut EnvBuilder<'_>) -> sdk::Result<Parts> {
        let layout = &self.layout;
        builder.agents(layout.agent_names.len())?;
        for field in &layout.actions {
            call_for_dtype!(field, action(field, builder))?;
        }
        let mut limiters = vec![None; layout.actions.len()];
        for field in &layout.observations {
            call_for_dtype!(field, observation(field, layout.has_finals, builder))?;
            limiters.resize(builder.sizes().len(), field.limiter());
        }
        for &(action, len) in &layout.masks {
            builder.joint_mask(action, len)?;
        }
        builder.reward(f32::MIN..=f32::MAX)?;
        builder.terminal()?;
        builder.truncation()?;
        if layout.has_alive {
            builder.alive()?;
        }
        let sizes: Vec<_> = builder.sizes().map(|(_, bytes)| bytes).collect();
        limiters.resize(sizes.len(), None);
        Ok(Parts { actions: layout.actions.len(), sizes, limiters })
    }
}

impl Field {
    fn channel<T: Element>(&self) -> Channel<T> {
        let nearest = |number: f64| -> T {
            bytemuck::checked::pod_read_unaligned(Value::from_lanes(T::TYPE, [number]).bytes())
        };
        let ranges = self.lows.iter().zip(&self.highs);
        let ranges = ranges.map(|(&low, &high)| nearest(low)..=nearest(high));
        Channel::new(&self.name).shape(self.shape.clone()).within_each(ranges)
    }

    /// An infinity is in a space whose end is one, though the kit takes only finite values.
    fn limiter(&self) -> Option<player::Limiter> {
        let is_open = self.lows.iter().chain(&self.highs).any(|end| end.is_infinite());
        match self.dtype.as_str() {
            "float32" if is_open => Some(player::limit_f32),
            "float64" if is_open => Some(player::limit_f64),
            _ => None,
        }
    }
}

fn action<T: Element>(field: &Field, builder: &mut EnvBuilder<'_>) -> sdk::Result<()> {
    builder.action(field.channel::<T>()).map(drop)
}

fn observation<T: Element>(
    field: &Field,
    has_final: bool,
    builder: &mut EnvBuilder<'_>,
) -> sdk::Result<()> {
    let part = builder.observation(field.channel::<T>())?;
    if has_final {
        builder.final_observation(part)?;
    }
    Ok(())
}
