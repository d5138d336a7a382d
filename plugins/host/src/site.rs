//! Places in a plugin's source and data.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// A line of a plugin's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The file, as the plugin's compiler named it.
    pub file: Arc<str>,
    /// The line, from 1. It is 0 if only the file is known.
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

type FindFunction = fn(usize) -> Option<Site>;

static FIND_FUNCTION: OnceLock<FindFunction> = OnceLock::new();

impl Site {
    /// Gives the host a way to find where the function at an address is defined.
    #[doc(hidden)]
    pub fn find_functions_with(find: FindFunction) {
        FIND_FUNCTION.get_or_init(|| find);
    }

    /// Where the function at `address` is defined, if that can be found.
    pub(crate) fn of_function(address: usize) -> Option<Self> {
        FIND_FUNCTION.get()?(address)
    }
}

/// Where an [`Error`](crate::Error) happened, as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The env.
    pub env: Option<usize>,
    /// The name of the kernel.
    pub kernel: Option<String>,
    /// The label of the buffer.
    pub buffer: Option<String>,
    /// The index of the element within its row. For a write past the end of a buffer, which is in
    /// no row, it counts from the buffer's start.
    pub element: Option<usize>,
    /// The plugin's line.
    pub site: Option<Site>,
}
