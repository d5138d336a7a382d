//! The ids through which plugins name buffers.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use scrutineer_sdk::abi::ScrBuffer;

use crate::error::require;
use crate::id::unique_id;
use crate::{Buffer, Device, Error, Result};

/// Like a device pointer, a buffer's id names one buffer for every instance in the process.
static BUFFERS: RwLock<BTreeMap<u64, Entry>> = RwLock::new(BTreeMap::new());

/// Who releases a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    /// The host frees the buffer when it releases the instance.
    Host,
    /// The plugin allocated the buffer and must free it.
    Plugin,
    /// The buffer outlives the instance. It belongs to a program, a course or their user.
    Other,
}

#[derive(Clone)]
struct Entry {
    buffer: Buffer,
    owner: Owner,
}

/// Gives `buffer` a new id.
pub(super) fn register(buffer: Buffer, owner: Owner) -> ScrBuffer {
    let raw = ScrBuffer { id: unique_id(), rows: buffer.rows(), row_len: buffer.row_len() };
    BUFFERS.write().insert(raw.id, Entry { buffer, owner });
    raw
}

/// Makes `id` name another buffer, which outlives the instance.
pub(super) fn redirect(id: u64, buffer: Buffer) {
    BUFFERS.write().insert(id, Entry { buffer, owner: Owner::Other });
}

/// Forgets `id`, and frees its buffer if the host owns that.
pub(super) fn release(id: u64) {
    let removed = BUFFERS.write().remove(&id);
    if let Some(Entry { buffer, owner: Owner::Host }) = removed {
        buffer.mark_freed();
    }
}

/// The buffer that `id` names.
pub(super) fn find(id: u64) -> Result<Buffer> {
    Ok(entry(id)?.buffer)
}

/// Frees a buffer that a plugin allocated.
pub(super) fn free(device: &Device, id: u64) -> Result<()> {
    let Entry { buffer, owner } = entry(id)?;
    require!(
        owner == Owner::Plugin,
        "`{}` is the host's: free only what `alloc` gave",
        buffer.label()
    );
    let freed = device.free(&buffer);
    BUFFERS.write().remove(&id);
    freed
}

fn entry(id: u64) -> Result<Entry> {
    BUFFERS.read().get(&id).cloned().ok_or_else(|| {
        Error::Invalid(
            "a buffer has been freed, is a dropped instance's, or never existed".to_owned(),
        )
    })
}

impl Device {
    /// The buffers that plugins have allocated for themselves on this device, and not yet freed.
    pub fn unfreed(&self) -> Vec<Buffer> {
        BUFFERS
            .read()
            .values()
            .filter(|entry| entry.owner == Owner::Plugin && entry.buffer.is_on(self))
            .map(|entry| entry.buffer.read_only())
            .collect()
    }
}
