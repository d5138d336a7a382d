//! A kernel that gives each env a document, from code that may fail.

use std::ptr;

use serde::Serialize;

use super::document;
use crate::calls::{Builder, Context};
use crate::data::{Channel, Element};
use crate::error::{Error, Result};
use crate::kernel::{Registration, Rows, Threads};
use crate::raw::{SCR_DOCUMENT, SCR_READ_ONE, SCR_WRITE_ROW, ScrArg, ScrSite};

/// The channel that holds the result of a function.
pub(super) fn value_channel() -> Channel<u64> {
    Channel { flags: SCR_DOCUMENT, ..Channel::new("value") }
}

/// For hosts: what [`from_fn`](super::from_fn) does, for a function of another language.
#[doc(hidden)]
#[derive(Debug)]
pub struct DocumentKernel {
    kernel: u64,
    /// The seeds and the values.
    buffers: [u64; 2],
}

impl DocumentKernel {
    /// `value_of` is given an env and its seed.
    pub fn new<T: Serialize>(
        builder: &Builder,
        name: &str,
        allows_non_finite: bool,
        value_of: impl Fn(usize, u64) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let channel = value_channel();
        let channel = if allows_non_finite { channel.allow_non_finite() } else { channel };
        let buffers = [builder.seeds()?.raw.id, builder.output(channel)?.raw.id];
        let host = builder.handle;
        let body = move |rows: &mut Rows<'_>| {
            let value = value_of(rows.env, bytemuck::pod_read_unaligned(rows.read(0)))?;
            let bytes =
                document::encode(&value).map_err(|cause| Error::Failed(cause.to_string()))?;
            rows.write(1, |row| row.copy_from_slice(&host.document(&bytes).to_ne_bytes()));
            Ok(())
        };
        let slots = [("seed", u64::TYPE, SCR_READ_ONE), ("value", u64::TYPE, SCR_WRITE_ROW)];
        let kernel = host.kernel::<()>(Registration::over_bytes(name, &slots, true, body)?)?;
        Ok(Self { kernel: kernel.id, buffers })
    }

    /// Launches it as if from this line.
    pub fn launch(&self, ctx: &Context, file: &'static str, line: u32) -> Result<()> {
        let args = self.buffers.map(|buffer| ScrArg { buffer, value: ptr::null(), element: 0 });
        ctx.handle.launch_untyped(ScrSite::at(file, line), self.kernel, Threads::per_env(1), &args)
    }
}
