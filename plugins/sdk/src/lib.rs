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

#[allow(unsafe_code)]
pub mod abi;
mod adapt;
mod buffer;
mod builder;
mod channel;
mod declaration;
mod domain;
mod element;
mod error;
mod inputs;
mod instance;
#[allow(unsafe_code)]
pub mod kernel;
pub mod math;
mod param;
mod plugin;
mod random;
mod reads;
mod stream;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod translate;
mod vector;

pub use adapt::{Adapted, Environment, Envs, Spaces, Transition, from_env};
#[cfg(feature = "serde")]
pub use adapt::{Function, from_fn};
pub use buffer::{Buffer, Owned};
pub use builder::Builder;
pub use channel::{Carry, Channel, ChannelInfo};
pub use declaration::{CaptureClass, Declaration, Kind, Place, Tolerance};
pub use domain::{Domain, Drawing, DrawingStyle, Field, Slot};
pub use element::{Element, ElementType, Scalar, ScalarType};
pub use error::{Error, Result};
pub use inputs::InputRows;
pub use instance::Instance;
pub use kernel::{CudaCode, Kernel, Thread, Threads, Whole};
pub use param::{Param, ParamKind, ParamValue};
pub use plugin::{Component, Generator, IntoPlugin, Plugin, Stage};
pub use random::{Rng, effective_seed, salt, seed32};
pub use reads::{GENERATION, Reads, TERMINAL};
pub use scrutineer_macros::{device, kernel};
pub use stream::{Context, Device, Graph, Loop, Stream};
pub use vector::{Vec2, Vec3, vec2, vec3};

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
