//! The facts of a failure of plugin code.

use std::fmt;

/// A panic or a returned error, with as much of its place as is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Failure {
    /// Whether the code panicked.
    pub is_panic: bool,
    /// The kernel thread that failed.
    pub thread: Option<FailedThread>,
    /// The line that failed.
    pub line: Option<SourceLine>,
    /// What went wrong, without the place.
    pub message: String,
}

/// The thread of a launch in which a kernel failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FailedThread {
    /// The env that the thread belongs to.
    pub env: usize,
    /// The index of the thread within its env.
    pub index: usize,
    /// The number of threads that each env has.
    pub threads_per_env: usize,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The file, as the compiler named it.
    pub file: String,
    /// The line, from 1.
    pub number: u32,
}

impl From<&std::panic::Location<'_>> for SourceLine {
    fn from(location: &std::panic::Location<'_>) -> Self {
        Self { file: location.file().to_owned(), number: location.line() }
    }
}

impl Failure {
    /// Words the failure as the rest of a sentence, with `name_env` giving the name of its env.
    pub fn describe(&self, name_env: &dyn Fn(usize) -> String) -> String {
        let mut text = String::from(if self.is_panic { "panicked" } else { "failed" });
        if let Some(thread) = &self.thread {
            text += &format!(" in {}", name_env(thread.env));
            if thread.threads_per_env != 1 {
                text += &format!(", thread {},", thread.index);
            }
        }
        if let Some(line) = &self.line {
            text += &format!(" at {}:{}", line.file, line.number);
        }
        format!("{text}: {}", self.message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&|env| format!("env {env}")))
    }
}
