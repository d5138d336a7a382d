//! How a worker ended, and what that means for a check.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use scrutineer_checks::internal::{Crash, Place};
use scrutineer_checks::{Finding, FindingKind, Location, Symptom};
use scrutineer_host::scope::Activity;

use super::sanitizers::Summary;
use crate::language::Stack;
use crate::process;

const STDERR_BYTES: usize = 400;
const STDERR_LINES: usize = 3;
const MAX_CALLS_SHOWN: usize = 6;
const CALLS_OF_A_RECURSION: usize = 48;

/// How a worker ended.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    /// The process ended by itself.
    Ended(ExitStatus),
    /// The process was killed after this long without progress.
    TimedOut(Duration),
    /// Something other than a message came over the socket.
    Garbled,
}

/// The end of a worker that was waited for.
pub(super) struct Death {
    pub(super) cause: Cause,
    /// What plugin code it was running.
    pub(super) activity: Activity,
    pub(super) stderr: String,
    /// Where native code was.
    pub(super) crash: Crash,
    /// Where a script was.
    pub(super) stack: Option<Stack>,
}

impl Death {
    /// The signal that ended the worker, if one did.
    pub(super) fn signal(&self) -> Option<i32> {
        self.status()?.signal()
    }

    fn status(&self) -> Option<ExitStatus> {
        let Cause::Ended(status) = self.cause else { return None };
        match self.crash.signal {
            Some(first) if status.signal().is_some() => Some(ExitStatus::from_raw(first)),
            _ => Some(status),
        }
    }

    /// `culprit` starts the message, as in "the plugin".
    pub(super) fn into_finding(self, culprit: &str) -> Finding {
        let report = self.crash.is_by_sanitizer.then(|| Summary::of(&self.stderr)).flatten();
        let message = match (&report, &self.stack) {
            (Some(report), _) => match self.activity.to_string() {
                activity if activity.is_empty() => report.text.clone(),
                activity => format!("{}, in {activity}", report.text),
            },
            (None, Some(stack)) => format!("{culprit} {}\n{}", self.what_happened(), stack.text),
            (None, None) => {
                let what = format!("{culprit} {}", self.what_happened());
                process::with_stderr(what, self.end_of_stderr(), STDERR_LINES)
            }
        };
        let kind = match self.cause {
            Cause::TimedOut(_) => FindingKind::TimedOut,
            Cause::Ended(_) | Cause::Garbled => FindingKind::Crashed,
        };
        let mut finding = Finding::new(kind, message + &backtrace(&self.crash.calls));
        finding = finding.at(self.location(report.as_ref()));
        if report.is_some() {
            finding = finding.with_symptom(Symptom::Sanitizer);
        }
        if let Some(signal) = self.signal() {
            finding = finding.with_count("signal", signal as usize);
        }
        if let Some(code) = self.status().and_then(|status| status.code()) {
            finding = finding.with_count("exit_code", code as usize);
        }
        finding
    }

    fn what_happened(&self) -> String {
        let activity = self.activity.to_string();
        match (self.cause, self.status()) {
            (Cause::TimedOut(timeout), _) => process::describe_timeout(timeout, &activity),
            (_, Some(status)) => process::describe_end(status) + &process::during(&activity),
            (_, None) => "wrote to the worker's private socket".to_owned(),
        }
    }

    fn end_of_stderr(&self) -> &str {
        let start = self.stderr.len().saturating_sub(STDERR_BYTES);
        (start..).find_map(|start| self.stderr.get(start..)).unwrap_or_default()
    }

    fn location(&self, report: Option<&Summary>) -> Location {
        let Activity { code, env, seed, step, .. } = &self.activity;
        let innermost = self.crash.calls.first();
        let mut at = Location::default();
        at.env = *env;
        at.seed = *seed;
        at.step = *step;
        at.kernel = code.as_ref().and_then(|code| code.kernel.clone());
        at.function = innermost.and_then(|call| call.function.clone());
        let sites_from_the_best = [
            self.stack.as_ref().and_then(|stack| stack.site.as_ref()),
            report.and_then(|report| report.site.as_ref()),
            innermost.and_then(|call| call.site.as_ref()),
            code.as_ref().and_then(|code| code.site.as_ref()),
        ];
        if let Some(site) = sites_from_the_best.into_iter().flatten().next() {
            at.set_site(site);
        }
        at
    }
}

/// The lines to append to a message for these calls.
fn backtrace(calls: &[Place]) -> String {
    if calls.is_empty() {
        return String::new();
    }
    let mut lines: Vec<_> = calls.iter().map(describe).collect();
    // A recursion would fill the list.
    lines.dedup();
    lines.truncate(MAX_CALLS_SHOWN);
    if calls.len() >= CALLS_OF_A_RECURSION {
        lines.push("(and many more, as when a recursion has used up the stack)".to_owned());
    }
    if calls.iter().all(|call| call.site.is_none()) {
        lines.push("(build it with debug information, as by `-g`, to get the lines)".to_owned());
    }
    format!("\nIts calls, innermost first:\n  {}", lines.join("\n  "))
}

fn describe(call: &Place) -> String {
    let function = call.function.as_deref().unwrap_or("?");
    match &call.site {
        Some(site) => format!("`{function}` at {site}"),
        None => format!("`{function}`"),
    }
}
