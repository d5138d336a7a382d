//! Values of any size, for which a channel holds only a number.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

/// The start of a map of one entry whose key is `Err`, as CBOR.
const ERROR_HEAD: &[u8] = b"\xA1\x63Err";

/// The documents that plugins have made on one device. They are kept as long as this or a clone.
#[derive(Clone, Debug, Default)]
pub struct Documents(Arc<Mutex<HashMap<u64, Arc<[u8]>>>>);

impl Documents {
    /// The CBOR that `number` stands for.
    pub fn get(&self, number: u64) -> Option<Arc<[u8]>> {
        self.0.lock().get(&number).cloned()
    }

    /// Whether `number` stands for an `Err`, by which a function rejects its seed.
    pub fn is_error(&self, number: u64) -> bool {
        self.get(number).is_some_and(|bytes| bytes.starts_with(ERROR_HEAD))
    }

    /// The size of all the documents together.
    pub fn byte_len(&self) -> usize {
        self.0.lock().values().map(|bytes| bytes.len()).sum()
    }

    /// Keeps a document and returns its number. That is a hash of the bytes, so channels compare
    /// as the documents would.
    pub(crate) fn keep(&self, bytes: &[u8]) -> u64 {
        let number = xxh3_64(bytes).max(1);
        self.0.lock().entry(number).or_insert_with(|| bytes.into());
        number
    }
}
