//! What a plugin says about itself before it is built.

mod environment;
mod param;
mod reads;

use std::fmt;

pub use environment::{Resets, TERMINAL};
pub use param::{Param, ParamKind, ParamValue};
pub use reads::{GENERATION, Reads};

/// A plugin's name, parameters and exceptions.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Declaration {
    /// The plugin's name, which is unique in its library, as in `acme.maze`.
    pub name: String,
    /// One line on what the plugin makes.
    pub summary: String,
    /// The plugin's parameters.
    pub params: Vec<Param>,
    /// Whether the plugin's output depends on the seeds.
    pub seeded: bool,
    /// The extension of the files that the plugin reads, if it reads any.
    pub file_extension: Option<String>,
    /// Whether the plugin may be run on the CPU.
    pub runs_on_cpu: bool,
    /// Whether the plugin may be run on CUDA.
    pub runs_on_cuda: bool,
    /// How far the floats of its hand-written CUDA code may lie from those of the CPU.
    pub tolerance: Tolerance,
    /// Which trait the plugin implements. The host fills this in.
    pub kind: Kind,
    /// Where the plugin belongs in a pipeline, if it belongs to a domain.
    pub place: Option<Place>,
    /// The slots that it would rather have filled by their neutral plugin than by their default.
    pub prefers_neutral: Vec<String>,
    /// What the plugin's hot code may do.
    pub capture: CaptureClass,
    /// What the plugin reads, if it is a component.
    pub reads: Reads,
    /// Whether the plugin is a component whose state outlives a step.
    pub stateful: bool,
    /// How many of a seed's low bits the plugin uses.
    pub seed_bits: u32,
    /// Whether even the plugin's plain Rust kernels keep off the heap.
    pub heap_free: bool,
    /// Whether an interpreter runs the plugin's code, so that the kit sees only its results.
    pub interpreted: bool,
    /// Whether the plugin's floats depend on the order of atomic sums, within its tolerance.
    pub float_atomics: bool,
    /// Whether the plugin's backward pass may give 0 everywhere.
    pub zero_gradient: bool,
    /// Whether the plugin is an [RL environment](Self::environment).
    pub is_environment: bool,
    /// The most steps in an environment's episode, if there is a limit.
    pub max_steps: Option<u32>,
    /// When an environment starts its next episode, if it says so.
    pub resets: Option<Resets>,
    /// How many [different outputs](Self::distinct_outputs) all seeds give, if that is declared.
    pub distinct_outputs: Option<u64>,
}

/// The kinds of plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Kind {
    /// A plugin that turns seeds into channels.
    Generator,
    /// A plugin that turns channels into channels.
    Stage,
    /// A plugin that runs at every step of a simulation.
    Component,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Generator => "generator",
            Self::Stage => "stage",
            Self::Component => "component",
        })
    }
}

/// A slot of a [`Domain`](crate::Domain).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Place {
    /// The domain's name.
    pub domain: String,
    /// The slot's name.
    pub slot: String,
    /// Whether the plugin runs after what fills the slot, and not in its place.
    pub follows: bool,
}

/// What hot code may do, and so whether a graph can record it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum CaptureClass {
    /// Hot code enqueues one fixed list of work.
    Static,
    /// Hot code may also run a [bounded loop](crate::Stream::bounded_loop).
    Bounded,
    /// Hot code may also read, upload and wait on the stream of its call, and branch on what it
    /// read. No graph can record it.
    Host,
}

/// How far apart two numbers may be. The greater of the two bounds applies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Tolerance {
    /// A distance.
    pub absolute: f64,
    /// A share of the larger magnitude.
    pub relative: f64,
}

impl Tolerance {
    /// The share of the tolerance that two numbers use: 0 if they are equal, and over 1 if they are
    /// too far apart. It is infinite for NaN, and for an infinity with anything but itself.
    pub fn used_by(self, got: f64, want: f64) -> f64 {
        if got == want {
            return 0.0;
        }
        if !(got.is_finite() && want.is_finite()) {
            return f64::INFINITY;
        }
        let magnitude = got.abs().max(want.abs());
        let allowed = self.absolute.max(self.relative * magnitude);
        (got - want).abs() / allowed
    }
}

impl Declaration {
    /// A seeded plugin with no parameters.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            summary: String::new(),
            params: Vec::new(),
            seeded: true,
            file_extension: None,
            runs_on_cpu: true,
            runs_on_cuda: true,
            tolerance: Tolerance::default(),
            kind: Kind::Generator,
            place: None,
            prefers_neutral: Vec::new(),
            capture: CaptureClass::Static,
            reads: Reads::default(),
            stateful: false,
            seed_bits: u64::BITS,
            heap_free: false,
            interpreted: false,
            float_atomics: false,
            zero_gradient: false,
            is_environment: false,
            max_steps: None,
            resets: None,
            distinct_outputs: None,
        }
    }

    /// Says that the plugin fills this slot of this domain.
    pub fn slot(mut self, domain: impl Into<String>, slot: impl Into<String>) -> Self {
        self.place = Some(Place { domain: domain.into(), slot: slot.into(), follows: false });
        self
    }

    /// Says that the plugin runs after what fills this slot, and rewrites what that wrote.
    pub fn after_slot(mut self, domain: impl Into<String>, slot: impl Into<String>) -> Self {
        self.place = Some(Place { domain: domain.into(), slot: slot.into(), follows: true });
        self
    }

    /// Has another slot filled by its neutral plugin, unless the user chooses one.
    pub fn prefers_neutral(mut self, slot: impl Into<String>) -> Self {
        self.prefers_neutral.push(slot.into());
        self
    }

    /// Declares that hot code runs a [bounded loop](crate::Stream::bounded_loop).
    pub fn bounded(mut self) -> Self {
        self.capture = CaptureClass::Bounded;
        self
    }

    /// Declares that hot code reads from the device and branches on it. See [`CaptureClass::Host`].
    pub fn host_driven(mut self) -> Self {
        self.capture = CaptureClass::Host;
        self
    }

    /// Says in one line what the plugin makes.
    pub fn summary(mut self, summary: impl Into<String>) -> Self {
        self.summary = summary.into();
        self
    }

    /// Adds a parameter.
    pub fn param(mut self, param: Param) -> Self {
        self.params.push(param);
        self
    }

    /// Declares that the output does not depend on the seeds.
    pub fn unseeded(mut self) -> Self {
        self.seeded = false;
        self
    }

    /// Declares that only this many of a seed's low bits are used, so that other seeds repeat
    /// those.
    pub fn seed_bits(mut self, bits: u32) -> Self {
        self.seed_bits = bits;
        self
    }

    /// The bits of a seed that adapted code is given. As in the ABI, 0 declared bits means all 64.
    #[doc(hidden)]
    pub fn seed_mask(&self) -> u64 {
        match self.seed_bits {
            bits @ 1..u64::BITS => (1 << bits) - 1,
            _ => u64::MAX,
        }
    }

    /// Declares that all seeds together give only `count` different outputs, as when a seed picks
    /// one of some handmade levels. An environment's are its start states. As in the ABI, 0 declares
    /// no number.
    pub fn distinct_outputs(mut self, count: u64) -> Self {
        self.distinct_outputs = (count > 0).then_some(count);
        self
    }

    /// Holds the plugin's [plain Rust](crate::Builder::per_env) to the rule that hot code does not
    /// allocate.
    pub fn heap_free(mut self) -> Self {
        self.heap_free = true;
        self
    }

    /// Declares that floats are summed by atomics, so that two runs agree only within the
    /// [tolerance](Self::tolerance).
    pub fn float_atomics(mut self) -> Self {
        self.float_atomics = true;
        self
    }

    /// Allows the backward pass to give 0 everywhere, as that of a step function does.
    pub fn allow_zero_gradient(mut self) -> Self {
        self.zero_gradient = true;
        self
    }

    /// Declares that the plugin does not run on CUDA. One that launches plain Rust need not say so.
    pub fn cpu_only(mut self) -> Self {
        self.runs_on_cuda = false;
        self
    }

    /// Declares that the plugin does not run on the CPU.
    pub fn cuda_only(mut self) -> Self {
        self.runs_on_cpu = false;
        self
    }

    /// Lets floats differ between the devices by `absolute`, or by the share `relative`. It applies
    /// only to a plugin that uses hand-written CUDA code or [float atomics](Self::float_atomics).
    pub fn tolerance(mut self, absolute: f64, relative: f64) -> Self {
        self.tolerance = Tolerance { absolute, relative };
        self
    }

    /// Declares that the plugin reads files; from a folder, those with this extension (no dot).
    pub fn reads_files(mut self, extension: impl Into<String>) -> Self {
        self.file_extension = Some(extension.into());
        self
    }
}
