//! Runs Scrutineer plugins. A simulator can ship on this crate without the kit.
//!
//! A [`Program`] builds plugins on a [`Device`] and generates batches from them. A [`Course`] steps
//! components over those batches.
//!
//! ```
//! # use scrutineer_sdk::prelude::*;
//! # struct Dice;
//! # impl Generator for Dice {
//! #     fn declare(&self) -> Declaration { Declaration::new("dice") }
//! #     fn build(&self, b: &mut Builder) -> Result<Instance> {
//! #         let args = (b.seeds()?, b.output(Channel::new("roll"))?);
//! #         let roll = b.per_env("roll", |seed: &u64, roll: &mut u64| *roll = Rng::new(*seed).next_u64())?;
//! #         Ok(Instance::new(move |ctx| ctx.launch(roll, Threads::per_env(1), args)))
//! #     }
//! # }
//! use scrutineer_host::{Device, Generation, Program, Unit};
//!
//! let mut program = Program::builder(&Device::cpu(), &[1, 2, 3]).unit(Unit::new(&Dice)?).build()?;
//! program.generate(Generation::REPEAT)?;
//! let before = program.read::<u64>("roll")?;
//!
//! program.set_mask(&[false, true, false])?;
//! program.generate(Generation::ADVANCE.masked())?;
//! let after = program.read::<u64>("roll")?;
//! assert!(after[0] == before[0] && after[1] != before[1]);
//! # Ok::<(), scrutineer_host::Error>(())
//! ```

// Imports point one way: `program` uses `abi`, which uses `channel` and `device`, and all of them
// use `error` and `scope`.
#[allow(unsafe_code)]
mod abi;
mod channel;
pub mod device;
mod error;
mod folders;
mod id;
mod inputs;
mod params;
mod program;
#[doc(hidden)]
pub mod scope;
mod site;
mod suggest;
#[doc(hidden)]
pub mod threads;

pub use abi::{LoadedLibrary, load, load_library};
pub use channel::{ChannelLayout, Count, LaneRanges};
pub use device::{Buffer, Device, DeviceKind, Graph, Stream};
pub use error::{Error, PluginFailure, Result, SourceProblem};
#[doc(hidden)]
pub use folders::cache_folder;
#[doc(hidden)]
pub use inputs::files_in;
#[doc(hidden)]
pub use params::{check_value, describe_values, format_value, parse_value};
#[doc(hidden)]
pub use program::declaration_of;
pub use program::{
    Action, Course, FailBit, Generation, Gradients, OnInvalid, Outputs, Pipeline, Program,
    ProgramBuilder, Segment, Unit,
};
pub use scope::Code;
pub use site::{Place, Site};
pub use suggest::Unknown;
