//! Finds the plugin's own line in a call stack.

use scrutineer_host::Site;

use super::symbols::{Frame, Place};

const MAX_FRAMES: usize = 64;

/// Return addresses, innermost first. Taking them is quick, and reading them slow.
#[derive(Clone, Debug)]
pub(crate) struct Stack(Vec<usize>);

impl Stack {
    /// The stack of the calling thread.
    pub(crate) fn here() -> Self {
        let mut stack = Self(Vec::with_capacity(MAX_FRAMES));
        stack.retake();
        stack
    }

    /// Overwrites a stack from [`Stack::here`] with that of the calling thread, without allocating.
    pub(super) fn retake(&mut self) {
        let addresses = &mut self.0;
        addresses.clear();
        // SAFETY: the unwinder of this platform may be used by several threads at once.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                addresses.push(frame.ip().addr());
                addresses.len() < MAX_FRAMES
            });
        }
    }

    /// The innermost place in the plugin: " at noise.c:12", or " in `noise`" with no debug
    /// information, or else nothing.
    pub(super) fn place(&self) -> String {
        first_of_user(self.places_before_host())
    }

    /// The innermost line in the plugin, if it has debug information.
    pub(super) fn site(&self) -> Option<Site> {
        self.places_before_host().find(Place::is_in_user_code)?.site
    }

    fn places_before_host(&self) -> impl Iterator<Item = Place> {
        self.places().take_while(|place| !place.is_in_host())
    }

    /// The place that called the host: " at step.rs:12", or " in `step`" with no debug information,
    /// or else nothing.
    pub(crate) fn caller_of_host(&self) -> String {
        let from_host = self.places().skip_while(|place| !place.is_in_host());
        first_of_user(from_host.filter(|place| !place.is_in_host()))
    }

    /// Whether any frame is in the system's loader.
    pub(super) fn is_in_the_loader(&self) -> bool {
        self.passes_through("/ld-linux")
    }

    /// Whether any frame is in a library whose path holds `name`.
    pub(super) fn passes_through(&self, name: &str) -> bool {
        let mut frames = self.0.iter().filter_map(|&address| Frame::at(address));
        frames.any(|frame| frame.file.to_string_lossy().contains(name))
    }

    /// The places of the frames outside the system's libraries, innermost first.
    fn places(&self) -> impl Iterator<Item = Place> {
        self.0
            .iter()
            // A return address is just past its call.
            .filter_map(|&address| Frame::at(address.checked_sub(1)?))
            .filter(|frame| !frame.is_in_support())
            .flat_map(|frame| frame.places())
    }
}

/// The first of `places` that is in the user's code, in words, or else nothing.
fn first_of_user(mut places: impl Iterator<Item = Place>) -> String {
    places.find(Place::is_in_user_code).map(|place| place.to_string()).unwrap_or_default()
}
