//! Finds misuse of the plugin's own heap.
//!
//! Two runs under a [watch](crate::system::heap) vary all that a correct plugin cannot notice. The
//! checks share them. Only if one is not clean are the causes tried one at a time.

mod diagnosis;
pub(crate) mod growth;
pub(crate) mod run;
pub(crate) mod words;
pub(crate) mod workload;

use scrutineer_host::DeviceKind;

use super::sightings::is_written_in_rust;
use crate::registry::{Finding, Judgement, Pass, counted};
use crate::subject::Subject;
use crate::subject::effort::Effort;
use crate::subject::heap_run::HeapRequest;
use crate::system::calls::Family;
use crate::system::heap::{self, Fills, Plan};
use crate::system::pages::Edge;
use crate::system::sanitizer::has_address_sanitizer;
use diagnosis::Diagnosis;
pub(crate) use diagnosis::blocks_around;
use run::Runner;
use workload::Workload;

/// As floats the first fills are NaN, and as integers -1. The second are large and even. Their
/// margin is small enough that adding to it changes it.
const POISONS: [Fills; 2] = [
    Fills { fresh: 0xFF, margin: 0xFF, freed: Some(0xFF) },
    Fills { fresh: 0x7E, margin: 0x42, freed: Some(0x7E) },
];
const EDGES: [Edge; 2] = [Edge::End, Edge::Start];

/// Whether the heap can be watched on the subject's device. A GPU's driver allocates on the
/// plugin's behalf.
pub(crate) fn can_be_watched(subject: &Subject<'_>) -> Result<bool, Finding> {
    Ok(subject.devices.kind()? == DeviceKind::Cpu && Family::Heap.require_live().is_ok())
}

/// Runs `body` with the heap blocks of this thread's plugin code poisoned, and fails if one is
/// misused.
pub(crate) fn with_poisoned_heap<T>(
    subject: &Subject<'_>,
    body: impl FnOnce() -> Result<T, Finding>,
) -> Result<T, Finding> {
    if !can_be_watched(subject)? {
        return body();
    }
    let (result, seen) = heap::watch_thread(&Plan::filling(POISONS[0]), body);
    seen.first_fault.map_or(result, |fault| Err(words::reported(&fault).finding))
}

/// What the two shared runs showed.
struct Screening {
    workload: Workload,
    /// Whether both gave the usual results, with no fault.
    is_clean: bool,
    blocks: usize,
    guarded: usize,
}

impl Screening {
    fn of<'s>(subject: &'s Subject<'_>) -> Result<&'s Self, Finding> {
        subject.cache.get_or_compute(|| Self::run(subject))
    }

    fn run(subject: &Subject<'_>) -> Result<Self, Finding> {
        let (workload, usual) = Workload::with_usual_results(subject)?;
        let mut screening = Self { workload, is_clean: true, blocks: 0, guarded: 0 };
        let variants = POISONS.into_iter().zip(EDGES).take(subject.effort.variety());
        let request = |(fills, edge): (Fills, Edge)| HeapRequest {
            plan: Plan::filling(fills).guarding(edge),
            legs: screening.workload.legs.clone(),
            has_neighbours: edge == Edge::End && has_neighbours(subject),
        };
        let requests: Vec<_> = variants.map(request).collect();
        for report in Runner::best_for(subject).run_all(subject, &requests) {
            let report = report?;
            screening.blocks = screening.blocks.max(report.blocks);
            screening.guarded = screening.guarded.max(report.guarded);
            if report.fault.is_some() || !report.results.is_ok_and(|got| got.are_like(&usual)) {
                screening.is_clean = false;
                break;
            }
        }
        Ok(screening)
    }

    /// Adds to a pass how much of the heap was watched.
    fn note(&self, subject: &Subject<'_>, mut pass: Pass) -> Judgement {
        pass.note += &match self.blocks {
            0 => "; no heap block seen".to_owned(),
            blocks => format!("; {}", counted(blocks, "heap block")),
        };
        let pass = pass.with_count("heap_blocks", self.blocks);
        self.workload.note(subject, pass.with_count("guarded_heap_blocks", self.guarded))
    }
}

/// Whether an instance is also run beside larger ones.
fn has_neighbours(subject: &Subject<'_>) -> bool {
    matches!(subject.effort, Effort::Full | Effort::Quick)
}

/// That the subject keeps within its live heap blocks.
struct InBounds;

/// Fails if the subject reaches outside a heap block, uses a freed one, or frees one twice.
pub(crate) fn require_in_bounds(subject: &Subject<'_>) -> Result<(), Finding> {
    subject.cache.get_or_compute(|| judge_bounds(subject)).map(drop)
}

fn judge_bounds(subject: &Subject<'_>) -> Result<InBounds, Finding> {
    let Some(screening) = screening_if_possible(subject)? else { return Ok(InBounds) };
    let diagnosis = Diagnosis::new(subject, &screening.workload.legs);
    if !screening.is_clean {
        diagnosis.of_bounds()?;
    }
    // Rust's standard library relies on the alignment of every block.
    if !is_written_in_rust(subject)? {
        diagnosis.of_padding()?;
    }
    Ok(InBounds)
}

/// Fails if what a fresh heap block holds changes what the subject does.
pub(crate) fn require_no_unset_read(subject: &Subject<'_>) -> Result<(), Finding> {
    match screening_if_possible(subject)? {
        Some(screening) if !screening.is_clean => {
            Diagnosis::new(subject, &screening.workload.legs).of_unset_reads()
        }
        _ => Ok(()),
    }
}

/// What keeps the usual runs from ending may have a better finding. If not, [`note_heap`] gives it.
fn screening_if_possible<'s>(subject: &'s Subject<'_>) -> Result<Option<&'s Screening>, Finding> {
    Ok(if can_be_watched(subject)? { Screening::of(subject).ok() } else { None })
}

/// Adds to the pass of a check how much of the heap was watched.
pub(crate) fn note_heap(subject: &Subject<'_>, mut pass: Pass) -> Judgement {
    if can_be_watched(subject)? {
        return Screening::of(subject)?.note(subject, pass);
    }
    if has_address_sanitizer() {
        pass.note += "; the heap is left to AddressSanitizer";
    } else if subject.devices.kind()? == DeviceKind::Cpu {
        pass.note += "; the heap cannot be seen";
    }
    Ok(pass)
}
