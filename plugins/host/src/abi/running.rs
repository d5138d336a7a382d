//! A built instance, as programs and courses call it.

use std::fmt::Display;
use std::sync::Arc;

use scrutineer_sdk::{Context, Instance};

use super::buffers::Owner;
use super::instance_state::InstanceState;
use crate::scope::Phase;
use crate::{Buffer, Result, Stream};

/// An instance, with all that the host holds for it.
pub(crate) struct Running {
    /// This is `None` until `build` has returned, and again once the instance is closed.
    pub(super) instance: Option<Instance>,
    pub(super) state: Arc<InstanceState>,
}

impl Running {
    /// Runs `code`, which calls `method`. Messages call it `name`.
    pub(crate) fn call(
        &mut self,
        phase: Phase,
        name: &dyn Display,
        method: &'static str,
        stream: &Stream,
        code: impl FnOnce(&mut Instance, &Context) -> scrutineer_sdk::Result<()>,
    ) -> Result<()> {
        // SAFETY: the context leads to this host's table.
        let ctx = unsafe { Context::from_raw(self.state.context(stream)) };
        self.state.enter(phase, name, Some(method), || match &mut self.instance {
            Some(instance) => code(instance, &ctx),
            None => Ok(()),
        })
    }

    pub(crate) fn can_save(&self) -> bool {
        self.instance.as_ref().is_some_and(Instance::can_save)
    }

    /// The handle through which the instance can read `mask`.
    pub(crate) fn lend_mask(&self, mask: &Buffer) -> scrutineer_sdk::Buffer<bool> {
        scrutineer_sdk::Buffer::new(self.state.lend(mask.read_only(), Owner::Other))
    }

    /// Redirects each bound input to the buffer that `find` gives for its name.
    pub(crate) fn rebind(&self, find: impl Fn(&str) -> Result<Buffer>) -> Result<()> {
        self.state.rebind(find)
    }

    /// Waits for the instance's work, then releases the instance and what it was given.
    pub(crate) fn close(&mut self) -> Result<()> {
        let drained = self.state.device().synchronize();
        let dropped = self.state.enter(Phase::Cold, &"`drop`", Some("drop"), || {
            self.instance = None;
            Ok(())
        });
        let released = self.state.release();
        drained.and(dropped).and(released)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.state.is_registered() {
            let _ = self.close();
        }
    }
}
