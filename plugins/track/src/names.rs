//! The names of the domains.

/// The name of the [`track`](crate::track) domain.
pub const TRACK: &str = "track";
/// The name of the [`gates`](crate::gates()) domain.
pub const GATES: &str = "gates";
/// The name of the [`track_gates`](crate::track_gates) domain.
pub const TRACK_GATES: &str = "track_gates";
