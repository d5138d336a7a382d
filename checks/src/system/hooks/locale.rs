//! The function that both asks for the locale and sets it.

use super::Call;
use crate::system::calls::{self, Family};
use crate::system::state::Aspect;

wrap! {
    asks_or_sets => setlocale;
}

/// # Safety
/// It must be given a call of `setlocale`.
unsafe fn asks_or_sets(call: Call) -> usize {
    let [_, name, ..] = call.args;
    if name == 0 {
        calls::note_locale_query();
    } else {
        calls::note(Family::State(Aspect::Locale), call.function);
    }
    // SAFETY: passed on from the caller.
    unsafe { call.pass_on() }
}
