//! Keeps the end of what a process prints, where an abort says why.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

/// A process that left its group may hold the pipe open for ever.
const PATIENCE: Duration = Duration::from_millis(500);
const MOST_BYTES_SHOWN: usize = 4000;

pub(crate) struct Tail {
    kept: Arc<Mutex<VecDeque<u8>>>,
    closed: Receiver<()>,
}

impl Tail {
    /// Drains `pipe` in the background, so that no amount of output blocks the process.
    pub(super) fn follow(mut pipe: impl Read + Send + 'static, bytes: usize) -> io::Result<Self> {
        let ((close, closed), kept) = (mpsc::channel(), Arc::<Mutex<VecDeque<u8>>>::default());
        let shared = Arc::clone(&kept);
        thread::Builder::new().spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(read @ 1..) = pipe.read(&mut chunk) {
                let mut kept = shared.lock();
                kept.extend(&chunk[..read]);
                let excess = kept.len().saturating_sub(bytes);
                kept.drain(..excess);
            }
            let _ = close.send(());
        })?;
        Ok(Self { kept, closed })
    }

    /// What was kept, once the process has ended.
    pub(crate) fn text(&self) -> String {
        let _ = self.closed.recv_timeout(PATIENCE);
        String::from_utf8_lossy(self.kept.lock().make_contiguous()).into_owned()
    }
}

/// Without the blank ones.
pub(crate) fn last_lines(text: &str, count: usize) -> String {
    let start = text.len().saturating_sub(MOST_BYTES_SHOWN);
    let end = (start..).find_map(|at| text.get(at..)).unwrap_or_default();
    let lines = Vec::from_iter(end.lines().map(str::trim).filter(|line| !line.is_empty()));
    lines[lines.len().saturating_sub(count)..].join("\n")
}
