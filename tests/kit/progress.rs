//! A long run shows a bar, on a terminal only.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::pty;
use scrutineer::Target;

use crate::support::*;

#[test]
fn the_plan_counts_the_results_to_come() {
    let planned = Arc::new(AtomicUsize::new(0));
    let told = Arc::clone(&planned);
    let kit = kit()
        .only("output")
        .only("load")
        .on_plan(move |results| told.store(results, Ordering::Relaxed));
    let workshop = Workshop::new();
    let targets = [Target::Builtin("polar".into()), Target::Library(workshop.scatter())];
    let loaded = kit.targets(&targets).unwrap();
    assert_eq!(planned.load(Ordering::Relaxed), loaded.iter().count());
    let linked = kit.generator(&scrutineer_examples::Maze).unwrap();
    assert_eq!(planned.load(Ordering::Relaxed), linked.iter().count());
}

/// A pseudo-terminal. What a program writes to `screen` can be read from `reader`.
struct Terminal {
    reader: File,
    screen: File,
}

impl Terminal {
    fn open() -> Self {
        let reader = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&reader).unwrap();
        pty::unlockpt(&reader).unwrap();
        let name = pty::ptsname(&reader, Vec::new()).unwrap().into_string().unwrap();
        let screen = File::options().write(true).open(name).unwrap();
        Self { reader: File::from(reader), screen }
    }
}

#[test]
fn a_terminal_gets_a_bar_and_a_pipe_nothing() {
    let workshop = Workshop::new();
    workshop.rare();
    let words =
        "check librare.so --param flaw=hang --seed 123457 --only construct --timeout 2 --no-shrink";
    let Terminal { mut reader, screen } = Terminal::open();
    let mut check = command();
    check.current_dir(workshop.path("")).args(words.split(' ')).env("TERM", "xterm");
    let mut running = check.stderr(screen).stdout(Stdio::null()).spawn().unwrap();
    // The command holds the screen open, which would keep the read below from ending.
    drop(check);

    let piped = workshop.cli(words);
    assert!(piped.complaints().is_empty(), "{piped:?}");

    let mut shown = Vec::new();
    // A terminal reports the end of its input as an error.
    let _ = reader.read_to_end(&mut shown);
    running.wait().unwrap();
    assert_contains(&String::from_utf8_lossy(&shown), "░░░░");
}
