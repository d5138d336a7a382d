//! A file in which a worker keeps the name of the plugin code that it is running.
//!
//! It outlives any kind of death, and needs no signal handler.

use std::fs::File;
use std::os::unix::fs::FileExt;

const MAX_LEN: usize = 1024;

pub(super) fn leave(file: &File, code: Option<&str>) {
    let code = code.unwrap_or_default().as_bytes();
    // Without it, a death is still reported, only less exactly.
    let _ = file.write_all_at(&[&code[..code.len().min(MAX_LEN)], b"\0"].concat(), 0);
}

/// Empty if the worker was in no plugin code.
pub(super) fn last(file: &File) -> String {
    let mut bytes = [0; MAX_LEN];
    let _ = file.read_at(&mut bytes, 0);
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
