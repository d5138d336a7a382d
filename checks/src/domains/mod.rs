//! The checks and drives of particular domains. No other module knows of them.

#[cfg(feature = "track")]
pub mod track;
