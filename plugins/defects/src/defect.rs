//! Describes a defect, and turns each of its twins into a plugin.

use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{Kind, Plugin};

/// Builds the faulty twin if `faulty` is set, and otherwise the mended one.
type Build = fn(b: &mut Builder, faulty: bool) -> Result<Instance>;

/// Completes the declaration of a twin, which has only its name so far.
type Declare = fn(declaration: Declaration, faulty: bool) -> Declaration;

/// A mistake, as a pair of plugins.
#[derive(Clone, Copy, Debug)]
pub struct Defect {
    /// The name of the faulty plugin.
    pub name: &'static str,
    /// What the kit needs to catch the defect.
    pub needs: Needs,
    kind: Kind,
    declare: Declare,
    build: Build,
}

/// What the kit needs to catch a [`Defect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// Only a CPU.
    Nothing,
    /// A worker. If the plugin were linked, it would end or change the caller's process, or its
    /// defect would go unseen.
    Worker,
    /// NVRTC, but no GPU.
    Nvrtc,
    /// A GPU, or the emulator with NVRTC.
    Gpu,
}

/// One of the two plugins of a [`Defect`].
#[derive(Clone, Copy, Debug)]
pub struct Twin {
    defect: Defect,
    faulty: bool,
}

/// Makes a [`Defect`] of the given [`Kind`], named after the function that builds its twins.
macro_rules! defect {
    ($kind:ident, $build:ident) => {
        $crate::defect::Defect::new(::scrutineer_sdk::Kind::$kind, stringify!($build), $build)
    };
}
pub(crate) use defect;

impl Defect {
    /// Makes a defect that needs only a CPU, and whose twins declare only their names.
    pub(crate) const fn new(kind: Kind, name: &'static str, build: Build) -> Self {
        Self { name, needs: Needs::Nothing, kind, declare: |declaration, _| declaration, build }
    }

    pub(crate) const fn needing(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }

    pub(crate) const fn declaring(self, declare: Declare) -> Self {
        Self { declare, ..self }
    }

    /// Returns the plugin that has the mistake.
    pub fn faulty(self) -> Twin {
        Twin { defect: self, faulty: true }
    }

    /// Returns the plugin with the mistake corrected.
    pub fn mended(self) -> Twin {
        Twin { defect: self, faulty: false }
    }
}

impl Twin {
    /// Returns the twin as a generator, a stage or a component, whichever its defect is about.
    pub fn plugin(&self) -> Plugin<'_> {
        match self.defect.kind {
            Kind::Stage => Plugin::Stage(self),
            Kind::Component => Plugin::Component(self),
            _ => Plugin::Generator(self),
        }
    }
}

impl Generator for Twin {
    fn declare(&self) -> Declaration {
        let suffix = if self.faulty { "" } else { ".mended" };
        let name = format!("{}{suffix}", self.defect.name);
        (self.defect.declare)(Declaration::new(name), self.faulty)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        (self.defect.build)(b, self.faulty)
    }
}

impl Stage for Twin {
    fn declare(&self) -> Declaration {
        Generator::declare(self)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        Generator::build(self, b)
    }
}

impl Component for Twin {
    fn declare(&self) -> Declaration {
        Generator::declare(self)
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        Generator::build(self, b)
    }
}
