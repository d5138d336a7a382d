//! An RL environment that is written in C for one env. The host makes a component of it.

use std::ffi::{c_char, c_void};

use super::*;

/// An observation or an action of one agent: `len` elements from `low` to `high`. This struct never
/// grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrSpace {
    /// A scalar type.
    pub element: ScrType,
    /// The number of elements.
    pub len: usize,
    /// The least value. It may be infinite for floats, and 0 here and in `high` means any.
    pub low: f64,
    /// The greatest value.
    pub high: f64,
    /// The name in reports. The first of each kind is `observation` or `action` if this is null.
    pub name: *const c_char,
    /// The least value of each of the `len` elements, or null if it is `low` for all.
    pub lows: *const f64,
    /// The greatest value of each element, or null if it is `high` for all.
    pub highs: *const f64,
    /// Whether its floats are whole numbers, as discrete actions that are stored as floats are.
    pub discrete: bool,
    /// Whether the env says in a mask which values of this action are legal.
    pub masked: bool,
}

/// A list of at most 16 spaces.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrSpaces {
    /// The spaces.
    pub spaces: *const ScrSpace,
    /// The length of `spaces`.
    pub count: usize,
}

/// The buffers of one env. Each has a row for each agent, and is null unless the `ScrEnv` asks for
/// it. They start as zeros and never move, so the env may keep pointers to them and state in
/// `observations`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrEnvIo {
    /// The observations, which the env writes.
    pub observations: *mut c_void,
    /// The env's own copy of the actions, which it may change.
    pub actions: *mut c_void,
    /// The reward.
    pub reward: *mut f32,
    /// The flag that ends the episode, with any value but 0.
    pub terminal: *mut u8,
    /// With `truncates`, the flag that ends the episode because time has run out.
    pub truncation: *mut u8,
    /// With `agents_leave`, whether the agent takes part in the next step.
    pub alive: *mut u8,
    /// If `actions` are `masked`, a flag for each value of each element: whether it is legal next.
    pub mask: *mut u8,
    /// With `gives_final_observations`, the last observations of an episode that this step ended.
    pub final_observations: *mut c_void,
    /// A buffer for each of `ScrEnv.more_observations`.
    pub more_observations: *const *mut c_void,
    /// A buffer for each of `ScrEnv.more_actions`.
    pub more_actions: *const *mut c_void,
    /// The mask of each of `ScrEnv.more_actions`.
    pub more_masks: *const *mut u8,
    /// The final value of each of `ScrEnv.more_observations`.
    pub more_final_observations: *const *mut c_void,
    /// The value of each of `ScrEnv.params`.
    pub params: *const f64,
}

/// Declares an environment. Give it to `SCR_ENV_PLUGIN` or `SCR_EXPORT_ENV`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ScrEnv {
    /// The environment's observations.
    pub observations: ScrSpace,
    /// The environment's actions. The kit draws them from this range.
    pub actions: ScrSpace,
    /// The least and the greatest reward; both 0 for any.
    pub rewards: [f32; 2],
    /// The most steps in an episode; 0 for no limit.
    pub max_steps: u32,
    /// How many of a seed's low bits the environment uses, and so is given; 0 for all 64.
    pub seed_bits: u32,
    /// Whether the environment ignores its seed.
    pub unseeded: bool,
    /// Whether `step` starts the next episode. If not, `reset` is called with a new seed. Either
    /// way the reward and the flags are cleared before each call, unless `resets` says otherwise.
    pub resets_itself: bool,
    /// Makes one env, or returns null.
    pub init: Option<unsafe extern "C" fn(io: *const ScrEnvIo) -> *mut c_void>,
    /// Starts the episode of `seed`, as a fresh env would.
    pub reset: Option<unsafe extern "C" fn(env: *mut c_void, seed: u64)>,
    /// Takes one step.
    pub step: Option<unsafe extern "C" fn(env: *mut c_void)>,
    /// Frees one env. May be null.
    pub close: Option<unsafe extern "C" fn(env: *mut c_void)>,
    /// How many different start states all seeds give, if they are few enough to repeat; 0 if not.
    pub distinct_outputs: u64,
    /// When `step` starts the next episode, such as `SCR_SAME_STEP`, in place of `resets_itself`.
    /// The reward and the flags are then the env's own, and nothing clears them between steps.
    pub resets: u32,
    /// The number of agents; 0 for one.
    pub agents: usize,
    /// Whether an agent that ends stays out of the episode, and the env writes `alive`.
    pub agents_leave: bool,
    /// Whether the env sets `truncation`, and not `terminal`, when time runs out.
    pub truncates: bool,
    /// Whether a step that ends an episode and starts the next writes `final_observations`.
    pub gives_final_observations: bool,
    /// Further observations, each with a name.
    pub more_observations: ScrSpaces,
    /// Further actions, each with a name.
    pub more_actions: ScrSpaces,
    /// The environment's parameters, of which none is dynamic.
    pub params: *const ScrParam,
    /// The length of `params`.
    pub param_count: usize,
    /// Fits the spaces, `rewards`, `agents` and `state_bytes` of a copy of this struct to the values
    /// of the parameters. Returns null, or why it refuses them. May be null.
    pub configure:
        Option<unsafe extern "C" fn(env: *mut ScrEnv, params: *const f64) -> *const c_char>,
    /// The size of what `save` writes.
    pub state_bytes: usize,
    /// Writes all of the env's state to `state`, with any that it keeps in its buffers. May be null.
    pub save: Option<unsafe extern "C" fn(env: *mut c_void, state: *mut c_void)>,
    /// Gives the env the state that `save` wrote.
    pub restore: Option<unsafe extern "C" fn(env: *mut c_void, state: *const c_void)>,
    /// Writes the actions that a good player would take next, and changes nothing else. May be null.
    pub policy: Option<unsafe extern "C" fn(env: *mut c_void)>,
}
