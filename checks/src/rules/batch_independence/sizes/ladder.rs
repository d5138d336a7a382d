//! Compares known envs in ever larger batches with a small batch of their own.

use std::collections::BTreeMap;
use std::fmt;

use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Access, Event, Launch};
use scrutineer_host::scope;

use super::places::{MAX_PLACES, places};
use crate::probes::batches::MAX_BATCH_BYTES;
use crate::probes::bisect::{fewest_envs, narrow_failure};
use crate::probes::compare::{find_difference, same_envs};
use crate::probes::footprint::Footprint;
use crate::probes::large_batch::{Attempt, KnownEnvs, MAX_SPARSE_BYTES, Running};
use crate::probes::refusal::is_host_driven;
use crate::probes::trace::launches;
use crate::registry::{Finding, FindingKind, Location, counted};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::snapshot::Snapshot;
use crate::system::sparse_memory;

/// The usual batch of a trainer.
const TRAINER_ENVS: usize = 4096;
/// A warp, a block, one past a block, the largest block, and a multiple of 64 that is past 2^17.
const SIZES: [usize; 6] = [32, 256, 257, 1024, TRAINER_ENVS, 131_136];
/// An offset that wraps only beyond so many envs is no fault. Nobody trains with more.
const MAX_OFFSET_ENVS: usize = 1 << 18;
/// The envs past the first whose offset wraps.
const ENVS_PAST_AN_OFFSET: usize = 3;
/// The places that are compared at any size but a trainer's.
const FEW_PLACES: usize = 12;
/// The most memory of a batch in which all envs run, unless it is an environment's.
const MAX_FULL_BYTES: usize = 512 << 20;
/// The most memory of a batch in which all envs run to confirm a failure.
const MAX_CONFIRMING_BYTES: usize = 2 << 30;
/// No place here is the first of a batch or of a tile, which may work for other envs.
const LONE_PLACES: [usize; 3] = [5, 18, 27];
const LONE_BATCH: usize = 29;

/// How far the sizes went.
#[derive(Default)]
pub(super) struct Reached {
    /// The largest batch that was compared.
    pub(super) envs: usize,
    /// How many of the sizes took a buffer past a 32-bit offset.
    pub(super) offsets: usize,
    /// Why larger sizes were left out, if any were.
    pub(super) end: Option<End>,
}

/// Why a size is left out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Refused,
    FitsNoDevice,
    OwnHeap,
    AllEnvsMustRun,
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Refused => "more are refused",
            Self::FitsNoDevice => "far more fit on no GPU",
            Self::OwnHeap => "each has a heap of its own",
            Self::AllEnvsMustRun => "all of them must run",
        })
    }
}

/// What became of a size that showed no fault.
type Tried = Result<(), End>;

/// Compares the `known` envs at each size. `per_env` is the memory that an env takes.
pub(super) fn climb(
    subject: &Subject<'_>,
    known: Batch,
    per_env: Footprint,
) -> Result<Reached, Finding> {
    let ladder = Ladder::new(subject, known, per_env)?;
    let mut sizes: BTreeMap<_, _> = SIZES.into_iter().map(|envs| (envs, None)).collect();
    for (envs, offset) in offsets(ladder.lone_events.as_deref().unwrap_or_default()) {
        sizes.entry(envs).or_insert(Some(offset));
    }

    let mut reached = Reached::default();
    for (envs, offset) in sizes {
        let remark = offset.as_ref().map_or(String::new(), |offset| format!(", so that {offset}"));
        let situation = format!("with {envs} envs{remark}");
        match scope::within(&situation, || ladder.judge(envs)) {
            Ok(Ok(())) => {
                reached.envs = envs;
                reached.offsets += usize::from(offset.is_some());
            }
            Ok(Err(end)) => {
                if end == End::Refused {
                    reached.envs = ladder.largest_accepted(reached.envs, envs)?;
                }
                reached.end = Some(end);
                break;
            }
            Err(finding) => return Err(ladder.narrowed(reached.envs, envs, finding, offset)),
        }
    }
    Ok(reached)
}

/// The sizes at which a buffer of these launches has just passed a 32-bit offset. Each has the
/// words for that.
fn offsets(events: &[Event]) -> Vec<(usize, String)> {
    let mut offsets = Vec::new();
    let buffers = launches(events).flat_map(|(event, _)| event.call.buffers());
    for buffer in buffers.filter(|buffer| buffer.rows() == LONE_BATCH && buffer.row_len() > 0) {
        let element = buffer.element();
        let units = [(element.size(), "bytes"), (1, "elements"), (element.lanes(), "numbers")];
        for (per_element, unit) in units {
            for bits in [31, 32] {
                let envs = (1_usize << bits).div_ceil(buffer.row_len() * per_element);
                if envs <= MAX_OFFSET_ENVS {
                    let words = format!("`{}` passes 2^{bits} {unit}", buffer.label());
                    offsets.push((envs + ENVS_PAST_AN_OFFSET, words));
                }
            }
        }
    }
    offsets
}

struct Ladder<'s> {
    subject: &'s Subject<'s>,
    known: KnownEnvs<'s>,
    /// What the known envs give in a batch of their own.
    want: Snapshot,
    per_env: Footprint,
    /// The calls of a run in which a few envs ran without the others. It is `None` unless those
    /// envs gave the right results.
    lone_events: Option<Vec<Event>>,
}

impl<'s> Ladder<'s> {
    fn new(subject: &'s Subject<'s>, known: Batch, per_env: Footprint) -> Result<Self, Finding> {
        let known = KnownEnvs::new(subject, known)?;
        let want = known.run_alone()?;
        let mut ladder = Self { subject, known, want, per_env, lone_events: None };
        if subject.devices.kind()? == DeviceKind::Cpu && !is_host_driven(subject) {
            let attempt = ladder.known.run_among(LONE_BATCH, &LONE_PLACES, Running::Chosen);
            if matches!(ladder.compare(attempt.outcome, &LONE_PLACES), Ok(Ok(()))) {
                ladder.lone_events = Some(attempt.events);
            }
        }
        Ok(ladder)
    }

    /// Compares the known envs in a batch of `envs` envs.
    fn judge(&self, envs: usize) -> Result<Tried, Finding> {
        let is_environment = self.subject.declaration().is_environment;
        let limit = if is_environment { MAX_BATCH_BYTES } else { MAX_FULL_BYTES };
        // An environment's heap is seen only if the hooks are live.
        let has_heap_per_env = self.per_env.heap.map_or(is_environment, |heap| heap > 0);
        let has_many_inits = is_environment && has_heap_per_env && envs > TRAINER_ENVS;
        if has_many_inits || self.per_env.heap.unwrap_or(0).saturating_mul(envs) > limit {
            return Ok(Err(End::OwnHeap));
        }

        let can_run_all = envs <= TRAINER_ENVS && self.per_env.total() * envs <= limit;
        // State on the heap may come from a pool, which only all envs together exhaust.
        let has_own_state = self.subject.is_component() && has_heap_per_env;
        if has_own_state && can_run_all && envs == TRAINER_ENVS {
            return self.judge_all(envs);
        }
        match self.judge_chosen(envs)? {
            Err(End::AllEnvsMustRun) if can_run_all => self.judge_all(envs),
            tried => Ok(tried),
        }
    }

    fn places(&self, envs: usize) -> Vec<usize> {
        let count = if envs > 1024 && envs <= TRAINER_ENVS { MAX_PLACES } else { FEW_PLACES };
        // The known envs are as many as fit in memory, or as a low yield has left.
        places(envs, count.min(self.known.envs()))
    }

    fn judge_all(&self, envs: usize) -> Result<Tried, Finding> {
        let places = self.places(envs);
        self.compare(self.known.run_among(envs, &places, Running::All).outcome, &places)
    }

    /// Runs only the envs that are compared, if that is sound.
    fn judge_chosen(&self, envs: usize) -> Result<Tried, Finding> {
        let Some(lone_events) = &self.lone_events else { return Ok(Err(End::AllEnvsMustRun)) };
        let bytes = self.per_env.device.saturating_mul(envs);
        if bytes > MAX_SPARSE_BYTES {
            return Ok(Err(End::FitsNoDevice));
        }
        let places = self.places(envs);
        let Attempt { outcome, events } = self.known.run_among(envs, &places, Running::Chosen);
        let finding = match self.compare(outcome, &places) {
            Ok(Err(End::FitsNoDevice)) if sparse_memory::allocate(bytes).is_none() => {
                return Err(no_address_space(envs, bytes));
            }
            Ok(tried) => return Ok(tried),
            Err(finding) => finding,
        };

        // At this size, a kernel that can reach other envs may need some that did not run.
        let mut reaching = launches(&events).filter(|(_, launch)| takes_whole(launch)).peekable();
        if reaching.peek().is_none() {
            return Err(finding);
        }
        if self.per_env.total().saturating_mul(envs) <= MAX_CONFIRMING_BYTES {
            return self.judge_all(envs);
        }
        let has_run_alone =
            |launch: &Launch| launches(lone_events).any(|(_, lone)| is_same_work(lone, launch));
        if reaching.all(|(_, launch)| has_run_alone(launch)) {
            return Err(finding);
        }
        Ok(Err(End::AllEnvsMustRun))
    }

    /// Fails unless each place has what its known env gives in a small batch.
    fn compare(
        &self,
        outcome: Result<Option<Snapshot>, Finding>,
        places: &[usize],
    ) -> Result<Tried, Finding> {
        let got = match outcome {
            Ok(Some(got)) => got,
            Ok(None) => return Ok(Err(End::AllEnvsMustRun)),
            Err(finding) if is_refusal(&finding) => return Ok(Err(End::Refused)),
            Err(finding) if finding.is_too_large() => return Ok(Err(End::FitsNoDevice)),
            Err(finding) => return Err(finding),
        };
        for (turn, &place) in places.iter().enumerate() {
            let pair = (turn, turn % self.known.envs());
            let Some(difference) = find_difference(self.subject, &got, &self.want, [pair])? else {
                continue;
            };
            self.require_repeatable()?;
            let small = counted(self.known.envs(), "env");
            let heading = format!("env {place} is not as it is in a batch of {small}");
            return Err(difference
                .headed(heading)
                .relocate(|at| Location { env: Some(place), ..at }));
        }
        Ok(Ok(()))
    }

    fn require_repeatable(&self) -> Result<(), Finding> {
        let again = self.known.run_alone()?;
        if find_difference(self.subject, &again, &self.want, same_envs(&again))?.is_some() {
            let cause = "the same seeds do not give the same output";
            return Err(Finding::blocked_by("determinism", cause));
        }
        Ok(())
    }

    /// Bisects to the largest batch that is not refused, and compares each size on the way.
    fn largest_accepted(&self, accepted: usize, refused: usize) -> Result<usize, Finding> {
        let judge = |envs| match self.judge(envs) {
            Ok(Ok(())) => None,
            Ok(Err(_)) => Some(Ok(())),
            Err(finding) => Some(Err(finding)),
        };
        match fewest_envs(accepted, refused, Ok(()), judge) {
            (envs, Ok(())) => Ok(envs - 1),
            (envs, Err(finding)) => Err(with_size(finding, envs)),
        }
    }

    /// Bisects to the fewest envs that fail, given that `passes` envs do not and `fails` envs do.
    fn narrowed(
        &self,
        passes: usize,
        fails: usize,
        finding: Finding,
        offset: Option<String>,
    ) -> Finding {
        let judge = |envs| self.judge(envs).map(drop);
        let (envs, finding) = narrow_failure(passes, fails, finding, judge);
        let is_at_offset = envs + ENVS_PAST_AN_OFFSET >= fails;
        match offset {
            Some(offset) if is_at_offset => with_size(finding.when(format!("as {offset}")), envs),
            _ => with_size(finding, envs),
        }
    }
}

fn with_size(finding: Finding, envs: usize) -> Finding {
    finding.when(format_args!("with {}", counted(envs, "env"))).with_count("envs", envs)
}

/// Whether the subject, or a component that runs before it, declined the batch.
fn is_refusal(finding: &Finding) -> bool {
    finding.is_refusal() || finding.upstream_kind == Some(FindingKind::Refused)
}

fn takes_whole(launch: &Launch) -> bool {
    launch.kernel().slots().iter().any(|slot| slot.access == Access::Whole)
}

/// Whether two launches have the same kernel and the same threads for each env.
fn is_same_work(one: &Launch, other: &Launch) -> bool {
    one.kernel().name() == other.kernel().name()
        && one.shape().threads_per_env == other.shape().threads_per_env
}

fn no_address_space(envs: usize, bytes: usize) -> Finding {
    let message = format!(
        "the system refused to map {} MiB for {envs} envs, though little of it would be used: \
         raise `ulimit -v`, or allow overcommit",
        bytes >> 20
    );
    Finding::fell_short(message).with_count("envs", envs)
}
