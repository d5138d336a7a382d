//! Lowers Rust plugins, instances and domains to the records and vtables of the C ABI.

mod domain;
mod instance;
mod library;
mod plugin;

pub use library::{Exported, entry};
pub use plugin::Lowered;

/// Gives `flag` if `is_set`, and else no bits.
fn flag_if(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}
