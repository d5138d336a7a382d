//! Shows on standard error how far a long run is.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::soak::Progress;
use crate::{Kit, Soak, printable};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;

/// A shorter run shows nothing.
const QUIET_TIME: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
const MAX_LINE_INTERVAL: Duration = Duration::from_secs(300);

/// Runs `body` with a bar that shows after a second and is cleared at the end, if there is a
/// terminal.
fn with_bar<T>(body: impl FnOnce(Option<ProgressBar>) -> T) -> T {
    if ProgressDrawTarget::stderr().is_hidden() {
        return body(None);
    }
    let style = ProgressStyle::with_template("{bar:16} {elapsed:>4} {wide_msg}")
        .expect("it is well formed");
    let bar = ProgressBar::hidden().with_style(style);
    thread::scope(|threads| {
        // The sender is dropped when `body` returns or panics, which ends the animation.
        let (_running, ended) = mpsc::channel();
        let animated = bar.clone();
        threads.spawn(move || animate(&animated, &ended));
        body(Some(bar.clone()))
    })
}

/// Keeps `bar` moving until the sender of `ended` is dropped, and then clears it.
fn animate(bar: &ProgressBar, ended: &Receiver<()>) {
    let runs_on_for = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if runs_on_for(QUIET_TIME) {
        bar.set_draw_target(ProgressDrawTarget::stderr());
        while runs_on_for(TICK) {
            bar.tick();
        }
    }
    bar.finish_and_clear();
}

/// Calls `run` with a kit that shows how many of its checks are done.
pub(super) fn of_checks<T>(kit: Kit, run: impl FnOnce(Kit) -> T) -> T {
    with_bar(|bar| match bar {
        Some(bar) => run(attach_bar(kit, bar)),
        None => run(kit),
    })
}

fn attach_bar(kit: Kit, bar: ProgressBar) -> Kit {
    let planned_bar = bar.clone();
    let kit = kit.on_plan(move |results| planned_bar.set_length(results as u64));
    kit.on_result(move |result| {
        let name = printable(&format!("{}: {}", result.subject, result.check));
        bar.inc(1);
        bar.set_message(name.replace('\n', " "));
    })
}

/// Calls `run` with a soak that shows how many of its seeds have been tried.
pub(super) fn of_soak<T>(soak: Soak, run: impl FnOnce(&Soak) -> T) -> T {
    with_bar(|bar| {
        let display = Mutex::new(SoakDisplay::new(bar));
        let soak = soak.on_progress(move |progress: &Progress| display.lock().show(progress));
        run(&soak)
    })
}

/// Shows a soak's progress on a bar. Without a terminal it prints lines, which grow rarer.
struct SoakDisplay {
    bar: Option<ProgressBar>,
    start: Instant,
    /// The time after `start` at which the next line is due.
    next_line: Duration,
    has_explained_resuming: bool,
}

impl SoakDisplay {
    fn new(bar: Option<ProgressBar>) -> Self {
        Self { bar, start: Instant::now(), next_line: QUIET_TIME, has_explained_resuming: false }
    }

    fn show(&mut self, progress: &Progress) {
        if let Some(bar) = &self.bar {
            bar.set_length(progress.seeds);
            bar.set_position(progress.tried);
            bar.set_message(printable(&progress.to_string()));
        }
        let elapsed = self.start.elapsed();
        if elapsed < self.next_line {
            return;
        }
        self.next_line = elapsed + elapsed.min(MAX_LINE_INTERVAL);
        if !self.has_explained_resuming
            && let Some(state) = &progress.state
        {
            self.print(&format!("the same command resumes this soak, from {}", state.display()));
            self.has_explained_resuming = true;
        }
        if self.bar.is_none() {
            self.print(&progress.to_string());
        }
    }

    /// Prints a line on standard error, above the bar if there is one.
    fn print(&self, line: &str) {
        let write = || {
            let _ = writeln!(io::stderr(), "{}", printable(line));
        };
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}
