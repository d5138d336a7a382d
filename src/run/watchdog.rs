//! Names linked plugin code that does not return.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{process, thread};

use parking_lot::{Condvar, Mutex};
use scrutineer_host::scope;

use crate::printable;
use crate::worker::overran;

#[derive(Default)]
struct State {
    /// What is being watched, and when its time is up.
    activity: Option<(String, Instant)>,
    /// The plugin code that is running.
    code: String,
    finished: bool,
}

pub(crate) struct Watchdog {
    shared: Arc<(Mutex<State>, Condvar)>,
    timeout: Duration,
}

impl Watchdog {
    pub(crate) fn start(timeout: Duration) -> io::Result<Self> {
        let shared = Arc::<(Mutex<State>, Condvar)>::default();
        let watched = Arc::clone(&shared);
        thread::Builder::new()
            .name("scrutineer watchdog".into())
            .spawn(move || patrol(&watched, timeout))?;
        Ok(Self { shared, timeout })
    }

    pub(crate) fn watch<T>(&self, activity: &str, body: impl FnOnce() -> T) -> T {
        self.shared.0.lock().activity = Some((activity.to_owned(), Instant::now() + self.timeout));
        let shared = Arc::clone(&self.shared);
        let result = scope::listen(
            move |code| code.unwrap_or_default().clone_into(&mut shared.0.lock().code),
            body,
        );
        self.shared.0.lock().activity = None;
        result
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.shared.0.lock().finished = true;
        self.shared.1.notify_one();
    }
}

fn patrol((state, finished): &(Mutex<State>, Condvar), timeout: Duration) {
    let mut state = state.lock();
    while !state.finished {
        let now = Instant::now();
        let wake = match &state.activity {
            Some((activity, deadline)) if *deadline <= now => {
                give_up(activity, &state.code, timeout)
            }
            Some((_, deadline)) => *deadline,
            None => now + timeout,
        };
        finished.wait_until(&mut state, wake);
    }
}

/// The stuck thread borrows the plugin, so it can be neither stopped nor left behind.
fn give_up(activity: &str, code: &str, timeout: Duration) -> ! {
    let message = printable(&format!("{activity} {}", overran(timeout, code)));
    // Unlike `eprintln!`, this is not captured by the test harness, which will never report.
    let _ = writeln!(
        io::stderr(),
        "\nscrutineer: {message}. A linked plugin cannot be stopped, so the process ends."
    );
    process::exit(1)
}
