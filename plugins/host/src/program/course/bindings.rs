//! The inputs that a simulator writes before each step.

use crate::device::Value;
use crate::error::require;
use crate::program::Outputs;
use crate::{Buffer, ChannelLayout, Device, Result, Stream, Unknown};

#[derive(Clone)]
struct Binding {
    layout: ChannelLayout,
    buffer: Buffer,
    /// The first component that asked for it.
    user: String,
    fallback: Option<Value>,
    /// Whether the simulator has bound or filled it.
    is_set: bool,
}

impl Binding {
    /// Lets another component use this input, and keeps to what both expect of it.
    fn share(&mut self, layout: &ChannelLayout, fallback: Option<Value>) -> Result<()> {
        let ChannelLayout { name, element, .. } = layout;
        let row_len = layout.row_len();
        require!(
            self.buffer.element() == *element && self.buffer.row_len() == row_len,
            "the input `{name}` has {row_len} {element} per env here, but {} {} for `{}`: wire one to another name",
            self.buffer.row_len(),
            self.buffer.element(),
            self.user
        );
        // One buffer cannot hold two fallbacks, so the simulator must then give the input.
        if self.fallback != fallback {
            self.fallback = None;
        }
        self.layout.allows_non_finite &= layout.allows_non_finite;
        self.layout.range = match (self.layout.range, layout.range) {
            (Some(earlier), Some(new)) => Some(overlap(earlier, new)),
            (earlier, new) => earlier.or(new),
        };
        Ok(())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Bindings(Vec<Binding>);

impl Bindings {
    /// The buffer of an input that `user` asks for, which is new unless another has asked before.
    pub(super) fn request(
        &mut self,
        user: &str,
        layout: ChannelLayout,
        fallback: Option<Value>,
        stream: &Stream,
        envs: usize,
    ) -> Result<Buffer> {
        if let Some(shared) = self.0.iter_mut().find(|binding| binding.layout.name == layout.name) {
            shared.share(&layout, fallback)?;
            return Ok(shared.buffer.read_only());
        }
        let buffer = stream.device().alloc(&layout.name, layout.element, envs, layout.row_len())?;
        if let Some(value) = fallback {
            stream.fill(&buffer, value)?;
        }
        let handle = buffer.read_only();
        self.0.push(Binding { layout, buffer, user: user.to_owned(), fallback, is_set: false });
        Ok(handle)
    }

    pub(crate) fn all(&self) -> Outputs {
        self.0.iter().map(|binding| (binding.layout.clone(), binding.buffer.clone())).collect()
    }

    pub(super) fn fallback(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.0[self.find(name)?].fallback)
    }

    pub(super) fn buffer(&self, name: &str) -> Result<Buffer> {
        Ok(self.0[self.find(name)?].buffer.read_only())
    }

    pub(super) fn bind(&mut self, name: &str, buffer: &Buffer, device: &Device) -> Result<()> {
        let index = self.find(name)?;
        let binding = &mut self.0[index];
        binding.layout.require_held_by(buffer, device, binding.buffer.rows())?;
        binding.buffer = buffer.clone();
        binding.is_set = true;
        Ok(())
    }

    pub(super) fn fill(
        &mut self,
        name: &str,
        fill: impl FnOnce(&Buffer) -> Result<()>,
    ) -> Result<()> {
        let index = self.find(name)?;
        fill(&self.0[index].buffer)?;
        self.0[index].is_set = true;
        Ok(())
    }

    pub(super) fn require_complete(&self) -> Result<()> {
        for Binding { layout, user, fallback, is_set, .. } in &self.0 {
            require!(
                *is_set || fallback.is_some(),
                "the input `{}` of `{user}` is missing: give it with `bind` or `set_input`",
                layout.name
            );
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<usize> {
        let names = self.0.iter().map(|binding| &binding.layout.name);
        let found = names.clone().position(|known| known == name);
        found.ok_or_else(|| Unknown::new("input", name, names).into())
    }
}

/// The values that two components both expect.
fn overlap([low, high]: [Value; 2], [other_low, other_high]: [Value; 2]) -> [Value; 2] {
    [per_lane(low, other_low, f64::max), per_lane(high, other_high, f64::min)]
}

/// Combines two values lane by lane.
fn per_lane(one: Value, other: Value, pick: fn(f64, f64) -> f64) -> Value {
    let lanes = one.lanes().zip(other.lanes()).map(|(a, b)| pick(a, b));
    Value::from_lanes(one.element(), lanes)
}
