//! Keeps the end of what a process prints, where an abort says why.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

/// How long to wait for the pipe to close. A process that left its group may hold it open for ever.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_BYTES_SHOWN: usize = 4000;

/// The last bytes that came through a pipe.
pub(crate) struct Tail {
    kept: Arc<Mutex<VecDeque<u8>>>,
    closed: Receiver<()>,
}

impl Tail {
    /// Drains `pipe` in the background, so that no amount of output blocks the process.
    pub(super) fn follow(mut pipe: impl Read + Send + 'static, bytes: usize) -> io::Result<Self> {
        let (close, closed) = mpsc::channel();
        let kept = Arc::new(Mutex::new(VecDeque::new()));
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

    /// Returns what was kept. Call it once the process has ended.
    pub(crate) fn text(&self) -> String {
        let _ = self.closed.recv_timeout(CLOSE_TIMEOUT);
        String::from_utf8_lossy(self.kept.lock().make_contiguous()).into_owned()
    }
}

/// Returns the last `count` lines of `text` that are not blank, cut to a length fit for a message.
pub(crate) fn last_lines(text: &str, count: usize) -> String {
    let mut start = text.len().saturating_sub(MAX_BYTES_SHOWN);
    while !text.is_char_boundary(start) {
        start += 1;
    }
    let lines: Vec<&str> =
        text[start..].lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
