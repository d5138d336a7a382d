//! What the checks are built from, for code that they do not drive.

mod counts;
mod guard;
mod launches;
mod producer;
mod state;

pub use crate::probes::breach::Breach;
pub use counts::{Counter, UnevenCount, WorkCounts};
pub use guard::{Guard, Violation, Violations};
pub use launches::LaunchTrace;
pub use producer::{Producer, assert_caller_capturable};
pub use state::{guard_process_state, restore_process_state};
