//! Plugins with one defect each, and their mended twins.
//!
//! One function builds both twins, so the difference between them is in plain view. Where a finding
//! must name a line, that line ends in `// Blamed`.

mod batch;
mod common;
mod components;
mod construction;
#[allow(unsafe_code)]
mod cuda;
mod environments;
mod floats;
mod heap;
mod hot_path;
mod loops;
mod memory;
mod outputs;
mod params;
#[allow(unsafe_code)]
mod process;
mod randomness;
mod scale;
mod seeds;
mod stages;
mod state;
mod threads;
mod tracks;

use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{Kind, Plugin};

// The shared library holds the faulty plugins, and nothing else.
scrutineer_sdk::export!(..all().map(|defect| Box::leak(Box::new(defect.faulty())).plugin()));

/// Builds the faulty twin if the flag is set, and else the mended one.
type Build = fn(&mut Builder, bool) -> Result<Instance>;

/// Adds to the declaration of either twin.
type Declare = fn(Declaration, bool) -> Declaration;

/// A mistake, as a pair of plugins.
#[derive(Clone, Copy, Debug)]
pub struct Defect {
    /// The name of the faulty plugin.
    pub name: &'static str,
    /// What it takes to catch it.
    pub needs: Needs,
    kind: Kind,
    params: fn() -> Vec<Param>,
    declare: Declare,
    build: Build,
}

/// What the kit needs to catch a [`Defect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// Only a CPU.
    Nothing,
    /// To be loaded in a worker. Linked, it would end or change the caller's process, or go unseen.
    Worker,
    /// NVRTC, but no GPU.
    Nvrtc,
    /// A GPU.
    Gpu,
}

/// One of the two plugins of a [`Defect`].
#[derive(Clone, Copy, Debug)]
pub struct Twin {
    defect: Defect,
    faulty: bool,
}

/// Every defect.
pub fn all() -> impl Iterator<Item = Defect> {
    [
        construction::DEFECTS,
        outputs::DEFECTS,
        randomness::DEFECTS,
        batch::DEFECTS,
        state::DEFECTS,
        params::DEFECTS,
        hot_path::DEFECTS,
        loops::DEFECTS,
        tracks::DEFECTS,
        stages::DEFECTS,
        components::state::DEFECTS,
        components::sources::DEFECTS,
        components::hot_path::DEFECTS,
        threads::DEFECTS,
        scale::DEFECTS,
        seeds::DEFECTS,
        memory::DEFECTS,
        heap::DEFECTS,
        process::DEFECTS,
        floats::DEFECTS,
        components::floats::DEFECTS,
        environments::DEFECTS,
        cuda::DEFECTS,
    ]
    .into_iter()
    .flatten()
    .copied()
}

/// The defect called `name`. Panics if there is none.
pub fn named(name: &str) -> Defect {
    all().find(|defect| defect.name == name).unwrap_or_else(|| panic!("no defect is called {name}"))
}

/// Lists build functions as the defects of a module, each named after its function.
macro_rules! defects {
    ($kind:ident: $($build:ident $(needs $needs:ident)? $(with $params:expr)? $(=> $declare:expr)?),* $(,)?) => {
        pub(crate) const DEFECTS: &[$crate::Defect] = &[$($crate::Defect {
            name: stringify!($build),
            needs: [$($crate::Needs::$needs,)? $crate::Needs::Nothing][0],
            params: || vec![$($params)?],
            kind: ::scrutineer_sdk::Kind::$kind,
            declare: [$($declare as $crate::Declare,)? $crate::as_it_is as $crate::Declare][0],
            build: $build,
        }),*];
    };
    ($($defects:tt)*) => { $crate::defects![Generator: $($defects)*]; };
}
use defects;

fn as_it_is(declaration: Declaration, _: bool) -> Declaration {
    declaration
}

impl Defect {
    /// The plugin with the mistake.
    pub fn faulty(self) -> Twin {
        Twin { defect: self, faulty: true }
    }

    /// The same plugin without it.
    pub fn mended(self) -> Twin {
        Twin { defect: self, faulty: false }
    }
}

impl Twin {
    /// The twin as the kind of plugin that it is.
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
        let name = format!("{}{}", self.defect.name, if self.faulty { "" } else { ".mended" });
        let declaration = (self.defect.declare)(Declaration::new(name), self.faulty);
        (self.defect.params)().into_iter().fold(declaration, Declaration::param)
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
