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

#[allow(unsafe_code)]
mod abi;
pub mod device;
mod error;
mod program;
pub mod scope;
mod site;
mod suggest;

pub use abi::{LoadedLibrary, load, load_library};
pub use device::{Buffer, Device, DeviceKind, Graph, Stream};
pub use error::{Error, PluginFailure, Result, SourceProblem};
pub use program::{
    Action, ChannelLayout, Count, Course, FailBit, Generation, Gradients, OnInvalid, Outputs,
    Pipeline, Program, ProgramBuilder, Segment, Unit, check_value, declaration_of, describe_values,
    files_in, format_value, parse_value,
};
pub use site::{Place, Site};
pub use suggest::Unknown;

/// A number that no other object of this process has had. Never 0.
fn unique_id() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering};
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
