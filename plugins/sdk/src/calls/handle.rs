//! The context through which an instance calls its host.
//!
//! Every call through a [`Handle`] is sound for two reasons: a `Handle` is made only from a context
//! that the host handed out, and the host reads a call's pointers only during that call.

use std::mem::offset_of;

use super::{Builder, Context, Stream};
use crate::error::{Error, Result};
use crate::raw::{SCR_OK, ScrBuffer, ScrContext, ScrHost, ScrStatus};

/// A context that the host handed out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle {
    pub(super) raw: ScrContext,
}

// SAFETY: the ABI lets any thread use a context.
unsafe impl Send for Handle {}
// SAFETY: the context and the host's table are immutable.
unsafe impl Sync for Handle {}

impl Handle {
    pub(crate) fn host(&self) -> &'static ScrHost {
        // SAFETY: the table lives as long as the process.
        unsafe { &*self.raw.host }
    }

    /// Fails if the host lacks this `feature`, and so would ignore `what` the plugin uses.
    #[track_caller]
    pub(super) fn require_feature(&self, feature: u64, what: &str) -> Result<()> {
        let host = self.host();
        if host.size > offset_of!(ScrHost, features) && host.features & feature != 0 {
            return Ok(());
        }
        Err(Error::fail(format!("this host is too old for {what}: use a newer Scrutineer")))
    }

    pub(super) fn envs(&self) -> usize {
        self.raw.envs
    }
}

impl Builder {
    /// For hosts: the builder of a context.
    ///
    /// # Safety
    /// `raw.host` must point to a host's functions for the rest of the process.
    pub unsafe fn from_raw(raw: ScrContext) -> Self {
        Self { handle: Handle { raw } }
    }

    /// For hosts: the context behind this builder.
    pub fn as_raw(&self) -> ScrContext {
        self.handle.raw
    }
}

impl Context {
    /// For hosts: wraps a context.
    ///
    /// # Safety
    /// `raw.host` must point to a host's functions for the rest of the process.
    pub unsafe fn from_raw(raw: ScrContext) -> Self {
        Self { stream: Stream { handle: Handle { raw } } }
    }

    /// For hosts: the context behind this one.
    pub fn as_raw(&self) -> ScrContext {
        self.handle.raw
    }
}

/// Fails unless the host's call returned `SCR_OK`.
pub(super) fn check_status(status: ScrStatus) -> Result<()> {
    if status == SCR_OK { Ok(()) } else { Err(Error::Host) }
}

/// Fails on the id 0, which the host returns from a call that it refused.
pub(super) fn check_id(id: u64) -> Result<u64> {
    if id == 0 { Err(Error::Host) } else { Ok(id) }
}

/// Fails on the empty buffer, which the host returns from a call that it refused.
pub(super) fn check_buffer(buffer: ScrBuffer) -> Result<ScrBuffer> {
    check_id(buffer.id)?;
    Ok(buffer)
}
