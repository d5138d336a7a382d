//! One env that is written in C.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use scrutineer_sdk::abi::{EnvFunctions, RawEnv, ScrEnv, ScrEnvIo};
use scrutineer_sdk::{EnvBuilder, Result};

use super::block::Block;
use super::failed;
use super::parts::Parts;
use crate::abi::exceptions::contained;
use crate::scope;

const OUT_OF_MEMORY: &str = "`init` returned null, or memory ran out";

/// What the envs of one instance have in common.
pub(super) struct Shared {
    table: ScrEnv,
    init: unsafe extern "C" fn(*const ScrEnvIo) -> *mut c_void,
    reset: unsafe extern "C" fn(*mut c_void, u64),
    step: unsafe extern "C" fn(*mut c_void),
    parts: Parts,
    /// The name and the bytes of each part.
    sizes: Vec<(String, usize)>,
    params: Vec<f64>,
}

// SAFETY: the ABI lets any thread call a plugin, and nothing here changes.
unsafe impl Send for Shared {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared {}

impl Shared {
    pub(super) fn new(
        table: &ScrEnv,
        parts: Parts,
        params: Vec<f64>,
        builder: &EnvBuilder<'_>,
    ) -> Result<Self> {
        let (Some(init), Some(reset), Some(step)) = (table.init, table.reset, table.step) else {
            return Err(failed("an ScrEnv needs `init`, `reset` and `step`"));
        };
        let saving = [table.save.is_some(), table.restore.is_some(), table.state_bytes > 0];
        if saving.contains(&true) && saving.contains(&false) {
            return Err(failed("give all of `save`, `restore` and `state_bytes`, or none"));
        }
        let sizes = builder.sizes().map(|(name, bytes)| (name.to_owned(), bytes)).collect();
        Ok(Self { table: *table, init, reset, step, parts, sizes, params })
    }
}

/// An env with its buffers.
///
/// Every call of the library's code is sound for the same reason: the library keeps the rules of the
/// ABI, `env` is what its `init` gave, and the buffers last until it is closed.
pub(super) struct CEnv {
    shared: Arc<Shared>,
    env: NonNull<c_void>,
    blocks: Vec<Block>,
    saved: Option<Block>,
    /// The env may keep pointers to these.
    _io: Box<ScrEnvIo>,
    _lists: [Vec<*mut c_void>; 4],
}

// SAFETY: the ABI lets an instance move between threads.
unsafe impl Send for CEnv {}

impl CEnv {
    pub(super) fn new(shared: Arc<Shared>) -> Result<Self> {
        let blocks = shared.sizes.iter().map(|&(_, bytes)| Block::new(bytes));
        let blocks: Vec<_> = blocks.collect::<Option<_>>().ok_or_else(|| failed(OUT_OF_MEMORY))?;
        let pointer = |part: Option<usize>| part.map_or(ptr::null_mut(), |at| blocks[at].pointer());
        let Parts { observations, actions, reward, terminal, truncation, alive } = &shared.parts;
        let lists: [Vec<*mut c_void>; 4] = [
            observations.iter().map(|observation| pointer(Some(observation.current))).collect(),
            observations.iter().map(|observation| pointer(observation.last)).collect(),
            actions.iter().map(|action| pointer(Some(action.value))).collect(),
            actions.iter().map(|action| pointer(action.mask)).collect(),
        ];
        let [observations, finals, actions, masks] = &lists;
        let io = Box::new(ScrEnvIo {
            observations: observations[0],
            more_observations: observations[1..].as_ptr(),
            final_observations: finals[0],
            more_final_observations: finals[1..].as_ptr(),
            actions: actions[0],
            more_actions: actions[1..].as_ptr(),
            mask: masks[0].cast(),
            more_masks: masks[1..].as_ptr().cast(),
            reward: blocks[*reward].pointer(),
            terminal: blocks[*terminal].pointer(),
            truncation: pointer(*truncation).cast(),
            alive: pointer(*alive).cast(),
            params: shared.params.as_ptr(),
        });
        // SAFETY: see the note on the type.
        let env = scope::as_plugin(|| contained(|| unsafe { (shared.init)(&*io) }));
        let env = NonNull::new(env).ok_or_else(|| failed(OUT_OF_MEMORY))?;
        Ok(Self { shared, env, blocks, saved: None, _io: io, _lists: lists })
    }

    /// Asks any policy for its actions, and fails if a buffer's margins have been written.
    fn finish_call(&mut self) -> Result<()> {
        if let Some(policy) = self.shared.table.policy {
            // SAFETY: see the note on the type.
            unsafe { policy(self.env.as_ptr()) };
            for action in &self.shared.parts.actions {
                let parts = [action.value, action.policy.expect("there is a policy")];
                let [chosen, copy] = self.blocks.get_disjoint_mut(parts).expect("they differ");
                copy.bytes_mut().copy_from_slice(chosen.bytes());
            }
        }
        let Some(part) = self.blocks.iter().position(|block| !block.has_its_marks()) else {
            return Ok(());
        };
        let (name, bytes) = &self.shared.sizes[part];
        let unit = if *bytes == 1 { "byte" } else { "bytes" };
        Err(failed(format!(
            "wrote outside its `{name}`, which has {bytes} {unit}: check its length and type"
        )))
    }
}

impl RawEnv for CEnv {
    const KEEPS_TO_ITS_BUFFERS: bool = false;

    fn reset(&mut self, seed: u64) -> Result<()> {
        // SAFETY: see the note on the type.
        contained(|| unsafe { (self.shared.reset)(self.env.as_ptr(), seed) });
        self.finish_call()
    }

    fn step(&mut self) -> Result<()> {
        // SAFETY: see the note on the type.
        contained(|| unsafe { (self.shared.step)(self.env.as_ptr()) });
        self.finish_call()
    }

    fn save(&mut self) -> Result<()> {
        let ScrEnv { save, state_bytes, .. } = self.shared.table;
        let state = Block::new(state_bytes).ok_or_else(|| failed("memory ran out"))?;
        // SAFETY: see the note on the type. The block has the size that the env declared.
        unsafe { save.expect("it saves")(self.env.as_ptr(), state.pointer()) };
        if !self.saved.insert(state).has_its_marks() {
            return Err(failed(format!("saved more than its {state_bytes} `state_bytes`")));
        }
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        let restore = self.shared.table.restore.expect("it saves");
        let state = self.saved.as_ref().expect("it has been saved");
        // SAFETY: see the note on the type.
        unsafe { restore(self.env.as_ptr(), state.pointer()) };
        Ok(())
    }

    fn bytes(&self, part: usize) -> &[u8] {
        self.blocks[part].bytes()
    }

    fn set_bytes(&mut self, part: usize, bytes: &[u8]) {
        self.blocks[part].bytes_mut().copy_from_slice(bytes);
    }

    fn clear(&mut self, part: usize) {
        self.blocks[part].bytes_mut().fill(0);
    }

    fn functions(&self) -> EnvFunctions {
        let Shared { table, reset, step, .. } = &*self.shared;
        EnvFunctions {
            reset: *reset as *const c_void,
            step: *step as *const c_void,
            save: table.save.map_or(ptr::null(), |save| save as *const c_void),
            restore: table.restore.map_or(ptr::null(), |restore| restore as *const c_void),
        }
    }
}

impl Drop for CEnv {
    fn drop(&mut self) {
        if let Some(close) = self.shared.table.close {
            // SAFETY: see the note on the type.
            scope::as_plugin(|| unsafe { close(self.env.as_ptr()) });
        }
    }
}
