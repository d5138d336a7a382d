//! Varies one thing about the heap at a time, to find the cause of a run that was not clean.

use std::ops::Range;

use super::run::Runner;
use super::{EDGES, POISONS, has_neighbours};
use crate::probes::bisect::fewest_envs;
use crate::probes::compare::REPEATS_BEFORE_BLAME;
use crate::registry::{Finding, FindingKind, counted};
use crate::subject::Subject;
use crate::subject::heap_run::{HeapReport, HeapRequest, Leg, ReportedFault, Results};
use crate::subject::snapshot::differing_parts;
use crate::system::heap::{Fills, Plan};

/// The blocks that one run traces. Threads may number the blocks differently in each run, so it is
/// many.
const TRACED_BLOCKS: usize = 4_096;

/// The blocks to trace so that the one with this number is among them.
pub(crate) fn blocks_around(number: usize) -> Range<usize> {
    let first = number.saturating_sub(TRACED_BLOCKS / 2);
    first..first + TRACED_BLOCKS
}

/// Bytes that the plugin must not read.
struct Suspect {
    /// The mild fills, with just those bytes taken from a poison.
    fills: fn(Fills) -> Fills,
    situation: &'static str,
    /// What the plugin does to the block that matters.
    deed: &'static str,
}

const FRESH: Suspect = Suspect {
    fills: |poison| Fills { fresh: poison.fresh, ..Fills::MILD },
    situation: "with fresh heap blocks not zero",
    deed: "reads unset bytes of",
};
const MARGINS: Suspect = Suspect {
    fills: |poison| Fills { margin: poison.margin, ..Fills::MILD },
    situation: "with other bytes around its heap blocks",
    deed: "reads outside",
};
const FREED: Suspect = Suspect {
    fills: |poison| Fills { freed: poison.freed, ..Fills::MILD },
    situation: "with freed heap blocks overwritten",
    deed: "still reads",
};

/// The runs that look for one cause.
#[derive(Clone, Copy)]
pub(super) struct Diagnosis<'s> {
    subject: &'s Subject<'s>,
    runner: Runner<'s>,
    legs: &'s [Leg],
    has_neighbours: bool,
}

/// The run with mild fills, with which others are compared.
struct Control {
    results: Results,
    blocks: usize,
    has_fault: bool,
}

impl<'s> Diagnosis<'s> {
    pub(super) fn new(subject: &'s Subject<'s>, legs: &'s [Leg]) -> Self {
        Self { subject, runner: Runner::best_for(subject), legs, has_neighbours: false }
    }

    pub(super) fn of_unset_reads(self) -> Result<(), Finding> {
        self.require_unread(&[FRESH])
    }

    pub(super) fn of_bounds(mut self) -> Result<(), Finding> {
        self.has_neighbours = has_neighbours(self.subject);
        for edge in EDGES {
            self.require_no_fault(&Plan::filling(Fills::MILD).guarding(edge))?;
        }
        self.require_unread(&[MARGINS, FREED])
    }

    fn run(&self, plan: Plan) -> Result<HeapReport, Finding> {
        let legs = self.legs.to_vec();
        self.runner.run(&HeapRequest { plan, legs, has_neighbours: self.has_neighbours })
    }

    /// Fails for the first misuse of a block under `plan`, with the block's lines, or else if the
    /// plugin's code does not run to its end.
    fn require_no_fault(&self, plan: &Plan) -> Result<(), Finding> {
        let report = self.run(plan.tracing(blocks_around(0)))?;
        let Some(fault) = report.fault else { return report.results.map(drop) };
        Err(self.with_lines(fault, plan)?)
    }

    /// Fails for a read of the few bytes that alignment puts between a block and its guard page.
    ///
    /// For this run, blocks lose that alignment. A plugin may rely on it, so nothing else counts.
    pub(super) fn of_padding(self) -> Result<(), Finding> {
        if !matches!(self.runner, Runner::NewProcess(_)) {
            return Ok(());
        }
        match self.run(Plan::tight())?.fault {
            Some(fault) if fault.is_just_past_the_end => {
                Err(self.with_lines(fault, &Plan::tight())?)
            }
            _ => Ok(()),
        }
    }

    /// The failure for a `fault` under `plan`, from a run that traces its block.
    fn with_lines(&self, fault: ReportedFault, plan: &Plan) -> Result<Finding, Finding> {
        let traced = match fault.untraced_block {
            Some(number) => self.run(plan.tracing(blocks_around(number)))?.fault,
            None => None,
        };
        Ok(traced.unwrap_or(fault).finding)
    }

    fn control(&self) -> Result<Control, Finding> {
        let report = self.run(Plan::filling(Fills::MILD))?;
        let has_fault = report.fault.is_some();
        Ok(Control { results: report.results?, blocks: report.blocks, has_fault })
    }

    /// Fails if other bytes in the place of any of `suspects` change what the plugin does.
    fn require_unread(self, suspects: &[Suspect]) -> Result<(), Finding> {
        let control = self.control()?;
        for suspect in suspects {
            for poison in POISONS {
                let plan = Plan::filling((suspect.fills)(poison));
                let Some(change) = self.change_under(plan.clone(), &control)? else { continue };
                // Each further run would wait for the timeout.
                if change.kind == FindingKind::TimedOut {
                    return Err(change.when(suspect.situation));
                }
                if self.is_repeatable(&plan, &control)? {
                    return Err(self.blame_block(suspect, &plan, &control, change));
                }
                return self.require_unread_on_this_thread(suspects);
            }
        }
        Ok(())
    }

    /// A plugin whose results differ from one process to the next can still be judged within one.
    fn require_unread_on_this_thread(self, suspects: &[Suspect]) -> Result<(), Finding> {
        if matches!(self.runner, Runner::ThisThread(_)) {
            let cause = "the same seeds do not give the same output";
            return Err(Finding::blocked_by("determinism", cause));
        }
        Self { runner: Runner::ThisThread(self.subject), ..self }.require_unread(suspects)
    }

    /// A failure that says how a run under `plan` departs from the control, if it does.
    fn change_under(&self, plan: Plan, control: &Control) -> Result<Option<Finding>, Finding> {
        let report = self.run(plan)?;
        if let Some(fault) = report.fault.filter(|_| !control.has_fault) {
            return Ok(Some(fault.finding));
        }
        Ok(match report.results {
            Ok(results) => self.difference(&results, &control.results),
            Err(finding) => Some(finding),
        })
    }

    fn difference(&self, got: &Results, want: &Results) -> Option<Finding> {
        for (leg, (got, want)) in got.paired(want) {
            for (env, (got, want)) in got.0.iter().zip(&want.0).enumerate() {
                let Some(&part) = differing_parts(got, want).first() else { continue };
                let batch = &self.legs[leg].batch;
                let message = format!("`{part}` of {} differs", self.subject.name_env(batch, env));
                return Some(Finding::Fail(message).at(self.subject.locate_env(batch, env)));
            }
        }
        None
    }

    /// Whether the control always gives the same, and `plan` never does.
    fn is_repeatable(&self, plan: &Plan, control: &Control) -> Result<bool, Finding> {
        for _ in 0..REPEATS_BEFORE_BLAME {
            let is_steady = self.change_under(Plan::filling(Fills::MILD), control)?.is_none();
            if !is_steady || self.change_under(plan.clone(), control)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Bisects to the first block whose fills make a change, and gives the failure that names it.
    fn blame_block(
        &self,
        suspect: &Suspect,
        plan: &Plan,
        control: &Control,
        change: Finding,
    ) -> Finding {
        let change_with_first =
            |blocks| self.change_under(plan.limited_to(blocks), control).ok()?;
        let (blocks, change) = fewest_envs(0, control.blocks, change, change_with_first);
        let tracing = Plan::filling(Fills::MILD).tracing(blocks.saturating_sub(1)..blocks);
        let message = format!("{}, {}", suspect.situation, change.message);
        let Some(block) = self.run(tracing).ok().and_then(|report| report.traced) else {
            return Finding::Fail(message).at(*change.at);
        };
        let size = counted(block.size, "byte");
        let message = format!(
            "it {} a heap block of {size}: {message}. It is {}",
            suspect.deed, block.history
        );
        Finding::Fail(message).at(block.at.in_env(*change.at)).with_count("bytes", block.size)
    }
}
