//! Domains: the channels, slots and default pipeline that a family of plugins shares.

use super::{IntoPlugin, Plugin};
use crate::data::{Element, ElementType};

/// A pipeline of slots, the types of its channels, and the fields of its result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Domain {
    /// The name that plugins give in [`Declaration::slot`](crate::Declaration::slot).
    pub name: String,
    /// The channels whose type is fixed. Any other takes the type that its first writer gives it.
    pub channels: Vec<(String, ElementType)>,
    /// Channels, each with the one whose shape it must have.
    pub shapes: Vec<(String, String)>,
    /// The slots, in the order in which they run.
    pub slots: Vec<Slot>,
    /// What the pipeline commits, besides exported channels.
    pub fields: Vec<Field>,
    /// The names of the domain's own fail bits, from bit 0. At most 16.
    pub fail_bits: Vec<String>,
    /// How to draw the result on a contact sheet, if it can be drawn.
    pub drawing: Option<Drawing>,
}

/// How to draw one env of a result. It names three fields of [`Vec3`](crate::Vec3) points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drawing {
    /// How the two sides are joined.
    pub style: DrawingStyle,
    /// The field with the points of the middle line.
    pub middle: String,
    /// The two fields with the points on either side of the middle line.
    pub sides: [String; 2],
}

/// How the two sides of a [`Drawing`] are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrawingStyle {
    /// The area between the two sides is filled.
    Band,
    /// A bar joins each pair of side points.
    Bars,
}

impl Drawing {
    /// Draws a middle line, and fills the area between two sides.
    pub fn band(
        middle: impl Into<String>,
        one_side: impl Into<String>,
        other_side: impl Into<String>,
    ) -> Self {
        let sides = [one_side.into(), other_side.into()];
        Self { style: DrawingStyle::Band, middle: middle.into(), sides }
    }

    /// Draws a middle line, and a bar between each pair of side points.
    pub fn bars(
        middle: impl Into<String>,
        one_side: impl Into<String>,
        other_side: impl Into<String>,
    ) -> Self {
        Self { style: DrawingStyle::Bars, ..Self::band(middle, one_side, other_side) }
    }
}

/// One array of a pipeline's result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// The field's name in the result.
    pub name: String,
    /// The channel whose last version the field holds.
    pub channel: String,
    /// Whether the field says why an env is invalid, and so is never poisoned.
    pub is_diagnostic: bool,
}

impl Domain {
    /// A domain with nothing in it.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            channels: Vec::new(),
            shapes: Vec::new(),
            slots: Vec::new(),
            fields: Vec::new(),
            fail_bits: Vec::new(),
            drawing: None,
        }
    }

    /// Fixes the type of these channels.
    pub fn channels<T: Element>(mut self, names: &[&str]) -> Self {
        self.channels.extend(names.iter().map(|&name| (name.to_owned(), T::TYPE)));
        self
    }

    /// Requires these channels to have the shape of `model`, which is written before them.
    pub fn shaped_like(mut self, model: &str, names: &[&str]) -> Self {
        self.shapes.extend(names.iter().map(|&name| (name.to_owned(), model.to_owned())));
        self
    }

    /// Appends a slot.
    pub fn slot(mut self, slot: Slot) -> Self {
        self.slots.push(slot);
        self
    }

    /// Adds the last version of `channel` to the result, as `name`.
    pub fn field(self, name: &str, channel: &str) -> Self {
        self.with_field(name, channel, false)
    }

    /// Adds the last version of `channel` to the result, as a field that says why an env is invalid
    /// and so is never poisoned.
    pub fn diagnostic(self, name: &str, channel: &str) -> Self {
        self.with_field(name, channel, true)
    }

    /// Reserves the next fail bits for these names.
    pub fn fail_bits(mut self, names: &[&str]) -> Self {
        self.fail_bits.extend(names.iter().map(|&name| name.to_owned()));
        self
    }

    /// Says how to draw the result on a contact sheet.
    pub fn drawn_as(mut self, drawing: Drawing) -> Self {
        self.drawing = Some(drawing);
        self
    }

    fn with_field(mut self, name: &str, channel: &str, is_diagnostic: bool) -> Self {
        self.fields.push(Field { name: name.into(), channel: channel.into(), is_diagnostic });
        self
    }
}

/// One place in a pipeline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slot {
    /// The slot's name, which is unique in its domain.
    pub name: String,
    /// The plugin that fills the slot unless the user chooses otherwise.
    pub default: Plugin<'static>,
    /// The plugin that fills the slot while doing as little as possible, if there is one.
    pub neutral: Option<Plugin<'static>>,
    /// Parameters of the pipeline, each with a value at which even the neutral plugin has most envs
    /// accepted.
    pub eased: Vec<(String, String)>,
    /// The channels that the slot's plugins may write. In a name, `*` stands for any text.
    pub writes: Vec<String>,
    /// Ports and the channels that they lead to here, unless the user wires them otherwise.
    pub wires: Vec<(String, String)>,
    /// A channel that, if it is already written, makes the default plugin needless.
    pub provides: Option<String>,
    /// Whether the slot's plugins are there to reject envs. They then run after the default, not in
    /// its place.
    pub judges: bool,
}

impl Slot {
    /// A slot that `default` fills, and whose plugins may write `writes`.
    pub fn new<W: ?Sized>(
        name: impl Into<String>,
        default: impl IntoPlugin<'static, W>,
        writes: &[&str],
    ) -> Self {
        Self {
            name: name.into(),
            default: default.into_plugin(),
            neutral: None,
            eased: Vec::new(),
            writes: writes.iter().map(|&pattern| pattern.to_owned()).collect(),
            wires: Vec::new(),
            provides: None,
            judges: false,
        }
    }

    /// Names the plugin that does as little as possible. It tells whether a stage is to blame when
    /// no env is valid.
    pub fn neutral<W: ?Sized>(mut self, plugin: impl IntoPlugin<'static, W>) -> Self {
        self.neutral = Some(plugin.into_plugin());
        self
    }

    /// Names a setting at which most envs are accepted even with the neutral plugin. A stage is
    /// blamed only if none is accepted there either.
    pub fn eased_by(mut self, param: &str, value: &str) -> Self {
        self.eased.push((param.to_owned(), value.to_owned()));
        self
    }

    /// Leads a port to another channel, so that a plugin of another domain fits here.
    pub fn wire(mut self, port: &str, channel: &str) -> Self {
        self.wires.push((port.to_owned(), channel.to_owned()));
        self
    }

    /// Leaves the default plugin out if an earlier one has written `channel`. A plugin that the
    /// user has chosen or set up overrides it instead.
    pub fn provides(mut self, channel: &str) -> Self {
        self.provides = Some(channel.to_owned());
        self
    }

    /// Says that the slot's plugins are there to reject envs, and run after the default.
    pub fn judges(mut self) -> Self {
        self.judges = true;
        self
    }
}
