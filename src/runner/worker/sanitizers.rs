//! Has the sanitizers that a library was built with end their worker, and reads what they say.

use std::env;
use std::process::Command;

use scrutineer_host::Site;

/// Each sanitizer's variable, with the options that follow any of the user's. An abort lets the
/// worker write down its calls.
const OPTIONS: [(&str, &str); 2] = [
    (
        "ASAN_OPTIONS",
        "halt_on_error=1:abort_on_error=1:handle_abort=0:handle_segv=0:handle_sigbus=0:\
         handle_sigfpe=0:detect_leaks=0:allocator_may_return_null=1:color=never:log_path=stderr",
    ),
    (
        "UBSAN_OPTIONS",
        "halt_on_error=1:abort_on_error=1:handle_abort=0:handle_segv=0:handle_sigbus=0:\
         handle_sigfpe=0:color=never:log_path=stderr",
    ),
];
/// What stands between the place and the words in a report of UndefinedBehaviorSanitizer.
const RUNTIME_ERROR: &str = ": runtime error: ";

pub(super) fn set_options(command: &mut Command) {
    for (variable, options) in OPTIONS {
        let of_user = env::var(variable).unwrap_or_default();
        command.env(variable, format!("{of_user}:{options}"));
    }
}

/// The gist of a sanitizer's report.
pub(super) struct Summary {
    pub(super) text: String,
    /// The line, if the report names one even without debug information.
    pub(super) site: Option<Site>,
}

impl Summary {
    /// Reads the last report in a worker's standard error.
    pub(super) fn of(stderr: &str) -> Option<Self> {
        Self::of_address_sanitizer(stderr).or_else(|| Self::of_undefined_behavior(stderr))
    }

    fn of_undefined_behavior(stderr: &str) -> Option<Self> {
        let (place, words) =
            stderr.lines().rev().find_map(|line| line.split_once(RUNTIME_ERROR))?;
        Some(Self {
            text: format!("UndefinedBehaviorSanitizer reports: {words}"),
            site: site_in(place),
        })
    }

    /// Leaves out addresses, which differ from run to run.
    fn of_address_sanitizer(stderr: &str) -> Option<Self> {
        let after = |mark| stderr.lines().find_map(|line| Some(line.split_once(mark)?.1));
        let kind = after("SUMMARY: AddressSanitizer: ")?.split(' ').next()?;
        let mut text = format!("AddressSanitizer reports: {kind}");
        for (mark, verb) in [("READ of size ", "read"), ("WRITE of size ", "write")] {
            if let Some((size, _)) = after(mark).and_then(|rest| rest.split_once(' ')) {
                text += &format!(", by a {verb} of size {size}");
            }
        }
        // It marks one variable of the stack, whose name is in quotes.
        let marked = stderr.lines().find(|line| line.contains("<== Memory access"));
        if let Some(variable) = marked.and_then(|line| line.split('\'').nth(1)) {
            text += &format!(" at the variable `{variable}`");
        } else if let Some((place, _)) =
            after(" is located ").and_then(|rest| rest.split_once(" region"))
        {
            text += &format!(", {place} region");
        }
        Some(Self { text, site: None })
    }
}

/// Reads `file:line:column`.
fn site_in(place: &str) -> Option<Site> {
    let (with_line, _column) = place.rsplit_once(':')?;
    let (file, line) = with_line.rsplit_once(':')?;
    Some(Site { file: file.into(), line: line.parse().ok()? })
}
