//! Names linked plugin code that does not return.

use std::io::{self, Write as _};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{process, thread};

use parking_lot::{Condvar, Mutex};
use scrutineer_host::scope::{self, Activity, Progress};

use super::stall::StallTimer;
use crate::process::describe_timeout;
use crate::text::printable;

/// A thread that ends the process if the work that it watches stops making progress.
pub(super) struct Watchdog {
    shared: Arc<Shared>,
    timeout: Duration,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    progress: Progress,
    /// Wakes the thread when the watchdog is dropped.
    dropped: Condvar,
}

#[derive(Default)]
struct State {
    work: Option<Work>,
    activity: Activity,
    cancel_at: Option<Instant>,
    is_dropped: bool,
}

struct Work {
    description: String,
    timer: StallTimer,
}

impl Watchdog {
    pub(super) fn start(timeout: Duration) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let for_thread = Arc::clone(&shared);
        let thread = thread::Builder::new().name("scrutineer watchdog".into());
        thread.spawn(move || watch_until_dropped(&for_thread, timeout))?;
        Ok(Self { shared, timeout })
    }

    /// Makes every launch after `deadline` fail, so that the work ends soon.
    pub(super) fn cancel_at(&self, deadline: Instant) {
        self.shared.state.lock().cancel_at = Some(deadline);
    }

    pub(super) fn watch<T>(&self, description: String, body: impl FnOnce() -> T) -> T {
        let timer = StallTimer::start(self.timeout);
        self.shared.state.lock().work = Some(Work { description, timer });
        let shared = Arc::clone(&self.shared);
        let remember = move |activity: &Activity| copy(activity, &mut shared.state.lock().activity);
        let progress = Some(&self.shared.progress);
        let result = Progress::counting(progress, || scope::listen(remember, body));
        self.shared.state.lock().work = None;
        result
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.shared.state.lock().is_dropped = true;
        self.shared.dropped.notify_one();
    }
}

/// From one env to the next no text changes, so none is copied.
fn copy(from: &Activity, to: &mut Activity) {
    if to.code != from.code {
        to.code.clone_from(&from.code);
    }
    to.situation.clone_from(&from.situation);
    to.env = from.env;
    to.seed = from.seed;
    to.step = from.step;
    to.is_spread = from.is_spread;
}

fn watch_until_dropped(shared: &Shared, timeout: Duration) {
    let mut state = shared.state.lock();
    while !state.is_dropped {
        if state.cancel_at.is_some_and(|deadline| Instant::now() >= deadline) {
            shared.progress.cancel();
        }
        let State { work, activity, .. } = &mut *state;
        if let Some(work) = work
            && work.timer.has_run_out(shared.progress.read())
        {
            end_process(work, &activity.to_string(), timeout);
        }
        shared.dropped.wait_for(&mut state, StallTimer::interval(timeout));
    }
}

/// The stuck thread borrows the plugin, so it can be neither stopped nor left behind.
fn end_process(work: &Work, activity: &str, timeout: Duration) -> ! {
    let message = format!("{} {}", work.description, describe_timeout(timeout, activity));
    // Unlike `eprintln!`, this is not captured by the test harness, which will never report.
    let _ = writeln!(
        io::stderr(),
        "\nscrutineer: {}. A linked plugin cannot be stopped, so the process ends.",
        printable(&message)
    );
    process::exit(1)
}
