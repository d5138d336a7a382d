//! All that a Scrutineer plugin links.
//!
//! A plugin is an immutable factory. Its cold [`Generator::build`] asks a [`Builder`] for buffers
//! and kernels, and returns an [`Instance`] that only enqueues work on the [`Context`] of each
//! call.
//!
//! ```
//! use scrutineer_sdk::prelude::*;
//!
//! struct Dice;
//!
//! impl Generator for Dice {
//!     fn declare(&self) -> Declaration {
//!         Declaration::new("dice")
//!     }
//!
//!     fn build(&self, b: &mut Builder) -> Result<Instance> {
//!         let seeds = b.seeds()?;
//!         let rolls = b.output(Channel::new("rolls").shape([20]))?;
//!         let roll = b.per_env("roll", |seed: &u64, rolls: &mut [u32]| {
//!             let mut rng = Rng::new(*seed);
//!             rolls.fill_with(|| 1 + rng.below(6));
//!         })?;
//!         Ok(Instance::new(move |ctx| ctx.launch(roll, Threads::per_env(1), (seeds, rolls))))
//!     }
//! }
//! ```

// Lets the SDK use its own macros, whose expansions name the crate.
extern crate self as scrutineer_sdk;

// The modules are layers, from the lowest up: each uses only modules of the groups before its own.
#[allow(unsafe_code)]
mod raw;
#[doc(hidden)]
#[allow(missing_docs, unsafe_code)]
pub mod translate;

mod declaration;
mod error;
pub mod math;

mod data;
#[allow(unsafe_code)]
mod ffi;
mod random;

#[allow(unsafe_code)]
pub mod kernel;

mod calls;

mod plugin;

mod adapt;
#[allow(unsafe_code)]
mod lower;

pub mod abi;

pub use adapt::{
    Adapted, EnvBuilder, EnvIo, Environment, Envs, Part, Spaces, Transition, World, Worlds,
    from_env, from_world,
};
#[cfg(feature = "serde")]
pub use adapt::{Function, from_fn};
pub use calls::{Builder, Context, Device, Graph, InputRows, Loop, Owned, Stream};
pub use data::{
    Buffer, Carry, Channel, ChannelInfo, Element, ElementType, Role, Scalar, ScalarType, Vec2,
    Vec3, vec2, vec3,
};
pub use declaration::{
    CaptureClass, Declaration, GENERATION, Kind, Param, ParamKind, ParamValue, Place, Reads,
    Resets, TERMINAL, Tolerance,
};
pub use error::{Error, Result};
pub use kernel::{CudaCode, Kernel, Thread, Threads, Whole};
pub use plugin::{
    Component, Domain, Drawing, DrawingStyle, Field, Generator, Instance, IntoPlugin, Plugin, Slot,
    Stage,
};
pub use random::{Rng, effective_seed, salt, seed32};
pub use scrutineer_macros::{device, kernel};

/// The C header of the ABI, `scrutineer.h`.
pub const C_HEADER: &str = include_str!("../include/scrutineer.h");

/// What most plugins need.
pub mod prelude {
    pub use crate::{
        Buffer, Builder, Carry, Channel, Component, Context, Declaration, Error, GENERATION,
        Generator, InputRows, Instance, Kernel, Loop, Param, Plugin, Result, Rng, Stage, Thread,
        Threads, Vec2, Vec3, Whole, math, salt, seed32, vec2, vec3,
    };
    pub use scrutineer_macros::{device, kernel};
}
