//! An RL environment that is written for one env, as a component.
//!
//! `episodes` is the one adapter. A `World`, an `Environment` and a host's `ScrEnv` are three ways to
//! write what it runs.

mod builder;
mod episodes;
mod instance;
mod io;
mod single;
mod world;

pub use builder::{EnvBuilder, Part};
pub use episodes::{EnvFunctions, EpisodeRules, RawEnv};
pub use io::EnvIo;
pub use single::{Environment, Envs, Spaces, Transition, from_env};
pub use world::{World, Worlds, from_world};
