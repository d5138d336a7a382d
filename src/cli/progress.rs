//! Shows on standard error how far a long run is.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

/// A shorter run shows nothing.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_BETWEEN_LINES: Duration = Duration::from_secs(300);

/// A bar on a terminal, which is cleared when this is dropped. Elsewhere, lines that get rarer.
pub(super) struct Meter {
    start: Instant,
    shown: Mutex<Option<Shown>>,
}

enum Shown {
    Bar(ProgressBar),
    /// When the next is due.
    Lines(Duration),
}

impl Meter {
    pub(super) fn new() -> Self {
        Self { start: Instant::now(), shown: Mutex::new(None) }
    }

    /// `preface` is said once, before all else.
    pub(super) fn show(&self, done: u64, all: u64, words: &str, preface: &str) {
        let now = self.start.elapsed();
        if now < QUIET {
            return;
        }
        let begin = || {
            let _ = writeln!(io::stderr(), "{preface}");
            if io::stderr().is_terminal() { Shown::Bar(bar(done, all)) } else { Shown::Lines(now) }
        };
        match self.shown.lock().get_or_insert_with(begin) {
            Shown::Bar(bar) => {
                bar.set_message(words.to_owned());
                bar.set_position(done);
            }
            Shown::Lines(due) if now >= *due => {
                *due = now + now.min(LONGEST_BETWEEN_LINES);
                let _ = writeln!(io::stderr(), "{words}");
            }
            Shown::Lines(_) => {}
        }
    }
}

fn bar(done: u64, all: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:16} {eta:>4} {wide_msg}").expect("it is well formed");
    let bar = ProgressBar::new(all)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
        .with_position(done);
    bar.reset_eta();
    bar
}
