//! Turns a fault of one row into a finding that says where it is and which code wrote it.

use std::fmt;

use scrutineer_host::ChannelLayout;
use scrutineer_host::device::{Call, Event, Op};

use super::trace::{HotCall, Trace};
use crate::registry::{Finding, Location};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::history::{History, Moment};
use crate::subject::row::{Fault, Row};
use crate::subject::sample::Sample;
use crate::subject::snapshot::Snapshot;
use crate::subject::write_log;

const MAX_WORK_SHOWN: usize = 3;

/// The failure for a `fault` of one env's channel. It has the env's seed, the lines that write the
/// channel, and for a component the step and the calls that led to it.
pub(crate) fn locate(
    subject: &Subject<'_>,
    frame: &Snapshot,
    env: usize,
    channel: &ChannelLayout,
    fault: impl Into<Fault>,
) -> Finding {
    locate_in(subject, frame.batch(), frame.moment().map(Moment::history), env, channel, fault)
}

/// The failure that [`locate`] gives for a frame of `batch` that was read after `history`.
pub(super) fn locate_in(
    subject: &Subject<'_>,
    batch: &Batch,
    history: Option<&History>,
    env: usize,
    channel: &ChannelLayout,
    fault: impl Into<Fault>,
) -> Finding {
    let Fault { text, element, symptom } = fault.into();
    let mut writers = match history.filter(|_| subject.declaration().is_environment) {
        Some(history) => given_by_method(subject, channel, history),
        None => written_by(subject, channel),
    };
    // The log tells which launch went wrong, and the last need not be that one.
    if write_log::is_kept() {
        writers.text.clear();
    }
    let message = format!("in {}, {text}{writers}", subject.name_env(batch, env));
    let at = writers.location().in_env(subject.locate_env(batch, env)).at_element(element);
    let mut finding = Finding::Fail(message).at(at);
    finding.evidence.symptom = symptom;
    let Some(history) = history else { return finding };
    history.add_to(finding.reword(|message| format!("{} {message}", history.when())))
}

/// Says in which env and after which step a `finding` was made, which has its own line.
pub(crate) fn locate_finding(
    subject: &Subject<'_>,
    sample: Sample<'_>,
    finding: Finding,
) -> Finding {
    let Sample { frame, env } = sample;
    let name = subject.name_env(frame.batch(), env);
    let finding = finding.relocate(|at| at.in_env(subject.locate_env(frame.batch(), env)));
    let Some(history) = frame.moment().map(Moment::history) else {
        return finding.when(format_args!("in {name}"));
    };
    history.add_to(finding.when(format_args!("{} in {name}", history.when())))
}

/// The failure for the first value of a valid env that is not finite or not in its range, if there
/// is one.
pub(crate) fn first_bad_value(subject: &Subject<'_>, frame: &Snapshot) -> Option<Finding> {
    for env in frame.valid_envs() {
        for row in frame.specified(env) {
            if let Some(fault) = bad_value_in(frame, env, row) {
                return Some(locate(subject, frame, env, row.layout, fault));
            }
        }
    }
    None
}

pub(super) fn bad_value_in(frame: &Snapshot, env: usize, row: Row<'_>) -> Option<Fault> {
    // The row is empty if nothing of it is specified.
    let len = frame.real_len(row.layout, env)?.min(row.bytes.len());
    row.head(len).count_good_values().err()
}

/// A remark on the hot code that uses a channel or a buffer. It displays as its text.
pub(crate) struct Remark {
    text: String,
    at: Location,
}

impl Remark {
    /// The channel or the buffer, and the last launch that the text names.
    pub(crate) fn location(&self) -> Location {
        self.at.clone()
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A sentence to append that names the last writers of a channel, if any are known.
pub(crate) fn written_by(subject: &Subject<'_>, channel: &ChannelLayout) -> Remark {
    let at = Location::default().in_channel(&channel.name);
    match last_work(subject, &channel.name, Use::Write) {
        None => Remark { text: String::new(), at },
        Some(work) if work.is_empty() => {
            Remark { text: ". No hot code writes this channel".to_owned(), at }
        }
        Some(work) => {
            let remark = remark(subject, &work, at, |work| format!(". It is the work of {work}"));
            // The author of interpreted code has launched nothing, and has only the one line.
            match (&remark.at.file, remark.at.line) {
                (Some(file), Some(line)) if subject.declaration().interpreted => {
                    Remark { text: format!(". It comes from {file}:{line}"), ..remark }
                }
                _ => remark,
            }
        }
    }
}

/// The method of an environment that gave a channel at the end of `history`. A report shows its
/// line, so there is no sentence.
fn given_by_method(subject: &Subject<'_>, channel: &ChannelLayout, history: &History) -> Remark {
    let method = if history.ends_with_step() { "step" } else { "reset" };
    let at = Location::default().in_channel(&channel.name);
    match last_launch(subject, Some(method)) {
        Some(launch) => Remark { text: String::new(), at: at.blaming(launch) },
        None => written_by(subject, channel),
    }
}

/// The last launch of the first call of a hot `method`, or of any. With none, it is other work.
pub(crate) fn last_launch<'s>(subject: &'s Subject<'_>, method: Option<&str>) -> Option<&'s Event> {
    let calls = Trace::of(subject).ok()?.first_calls();
    let calls = calls.filter(|call| method.is_none_or(|method| call.method == method));
    let work: Vec<_> = calls.flat_map(HotCall::work).collect();
    work.iter().rfind(|event| is_launch(event)).or(work.last()).copied()
}

/// The hot work whose line and kernel are those of `at`, if there is any.
pub(crate) fn work_at<'s>(subject: &'s Subject<'_>, at: &Location) -> Option<&'s Event> {
    let mut all_work = Trace::of(subject).ok()?.first_calls().flat_map(HotCall::work);
    all_work.find(|event| at.clone().blaming(event) == *at)
}

fn is_launch(event: &Event) -> bool {
    matches!(event.call, Call::Work(Op::Launch(_)))
}

/// A sentence to append that names the last readers of a channel, if any are known.
pub(crate) fn read_by(subject: &Subject<'_>, channel: &ChannelLayout) -> Remark {
    let at = Location::default().in_channel(&channel.name);
    let work = last_work(subject, &channel.name, Use::Read).unwrap_or_default();
    remark(subject, &work, at, |work| format!(". It is given to {work}"))
}

/// Words in brackets that name the last work that may write a buffer, if any is known.
pub(crate) fn given_to(subject: &Subject<'_>, label: &str) -> Remark {
    let at = Location::default().in_buffer(label);
    let work = last_work(subject, label, Use::Write).unwrap_or_default();
    remark(subject, &work, at, |work| format!(" (which is given to {work})"))
}

/// Names `work` in the words that `phrase` puts around it. With no work, the text is empty.
fn remark(
    subject: &Subject<'_>,
    work: &[&Event],
    at: Location,
    phrase: impl FnOnce(String) -> String,
) -> Remark {
    let Some(last) = work.last() else { return Remark { text: String::new(), at } };
    let last_launch = work.iter().rfind(|event| is_launch(event));
    // A component's methods run in no one order.
    let joint = if subject.is_component() { " and " } else { ", then " };
    let names: Vec<_> = work.iter().map(ToString::to_string).collect();
    Remark { text: phrase(names.join(joint)), at: at.blaming(last_launch.unwrap_or(last)) }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
}

/// The last few pieces of hot work that use a buffer in this way, or `None` if the hot code cannot
/// be traced.
fn last_work<'s>(subject: &'s Subject<'_>, label: &str, way: Use) -> Option<Vec<&'s Event>> {
    let all_work = Trace::of(subject).ok()?.first_calls().flat_map(HotCall::work);
    let mut work: Vec<_> = all_work.filter(|event| may_use(event, label, way)).collect();
    work.dedup_by_key(|event| event.to_string());
    Some(work.split_off(work.len().saturating_sub(MAX_WORK_SHOWN)))
}

fn may_use(event: &Event, label: &str, way: Use) -> bool {
    match &event.call {
        Call::Work(op) => op.buffers().any(|(buffer, is_written)| {
            is_written == (way == Use::Write) && buffer.label() == label
        }),
        // What is enqueued on the raw stream may use any buffer.
        Call::RawStream => true,
        _ => false,
    }
}
