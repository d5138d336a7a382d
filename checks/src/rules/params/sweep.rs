//! The check `params.sweep`: other checks' rules hold at the bounds and choices of parameters.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::{check_value, format_value};
use scrutineer_sdk::{Param, ParamKind};

use crate::probes::batches::footprint;
use crate::probes::compare::in_situation;
use crate::registry::{Check, Finding, FindingKind, Judgement, Pass, counted};
use crate::rules::Units;
use crate::rules::sweep_checks::SweepChecks;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::system::clock;

const ENVS: usize = 2;
const COMBINATIONS: [Pick; 6] =
    [Pick::Lowest, Pick::Highest, Pick::Random, Pick::Random, Pick::Random, Pick::Random];
/// A setting may take this many times the usual memory.
const MAX_MEMORY_GROWTH: usize = 8;
/// A setting may take this many bytes, however little the usual one takes.
const MIN_MEMORY_LIMIT: usize = 256 << 10;
/// A whole number is raised by this factor at a time, until a run takes too long.
const STRIDE: f64 = 16.0;
/// A run is slow if it takes longer than this, and [`MAX_TIME_GROWTH`] times the run before.
const MAX_RUN_TIME: Duration = Duration::from_millis(20);
const MAX_TIME_GROWTH: u32 = 4;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("params.sweep", run)
        .rule(
            "The rules of values, bounds and the hot path hold at each parameter's bounds and \
             choices, and at combinations of them.",
        )
        .method(
            "Runs `determinism`, `output.finite`, `output.count`, `output.padding`, \
             `memory.bounds`, `memory.uninitialized`, `kernel.races`, `determinism.sources` and \
             the device's `hot_path` checks briefly on 2 envs, at each bound and choice with all \
             at their least and their greatest, and at 4 seeded combinations. A bound that needs \
             8 times the usual memory is moved in until it fits, and so is one that would take \
             too long. A failing combination is cut down to the parameters that matter.",
        )
        .cure(
            "Mend the code that this setting selects, narrow the parameter's range, or return \
             `Error::refuse` for the setting.",
        )
        .skipped(
            "When no parameter has a bound or a choice other than its value, or every setting is \
             refused or too large.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let mut sweep = Sweep::new(subject)?;
    let mut swept = Vec::new();
    for (param, usual) in subject.unit().params() {
        let mut others = Vec::new();
        for bound in extremes(param) {
            if bound != usual {
                others.push(sweep.judge_bound(param, usual, bound)?);
            }
        }
        if !others.is_empty() {
            swept.push(SweptParam { param, usual, others });
        }
    }

    if swept.len() > 1 {
        let mut rng = ChaCha8Rng::seed_from_u64(subject.batches()[0].seeds()[0]);
        for pick in COMBINATIONS {
            let setting = combine(&swept, pick, &mut rng);
            if let Err(finding) = sweep.judge(&setting) {
                return Err(sweep.with_fewest_changes(setting, finding));
            }
        }
    }
    sweep.tally.judgement(swept.len())
}

/// The legal bounds of a number, or all values of a flag or a choice.
fn extremes(param: &Param) -> Vec<f64> {
    let mut values = match &param.kind {
        ParamKind::Flag => vec![0.0, 1.0],
        ParamKind::Choice(choices) => (0..choices.len()).map(|index| index as f64).collect(),
        ParamKind::Int | ParamKind::Float => [param.min, param.max].into_iter().flatten().collect(),
    };
    values.retain(|&value| check_value(param, value).is_ok());
    values
}

/// A legal number strictly between `value` and `usual`: half way in ratio, if they have one sign.
fn towards(param: &Param, value: f64, usual: f64) -> Option<f64> {
    let middle = if value * usual > 0.0 {
        (value * usual).sqrt().copysign(usual)
    } else {
        usual + (value - usual) / 8.0
    };
    let middle = match param.kind {
        ParamKind::Int => middle.round(),
        ParamKind::Float => f64::from(middle as f32),
        ParamKind::Flag | ParamKind::Choice(_) => return None,
    };
    let is_between = middle != value && middle != usual;
    (is_between && check_value(param, middle).is_ok()).then_some(middle)
}

/// One parameter at another value than its usual one. A setting is a list of these.
#[derive(Clone, Copy)]
struct Change<'p> {
    param: &'p Param,
    value: f64,
}

/// Words for a setting, as in "with `width=3` and `closed=true`".
fn describe(setting: &[Change<'_>]) -> String {
    let mut changes = Vec::new();
    for Change { param, value } in setting {
        changes.push(format!("`{}={}`", param.name, format_value(param, *value)));
    }
    format!("with {}", changes.join(" and "))
}

/// Which value of each parameter a combination takes.
#[derive(Clone, Copy)]
enum Pick {
    Lowest,
    Highest,
    Random,
}

/// A parameter that has been tried alone.
struct SweptParam<'p> {
    param: &'p Param,
    usual: f64,
    /// The other values that it was tried at. There is at least one.
    others: Vec<f64>,
}

impl SweptParam<'_> {
    fn value(&self, pick: Pick, rng: &mut ChaCha8Rng) -> f64 {
        match pick {
            Pick::Lowest => self.others.iter().copied().fold(self.usual, f64::min),
            Pick::Highest => self.others.iter().copied().fold(self.usual, f64::max),
            Pick::Random => {
                let other = *self.others.choose(rng).expect("there is another value");
                let between = towards(self.param, other, self.usual).unwrap_or(self.usual);
                let values = [self.usual, other, between];
                values[rng.random_range(0..values.len())]
            }
        }
    }
}

/// The setting that has each parameter at the value that `pick` gives.
fn combine<'p>(swept: &[SweptParam<'p>], pick: Pick, rng: &mut ChaCha8Rng) -> Vec<Change<'p>> {
    let mut setting = Vec::new();
    for swept_param in swept {
        let value = swept_param.value(pick, rng);
        if value != swept_param.usual {
            setting.push(Change { param: swept_param.param, value });
        }
    }
    setting
}

/// What became of a setting that broke no rule.
#[derive(Clone, Copy, PartialEq)]
enum Tried {
    Held,
    Refused,
    TooLarge,
}

/// How many settings came to each end.
#[derive(Default)]
struct Tally {
    held: usize,
    refused: usize,
    too_large: usize,
    /// Whether runs were timed to choose a setting, so that the counts may depend on the machine.
    is_timed: bool,
}

impl Tally {
    fn add(&mut self, tried: Tried) {
        match tried {
            Tried::Held => self.held += 1,
            Tried::Refused => self.refused += 1,
            Tried::TooLarge => self.too_large += 1,
        }
    }

    /// The result of a sweep of so many `parameters`, in which no rule was broken.
    fn judgement(&self, parameters: usize) -> Judgement {
        let Self { held, refused, too_large, is_timed } = *self;
        let mut counts = vec![("parameters", parameters)];
        // Details must be the same on every machine.
        if !is_timed {
            counts.extend([("settings", held), ("refused", refused), ("too_large", too_large)]);
        }
        let all_held = refused == 0 && too_large == 0;
        if held == 0 && all_held {
            skip!("no parameter has a bound or a choice to try");
        }
        if held == 0 {
            let reason =
                format!("of its settings, {refused} were refused and {too_large} too large");
            let mut skipped = Finding::Skip(reason);
            for (name, count) in counts {
                skipped = skipped.with_count(name, count);
            }
            return Err(skipped);
        }
        let mut pass = Pass::new(counted(held, "setting"));
        if !all_held {
            pass.note += &format!("; {refused} refused, {too_large} too large");
        }
        for (name, count) in counts {
            pass = pass.with_count(name, count);
        }
        Ok(pass)
    }
}

/// Judges settings of one subject, and counts them.
struct Sweep<'s> {
    subject: &'s Subject<'s>,
    checks: SweepChecks<'s>,
    batch: Batch,
    memory_limit: usize,
    tally: Tally,
}

impl<'s> Sweep<'s> {
    fn new(subject: &'s Subject<'s>) -> Result<Self, Finding> {
        let first_batch = &subject.batches()[0];
        let baseline = subject.baseline(first_batch)?;
        // Valid envs are taken first, and the batch's first envs make up for a lack of them.
        let batch = first_batch.pick(baseline.snapshot.valid_envs().chain(0..ENVS).take(ENVS));
        let wanted_limit = (MAX_MEMORY_GROWTH * footprint(subject, &batch)?).max(MIN_MEMORY_LIMIT);
        Ok(Self {
            subject,
            checks: SweepChecks::of_values_and_work(subject),
            batch,
            memory_limit: wanted_limit.min(subject.devices.memory_limit),
            tally: Tally::default(),
        })
    }

    /// Judges `param` at `bound`, or as near to it as time and memory allow. Gives the last value
    /// that was tried.
    fn judge_bound(&mut self, param: &Param, usual: f64, bound: f64) -> Result<f64, Finding> {
        let mut value = self.limit_by_time(param, usual, bound);
        while self.judge(&[Change { param, value }])? == Tried::TooLarge {
            let Some(nearer) = towards(param, value, usual) else { break };
            value = nearer;
        }
        Ok(value)
    }

    /// Gives `bound`, or a value on the way to it beyond which a run would take too long. A count
    /// of iterations may rightly go up to the greatest integer.
    fn limit_by_time(&mut self, param: &Param, usual: f64, bound: f64) -> f64 {
        if param.kind != ParamKind::Int {
            return bound;
        }
        let start = usual.max(1.0);
        let mut value = start;
        let mut last_time = Duration::ZERO;
        while value * STRIDE < bound {
            self.tally.is_timed |= value > start;
            let change = Change { param, value };
            if let Some(time) = self.time(change) {
                let allowed = MAX_RUN_TIME.max(MAX_TIME_GROWTH * last_time);
                let seems_slow = value > start && time > allowed;
                // It is timed twice, so that a pause of the machine does not count.
                if seems_slow && self.time(change).is_some_and(|again| again > allowed) {
                    self.tally.add(Tried::TooLarge);
                    return value;
                }
                last_time = time;
            }
            value *= STRIDE;
        }
        bound
    }

    /// How long a run with one change takes, if it runs to its end.
    fn time(&self, change: Change<'_>) -> Option<Duration> {
        let setting = [change];
        let generate = || self.variant(&setting)?.generate(&self.batch);
        let (generated, time) = clock::effort(|| in_situation(describe(&setting), generate));
        generated.is_ok().then_some(time)
    }

    fn variant(&self, setting: &[Change<'_>]) -> Result<Subject<'s>, Finding> {
        let mut unit = self.subject.unit().clone();
        for change in setting {
            unit.set_param(&change.param.name, change.value)?;
        }
        let mut variant = self.subject.brief(unit, self.batch.clone());
        variant.devices.memory_limit = self.memory_limit;
        Ok(variant)
    }

    /// Holds the subject with `setting` to the rules, and counts the setting.
    fn judge(&mut self, setting: &[Change<'_>]) -> Result<Tried, Finding> {
        let variant = self.variant(setting)?;
        let situation = describe(setting);
        let tried = in_situation(&situation, || self.judge_variant(&variant, &situation))?;
        self.tally.add(tried);
        Ok(tried)
    }

    fn judge_variant(&mut self, variant: &Subject<'_>, situation: &str) -> Result<Tried, Finding> {
        match variant.baseline(&self.batch) {
            Ok(_) => {}
            Err(finding) if finding.is_too_large() => return Ok(Tried::TooLarge),
            Err(finding) if finding.is_failure() => return Err(finding),
            Err(finding) if declines_setting(&finding) => return Ok(Tried::Refused),
            // `in_situation` names the setting only in a failure.
            Err(finding) => return Err(finding.reword(|cause| format!("{situation}, {cause}"))),
        }
        match self.checks.first_broken(variant) {
            Some(failure) => Err(failure),
            None => Ok(Tried::Held),
        }
    }

    /// Drops each change that the `finding` of `setting` does not need, and gives what is found
    /// with the rest.
    fn with_fewest_changes(
        &mut self,
        mut setting: Vec<Change<'_>>,
        mut finding: Finding,
    ) -> Finding {
        for index in (0..setting.len()).rev() {
            let mut fewer = setting.clone();
            fewer.remove(index);
            if let Err(still_found) = self.judge(&fewer) {
                setting = fewer;
                finding = still_found;
            }
        }
        finding
    }
}

/// Whether the subject or what runs before it refused a setting, or does not support it.
fn declines_setting(finding: &Finding) -> bool {
    let kind = finding.upstream_kind.unwrap_or(finding.kind);
    matches!(kind, FindingKind::Refused | FindingKind::NothingToCheck)
}
