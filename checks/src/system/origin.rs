//! Where plugin code did something to the heap.

use std::fmt;

use scrutineer_host::Site;
use scrutineer_host::scope::{self, Code};

use super::stack::Stack;

/// A place in plugin code. It displays as in " at leak.c:12, in `build`".
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    stack: Stack,
    /// The plugin code that was running.
    pub(crate) code: Code,
}

impl Origin {
    /// The place that the calling thread is at.
    pub(super) fn here() -> Self {
        let code = match scope::current() {
            Some(_) => scope::innermost().unwrap_or_else(|| named("the plugin")),
            None => named("a thread of the plugin's own"),
        };
        Self { stack: Stack::here(), code }
    }

    /// The plugin's line, if its code has debug information.
    pub(crate) fn site(&self) -> Option<Site> {
        self.stack.site()
    }

    /// Whether the place is in the system's loader.
    pub(super) fn is_in_the_loader(&self) -> bool {
        self.stack.is_in_the_loader()
    }
}

fn named(name: &str) -> Code {
    Code { name: name.to_owned(), ..Code::default() }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stack.place() {
            place if place.is_empty() => write!(f, " in {}", self.code),
            place => write!(f, "{place}, in {}", self.code),
        }
    }
}
