//! Keeps the end of a worker's standard error, where an abort says why.

use std::io::{self, Read};
use std::process::ChildStderr;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

const KEPT_BYTES: usize = 400;
const KEPT_LINES: usize = 3;
/// A process that left the worker's group may hold the pipe open for ever.
const PATIENCE: Duration = Duration::from_millis(500);

pub(super) struct Tail(Receiver<Vec<u8>>);

impl Tail {
    /// Drains `pipe` in the background, so that no amount of output blocks the worker.
    pub(super) fn follow(mut pipe: ChildStderr) -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let (mut kept, mut chunk) = (Vec::new(), [0; 8192]);
            while let Ok(read @ 1..) = pipe.read(&mut chunk) {
                kept.extend(&chunk[..read]);
                kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
            }
            let _ = sender.send(kept);
        })?;
        Ok(Self(receiver))
    }

    /// The last lines, once the worker has ended.
    pub(super) fn last_lines(&self) -> String {
        let bytes = self.0.recv_timeout(PATIENCE).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(KEPT_LINES)..].join("\n")
    }
}
