//! A file in which a worker keeps what plugin code it is running.
//!
//! The file outlives any kind of death, so a crash needs no signal handler.

use std::fs::File;
use std::os::unix::fs::FileExt;

use scrutineer_host::scope::Activity;

const MAX_BYTES: usize = 64 << 10;

/// Gives a listener that keeps each activity in `file`, over the one before.
pub(super) fn writer(file: File) -> impl FnMut(&Activity) {
    let mut json = Vec::new();
    move |activity| {
        json.clear();
        // Without the file a death is still reported, only less exactly.
        if serde_json::to_writer(&mut json, activity).is_ok() {
            let _ = file.write_all_at(&json, 0);
        }
    }
}

/// What the worker was doing last. It is empty if that was no plugin code.
pub(super) fn read(file: &File) -> Activity {
    let mut bytes = vec![0; MAX_BYTES];
    let _ = file.read_at(&mut bytes, 0);
    // The end of an earlier, longer activity may follow the first value.
    let first = serde_json::Deserializer::from_slice(&bytes).into_iter().next();
    first.and_then(Result::ok).unwrap_or_default()
}
