//! What a component declares about its source and its state.

use super::Declaration;

/// A field that every source has: a `u64` per env that changes whenever the env is generated. A
/// stateful component that declares it promises to reset an env by itself at the first step after a
/// change.
pub const GENERATION: &str = "generation";

/// What a component reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Reads {
    /// The domain or plugin on which the kit checks the component, unless the user names another.
    pub made_for: Option<String>,
    /// The component whose result is its source, in place of the producer's.
    pub source: Option<String>,
    /// Other components that run before it, whose fields it can read as `NAME.FIELD`.
    pub after: Vec<String>,
    /// The fields that the component cannot do without.
    pub requires: Vec<String>,
    /// The fields that the component reads if they are there.
    pub optional: Vec<String>,
    /// Whether the component takes [open](crate::Channel::open) paths as well as closed loops.
    pub any_topology: bool,
}

impl Reads {
    /// The required fields, and then the optional ones.
    pub fn fields(&self) -> impl Iterator<Item = &str> + Clone {
        self.requires.iter().chain(&self.optional).map(String::as_str)
    }

    /// The components that must run before this one.
    pub fn components(&self) -> impl Iterator<Item = &str> + Clone {
        self.source.as_slice().iter().chain(&self.after).map(String::as_str)
    }
}

/// For components.
impl Declaration {
    /// Names fields that the component cannot do without.
    pub fn requires(mut self, fields: &[&str]) -> Self {
        self.reads.requires.extend(fields.iter().map(|&field| field.to_owned()));
        self
    }

    /// Names fields that the component reads if they are there.
    pub fn optional(mut self, fields: &[&str]) -> Self {
        self.reads.optional.extend(fields.iter().map(|&field| field.to_owned()));
        self
    }

    /// Names the domain, generator or stage on which the kit checks the component. It is `track`
    /// otherwise. A stage with no slot may name the generator or stage before it in the same way.
    pub fn made_for(mut self, producer: impl Into<String>) -> Self {
        self.reads.made_for = Some(producer.into());
        self
    }

    /// Makes another component's result the source. It still has the producer's validity channel
    /// and [`GENERATION`].
    pub fn source(mut self, component: impl Into<String>) -> Self {
        self.reads.source = Some(component.into());
        self
    }

    /// Runs the component after another, whose fields it can then read as `NAME.FIELD`.
    pub fn after(mut self, component: impl Into<String>) -> Self {
        self.reads.after.push(component.into());
        self
    }

    /// Declares that the component takes [open](crate::Channel::open) paths as well as closed
    /// loops.
    pub fn any_topology(mut self) -> Self {
        self.reads.any_topology = true;
        self
    }

    /// Declares that a step depends on the steps before it, back to the env's last reset.
    pub fn stateful(mut self) -> Self {
        self.stateful = true;
        self
    }
}
