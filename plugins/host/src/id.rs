//! Ids for programs, buffers, streams and the like.

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that no other object of this process has had. Never 0.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
