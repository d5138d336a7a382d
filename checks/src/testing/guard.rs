//! Holds any closure to the rules of the hot path.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use scrutineer_host::device::Event;
use scrutineer_host::{Error, Stream};

use super::Breach;
use crate::system::stack::Stack;

/// Watches what a closure asks of a stream's device, from any thread, for what hot code must not
/// do.
///
/// ```
/// # use scrutineer_checks::testing::*;
/// # use scrutineer_host::{Device, Generation, Program, Unit};
/// # let device = Device::cpu();
/// # let maze = Unit::new(&scrutineer_examples::Maze)?;
/// let mut program = Program::builder(&device, &[1, 2, 3]).unit(maze).build()?;
/// let stream = program.stream().clone();
/// Guard::all(&stream).strict(|| program.enqueue(&stream, Generation::ADVANCE))?;
///
/// // `generate` records a graph, launches it and waits.
/// let guard = Guard::all(&stream).allow(Breach::Capture, "graph");
/// let (_, seen) = guard.record(|| program.generate(Generation::ADVANCE));
/// assert_eq!((seen.forbidden.len(), seen.allowed.len()), (1, 2));
/// assert_eq!(seen.forbidden[0].breach, Breach::HostSync);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a guard watches nothing until `strict` or `record` is called"]
pub struct Guard {
    stream: Stream,
    watched: Vec<Breach>,
    allowances: Vec<Allowance>,
}

/// Lets a kind of breach through where its message has certain words.
#[derive(Clone, Debug)]
struct Allowance {
    breach: Breach,
    words: String,
}

/// One call that hot code must not make.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The kind of breach.
    pub breach: Breach,
    /// What was called and where, as in "the readback of `done` at src/step.rs:12". Outside a
    /// plugin, the line needs debug information.
    pub message: String,
}

/// What a [`Guard`] saw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "recorded violations fail no test by themselves: call `assert_none`"]
pub struct Violations {
    /// The breaches, in order.
    pub forbidden: Vec<Violation>,
    /// The breaches that the allow list let through.
    pub allowed: Vec<Violation>,
    /// The number of calls to the device, of any kind.
    pub calls: usize,
}

impl Guard {
    /// Watches for every kind of breach, in a call that is given `stream`.
    pub fn all(stream: &Stream) -> Self {
        Self { stream: stream.clone(), watched: Breach::ALL.to_vec(), allowances: Vec::new() }
    }

    /// Watches for one kind of breach, in a call that is given `stream`.
    pub fn only(breach: Breach, stream: &Stream) -> Self {
        Self { watched: vec![breach], ..Self::all(stream) }
    }

    /// Lets a `breach` through if its [message](Violation::message) has these whole words, such
    /// as a file, a `file:line` or the name of a buffer.
    pub fn allow(mut self, breach: Breach, words: impl Into<String>) -> Self {
        self.allowances.push(Allowance { breach, words: words.into() });
        self
    }

    /// Runs `body`, in which a forbidden call fails before it has any effect. Even if `body` hides
    /// that error, this then panics as [`Violations::assert_none`] does.
    #[track_caller]
    pub fn strict<T>(&self, body: impl FnOnce() -> T) -> T {
        let (result, seen) = self.watch(true, body);
        seen.assert_none();
        result
    }

    /// Runs `body` unhindered, and gives what it did.
    pub fn record<T>(&self, body: impl FnOnce() -> T) -> (T, Violations) {
        self.watch(false, body)
    }

    fn watch<T>(&self, is_strict: bool, body: impl FnOnce() -> T) -> (T, Violations) {
        let seen = Arc::new(Mutex::new(Violations::default()));
        let guard = self.clone();
        let shared = Arc::clone(&seen);
        let listener = move |event| match guard.note(&event, &mut shared.lock()) {
            Some(message) if is_strict => {
                let message = format!("a guard forbids {message}");
                Err(Error::Breach { message, place: Box::default() })
            }
            _ => Ok(()),
        };
        let result = self.stream.device().listen(listener, body);
        (result, std::mem::take(&mut seen.lock()))
    }

    /// Adds the breaches of `event` to `seen`, and gives the message of the last forbidden one.
    fn note(&self, event: &Event, seen: &mut Violations) -> Option<String> {
        let mut forbidden = None;
        seen.calls += 1;
        for &breach in &self.watched {
            let Some(finding) = breach.in_event(event, self.stream.id()) else { continue };
            let mut message = finding.message;
            if event.site.is_none() {
                message += &Stack::here().caller_of_host();
            }
            if self.allows(breach, &message) {
                seen.allowed.push(Violation { breach, message });
            } else {
                forbidden = Some(message.clone());
                seen.forbidden.push(Violation { breach, message });
            }
        }
        forbidden
    }

    fn allows(&self, breach: Breach, message: &str) -> bool {
        self.allowances
            .iter()
            .any(|allowance| allowance.breach == breach && has_words(message, &allowance.words))
    }
}

/// Whether `words` occur in `text` other than as part of a longer word.
fn has_words(text: &str, words: &str) -> bool {
    if words.is_empty() {
        return false;
    }
    text.match_indices(words).any(|(start, _)| {
        let before = &text[..start];
        let after = &text[start + words.len()..];
        !meet_within_a_word(before, words) && !meet_within_a_word(words, after)
    })
}

fn meet_within_a_word(left: &str, right: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    left.ends_with(is_in_word) && right.starts_with(is_in_word)
}

impl Violations {
    /// The forbidden calls of one kind.
    pub fn of(&self, breach: Breach) -> impl Iterator<Item = &Violation> {
        self.forbidden.iter().filter(move |violation| violation.breach == breach)
    }

    /// Panics with each forbidden call. It also panics if there was no call at all, since the guard
    /// was then on the wrong device or around the wrong code.
    #[track_caller]
    pub fn assert_none(&self) {
        assert!(
            self.calls > 0,
            "the guarded code made no call to the device of the guard's stream"
        );
        assert!(
            self.forbidden.is_empty(),
            "the guarded code breaks the rules of the hot path:\n{self}"
        );
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for repeats in self.forbidden.chunk_by(Violation::eq) {
            let message = &repeats[0].message;
            match repeats.len() {
                1 => writeln!(f, "  {message}")?,
                times => writeln!(f, "  {message}, {times} times")?,
            }
        }
        Ok(())
    }
}
