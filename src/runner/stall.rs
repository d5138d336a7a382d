//! Decides when work has made no progress for too long.

use std::time::{Duration, Instant};

use scrutineer_host::scope::Reading;

/// How often a watcher looks at the progress.
const INTERVAL: Duration = Duration::from_millis(100);
/// A longer gap between two looks means that the watcher was stopped, and the work with it.
const MAX_GAP: Duration = Duration::from_secs(1);

/// Measures the time since a piece of work last made a step.
pub(super) struct StallTimer {
    timeout: Duration,
    steps: u64,
    stalled_for: Duration,
    last_look: Instant,
}

impl StallTimer {
    pub(super) fn start(timeout: Duration) -> Self {
        Self { timeout, steps: 0, stalled_for: Duration::ZERO, last_look: Instant::now() }
    }

    /// How long to wait between two calls of [`has_run_out`](Self::has_run_out).
    pub(super) fn interval(timeout: Duration) -> Duration {
        timeout.clamp(Duration::from_millis(1), INTERVAL)
    }

    pub(super) fn has_run_out(&mut self, progress: Reading) -> bool {
        let gap = self.last_look.elapsed().min(MAX_GAP);
        self.last_look = Instant::now();
        if progress.steps == self.steps {
            self.stalled_for += gap;
        } else {
            self.steps = progress.steps;
            self.stalled_for = Duration::ZERO;
        }
        self.stalled_for >= self.timeout + progress.extra_time
    }
}
