//! Shows on standard error how far a long run is.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use scrutineer::soak::Progress;
use scrutineer::{Kit, Soak, printable};

/// A shorter run shows nothing.
const QUIET: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
const LONGEST_BETWEEN_LINES: Duration = Duration::from_secs(300);

/// Runs `body` with a bar that shows after a second and is cleared at the end, if there is a
/// terminal.
fn with_bar<T>(body: impl FnOnce(Option<ProgressBar>) -> T) -> T {
    if ProgressDrawTarget::stderr().is_hidden() {
        return body(None);
    }
    let style = ProgressStyle::with_template("{bar:16} {elapsed:>4} {wide_msg}")
        .expect("it is well formed");
    let (bar, (running, ended)) = (&ProgressBar::hidden().with_style(style), mpsc::channel::<()>());
    thread::scope(|threads| {
        threads.spawn(move || {
            let goes_on = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if goes_on(QUIET) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                while goes_on(TICK) {
                    bar.tick();
                }
            }
            bar.finish_and_clear();
        });
        let _running = running;
        body(Some(bar.clone()))
    })
}

pub(super) fn of_checks<T>(kit: Kit, run: impl FnOnce(Kit) -> T) -> T {
    with_bar(|bar| {
        let Some(bar) = bar else { return run(kit) };
        let planned = bar.clone();
        run(kit.on_plan(move |results| planned.set_length(results as u64)).on_result(move |it| {
            bar.inc(1);
            bar.set_message(printable(&format!("{}: {}", it.subject, it.check)).replace('\n', " "));
        }))
    })
}

/// A log gets lines in place of the bar, which grow rarer.
pub(super) fn of_soak<T>(soak: Soak, run: impl FnOnce(&Soak) -> T) -> T {
    let (start, due) = (Instant::now(), Mutex::new(QUIET));
    let say = |line: String| _ = writeln!(io::stderr(), "{}", printable(&line));
    with_bar(|bar| {
        run(&soak.on_progress(move |it: &Progress| {
            let (now, mut due) = (start.elapsed(), due.lock());
            if let Some(bar) = &bar {
                bar.set_length(it.seeds);
                bar.set_position(it.tried);
                bar.set_message(printable(&it.to_string()));
            }
            if now < *due {
                return;
            }
            let resume = it.state.iter().filter(|_| *due == QUIET);
            let resume = || {
                resume.for_each(|it| {
                    say(format!("the same command resumes this soak, from {}", it.display()))
                })
            };
            match &bar {
                Some(bar) => bar.suspend(resume),
                None => {
                    resume();
                    say(it.to_string());
                }
            }
            *due = now + now.min(LONGEST_BETWEEN_LINES);
        }))
    })
}
