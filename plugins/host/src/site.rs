//! Places in a plugin's source and data.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A line of a plugin's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The file, as the plugin's compiler named it.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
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
