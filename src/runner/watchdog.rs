//! Names linked plugin code that does not return.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{process, thread};

use parking_lot::{Condvar, Mutex};
use scrutineer_host::scope::{self, Activity};

use crate::process::describe_timeout;
use crate::text::printable;

/// A thread that ends the process if the work that it watches takes too long.
pub(super) struct Watchdog {
    shared: Arc<Shared>,
    timeout: Duration,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes the thread when the watchdog is dropped.
    dropped: Condvar,
}

#[derive(Default)]
struct State {
    work: Option<Work>,
    /// The plugin code that is running, in words.
    activity: String,
    is_dropped: bool,
}

struct Work {
    description: String,
    deadline: Instant,
}

impl Watchdog {
    pub(super) fn start(timeout: Duration) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let for_thread = Arc::clone(&shared);
        let thread = thread::Builder::new().name("scrutineer watchdog".into());
        thread.spawn(move || wait_for_deadlines(&for_thread, timeout))?;
        Ok(Self { shared, timeout })
    }

    pub(super) fn watch<T>(&self, description: String, body: impl FnOnce() -> T) -> T {
        let deadline = Instant::now() + self.timeout;
        self.shared.state.lock().work = Some(Work { description, deadline });
        let shared = Arc::clone(&self.shared);
        let remember = move |activity: &Activity| {
            let text = &mut shared.state.lock().activity;
            text.clear();
            let _ = write!(text, "{activity}");
        };
        let result = scope::listen(remember, body);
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

fn wait_for_deadlines(shared: &Shared, timeout: Duration) {
    let mut state = shared.state.lock();
    while !state.is_dropped {
        let now = Instant::now();
        let wake = match &state.work {
            Some(work) if work.deadline <= now => end_process(work, &state.activity, timeout),
            Some(work) => work.deadline,
            None => now + timeout,
        };
        shared.dropped.wait_until(&mut state, wake);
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
