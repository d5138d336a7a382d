//! The check `process.state`: the plugin leaves the settings of its process as they were.

use std::sync::Arc;

use scrutineer_host::DeviceKind;

use crate::probes::long_runs::{LongPair, finished_drive};
use crate::probes::sightings::sighted;
use crate::registry::{Check, Finding, Judgement, Pass, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::effort::Effort;
use crate::subject::trial::Trial;
use crate::system::calls::{self, Family, Sighting};
use crate::system::state::{Aspect, Change, ProcessState};

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("process.state", run)
        .once_on(DeviceKind::Cpu)
        .in_sweep(SweepRole::Work)
        .rule(
            "Loading, building, running and dropping leave the settings of the process as they \
             were: the floating-point mode and traps, environment, locale, working directory, \
             signal handlers and mask, timers, umask, resource limits, standard streams, priority \
             and processors.",
        )
        .method(
            "Compares the state after a build, each half of a run and the drop. A worker also \
             compares it after loading, and its environment names a locale other than \"C\". A \
             linked plugin shares its process with other tests, so a change to the whole process \
             counts only if the plugin has called a function that makes it.",
        )
        .reach("One life of an instance. For a component, also its longest run.")
        .cure(
            "Leave these to the program, or set them back before each call returns. `-ffast-math` \
             on the line that links a library turns flush-to-zero on. To read numbers in the \
             \"C\" locale, use `uselocale` or `strtod_l`.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    if subject.effort == Effort::Brief {
        return judge_setting(subject);
    }
    let mut watch = Watch::new(subject)?;
    let has_run = watch.follow_a_life();
    let steps = has_run.and_then(|()| watch.follow_a_long_run());
    // A change may be why the plugin failed.
    watch.expect_no_change()?;
    let steps = steps?;

    let mut note = match (&subject.process.isolation, Family::State(Aspect::Locale).require_live())
    {
        (Some(_), _) => "unchanged by loading, building, running and dropping",
        (None, Ok(())) => "unchanged by building, running and dropping; linked, so no loading",
        (None, Err(_)) => "linked and with no hooks, so only its thread's state",
    }
    .to_owned();
    if steps > 0 {
        note += &format!("; a run of {}", counted(steps, "step"));
    }
    Ok(Pass::new(note).with_count("comparisons", watch.comparisons).with_count("steps", steps))
}

/// Judges one setting of a sweep. What it changes is set back, or the usual setting would be blamed.
fn judge_setting(subject: &Subject<'_>) -> Judgement {
    subject.baseline(&subject.batches()[0])?;
    let mut watch = Watch::new(subject)?;
    watch.compare();
    let verdict = watch.expect_no_change();
    for change in &watch.by_running {
        watch.before.restore(change.aspect, &ProcessState::now());
        calls::forget_changes_of(change.aspect);
    }
    verdict.map(|()| Pass::new("unchanged"))
}

/// Collects the changes that are the subject's.
struct Watch<'s> {
    subject: &'s Subject<'s>,
    before: Arc<ProcessState>,
    by_running: Vec<Change>,
    comparisons: usize,
}

impl<'s> Watch<'s> {
    fn new(subject: &'s Subject<'s>) -> Result<Self, Finding> {
        let is_cpu = subject.devices.kind()? == DeviceKind::Cpu;
        let before = match &subject.process.isolation {
            None => Arc::clone(&subject.process.first_state),
            Some(isolation) if is_cpu => Arc::clone(&isolation.loading.state_after),
            // A GPU's driver may have changed the process as it started, so that does not count.
            Some(_) => Arc::new(ProcessState::now()),
        };
        Ok(Self { subject, before, by_running: Vec::new(), comparisons: 0 })
    }

    /// The program runs between any two calls, so what only the drop sets back counts too.
    fn follow_a_life(&mut self) -> Result<(), Finding> {
        let subject = self.subject;
        let mut trial = Trial::new(subject, &subject.devices.blocking()?, &subject.batches()[0])?;
        self.compare();
        for half in 0..2 {
            trial.play_half(half)?;
            self.compare();
        }
        if !trial.gradients()?.is_empty() {
            trial.backward()?;
            self.compare();
        }
        drop(trial);
        self.compare();
        Ok(())
    }

    /// Makes the longest run of a component, which other checks share. Gives its steps, or 0.
    fn follow_a_long_run(&mut self) -> Result<usize, Finding> {
        let steps = if self.subject.declaration().is_environment {
            finished_drive(self.subject).map(|drive| drive.steps)
        } else {
            LongPair::of(self.subject).map(|long| long.map_or(0, |(pair, _)| pair.steps))
        };
        self.compare();
        steps
    }

    fn compare(&mut self) {
        self.comparisons += 1;
        for change in ProcessState::now().changes_since(&self.before) {
            if self.is_by_subject(change.aspect) && !self.by_running.contains(&change) {
                self.by_running.push(change);
            }
        }
    }

    /// Whether nothing but the subject can have changed `aspect`, or it has made a call that does.
    fn is_by_subject(&self, aspect: Aspect) -> bool {
        let is_alone = self.subject.process.isolation.is_some() || aspect.is_of_one_thread();
        (is_alone && !aspect.changes_from_outside()) || !calls_that_change(aspect).is_empty()
    }

    fn by_loading(&self) -> Vec<Change> {
        let changes = self.subject.process.isolation.iter().flat_map(|own| &own.loading.changes);
        changes.filter(|change| self.is_by_subject(change.aspect)).cloned().collect()
    }

    fn expect_no_change(&self) -> Result<(), Finding> {
        let by_loading = self.by_loading();
        let mut clauses = Vec::new();
        let mut sightings = Vec::new();
        for (cause, changes) in
            [("loading", &by_loading), ("building or running", &self.by_running)]
        {
            if !changes.is_empty() {
                let deeds: Vec<_> = changes.iter().map(|change| change.deed.as_str()).collect();
                clauses.push(format!("{cause} it {}", deeds.join(" and ")));
            }
        }
        for sighting in calls::state_changes() {
            let mut changes = by_loading.iter().chain(&self.by_running);
            if changes.any(|change| sighting.family == Family::State(change.aspect)) {
                sightings.push(sighting);
            }
        }
        let changes = clauses.join("; ");
        match (clauses.is_empty(), sightings.is_empty()) {
            (true, _) => expect_locale_was_saved(),
            (false, true) => Err(Finding::Fail(changes)),
            (false, false) => Err(sighted(&format!("{changes}. It calls"), &sightings)),
        }
    }
}

/// Fails if the plugin set the locale and never asked for it. That changes nothing here if it is
/// "C", but it does in a program that has chosen another.
fn expect_locale_was_saved() -> Result<(), Finding> {
    let mut calls = calls_that_change(Aspect::Locale);
    // C++ keeps the earlier locale itself.
    calls.retain(|call| !call.passes_through("/libstdc++") && !call.passes_through("/libc++"));
    if calls.is_empty() || calls::has_asked_for_locale() {
        return Ok(());
    }
    Err(sighted("it sets the locale without asking for it, so it cannot set it back:", &calls))
}

fn calls_that_change(aspect: Aspect) -> Vec<Sighting> {
    let mut calls = calls::state_changes();
    calls.retain(|call| call.family == Family::State(aspect));
    calls
}
