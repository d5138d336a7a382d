use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_host::{check_value, format_value};
use scrutineer_sdk::{Param, ParamKind};

use crate::probes::batches::footprint;
use crate::probes::compare::in_situation;
use crate::registry::{Check, Finding, FindingKind, Outcome, counted};
use crate::rules::Units;
use crate::rules::sweep_checks::SweepChecks;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::system::clock;

const ENVS: usize = 2;
const COMBINATIONS: usize = 6;
/// A setting may take this many times the usual memory, or the least limit if that is more.
const GROWTH: usize = 8;
const LEAST_LIMIT: usize = 256 << 10;
/// A whole number is raised by this factor at a time, until a run takes too long.
const STRIDE: f64 = 16.0;
const PATIENCE: Duration = Duration::from_millis(20);

pub(crate) fn check() -> Check<Units> {
    Check::new("params.sweep", run)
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

fn run(subject: &Subject<'_>) -> Outcome {
    let params = Vec::from_iter(subject.unit().params());
    let envs = subject.batches()[0].pick(
        subject.baseline(&subject.batches()[0])?.snapshot.valid_envs().chain(0..ENVS).take(ENVS),
    );
    let memory_limit =
        (GROWTH * footprint(subject, &envs)?).max(LEAST_LIMIT).min(subject.devices.memory_limit);
    let mut sweep = Sweep {
        subject,
        rules: SweepChecks::of_values_and_work(subject),
        envs,
        memory_limit,
        tally: [0; 3],
    };
    let mut options = Vec::new();
    for &(param, usual) in &params {
        let mut held = vec![usual];
        for bound in extremes(param).into_iter().filter(|&it| it != usual) {
            let mut value = sweep.in_good_time(param, usual, bound);
            while sweep.judge(&[(param, value)])? == Tried::TooLarge {
                let Some(nearer) = towards(param, value, usual) else { break };
                value = nearer;
            }
            held.push(value);
        }
        options.extend((held.len() > 1).then_some((param, held)));
    }
    let mut rng = ChaCha8Rng::seed_from_u64(subject.batches()[0].seeds()[0]);
    for round in 0..if options.len() > 1 { COMBINATIONS } else { 0 } {
        let mut draw = |(param, held): &(&'_ Param, Vec<f64>)| {
            // The first two are the corners, where every parameter is at its least or its greatest.
            if let Some(pick) = [f64::min, f64::max].get(round) {
                return held.iter().copied().reduce(pick).filter(|&it| it != held[0]);
            }
            let (usual, other) = (held[0], *held[1..].choose(&mut rng).expect("there is another"));
            [Some(usual), Some(other), towards(param, other, usual)][rng.random_range(0..3)]
                .filter(|&it| it != usual)
        };
        let setting =
            Vec::from_iter(options.iter().filter_map(|option| Some((option.0, draw(option)?))));
        sweep.judge(&setting).map_err(|finding| sweep.fewest(setting, finding))?;
    }
    match sweep.tally {
        [0, 0, 0] => skip!("no parameter has a bound or a choice to try"),
        [0, refused, large] => {
            skip!("of its settings, {refused} were refused and {large} too large")
        }
        [held, 0, 0] => Ok(counted(held, "setting")),
        [held, refused, large] => {
            Ok(format!("{}; {refused} refused, {large} too large", counted(held, "setting")))
        }
    }
}

fn extremes(param: &Param) -> Vec<f64> {
    let all = match &param.kind {
        ParamKind::Flag => vec![0.0, 1.0],
        ParamKind::Choice(choices) => (0..choices.len()).map(|index| index as f64).collect(),
        ParamKind::Int | ParamKind::Float => param.min.into_iter().chain(param.max).collect(),
    };
    all.into_iter().filter(|&value| check_value(param, value).is_ok()).collect()
}

/// A number strictly between the two: half way in ratio, if they have one sign.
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
    Some(middle).filter(|&it| it != value && it != usual && check_value(param, it).is_ok())
}

#[derive(Clone, Copy, PartialEq)]
enum Tried {
    Held,
    Refused,
    TooLarge,
}

/// Whether the subject or what runs before it refused a setting, or does not support it.
fn declines_setting(finding: &Finding) -> bool {
    let kind = finding.upstream_kind.unwrap_or(finding.kind);
    matches!(kind, FindingKind::Refused | FindingKind::NothingToCheck)
}

type Setting<'p> = [(&'p Param, f64)];

fn spell(setting: &Setting<'_>) -> String {
    let spell = |(param, value): &(&Param, f64)| {
        format!("`{}={}`", param.name, format_value(param, *value))
    };
    format!("with {}", Vec::from_iter(setting.iter().map(spell)).join(" and "))
}

struct Sweep<'s> {
    subject: &'s Subject<'s>,
    rules: SweepChecks<'s>,
    envs: Batch,
    memory_limit: usize,
    /// By [`Tried`].
    tally: [usize; 3],
}

impl<'s> Sweep<'s> {
    fn variant(&self, setting: &Setting<'_>) -> Result<Subject<'s>, Finding> {
        let mut unit = self.subject.unit().clone();
        setting.iter().try_for_each(|(param, value)| unit.set_param(&param.name, *value))?;
        let mut variant = self.subject.brief(unit, self.envs.clone());
        variant.devices.memory_limit = self.memory_limit;
        Ok(variant)
    }

    /// `bound`, or a value on the way to it beyond which a run would take too long. A count of
    /// iterations may rightly go up to the greatest integer.
    fn in_good_time(&mut self, param: &Param, usual: f64, bound: f64) -> f64 {
        let time = |value: f64| {
            let setting = [(param, value)];
            let run = || self.variant(&setting)?.generate(&self.envs);
            let (ran, taken) = clock::effort(|| in_situation(spell(&setting), run));
            ran.ok().map(|_| taken)
        };
        let (mut value, mut last) = (usual.max(1.0), Duration::ZERO);
        while param.kind == ParamKind::Int && value * STRIDE < bound {
            let is_slow = |taken: Duration| taken > PATIENCE.max(4 * last);
            // It is timed twice, so that a pause of the machine does not count.
            match time(value) {
                Some(taken)
                    if value > usual.max(1.0)
                        && is_slow(taken)
                        && time(value).is_some_and(is_slow) =>
                {
                    self.tally[Tried::TooLarge as usize] += 1;
                    return value;
                }
                taken => (value, last) = (value * STRIDE, taken.unwrap_or(last)),
            }
        }
        bound
    }

    fn judge(&mut self, setting: &Setting<'_>) -> Result<Tried, Finding> {
        let variant = self.variant(setting)?;
        let tried = in_situation(spell(setting), || match variant.baseline(&self.envs) {
            Ok(_) => self.rules.first_broken(&variant).map_or(Ok(Tried::Held), Err),
            Err(finding) if finding.is_too_large() => Ok(Tried::TooLarge),
            Err(finding) if finding.is_failure() => Err(finding),
            Err(finding) if declines_setting(&finding) => Ok(Tried::Refused),
            Err(finding) => Err(finding.reword(|cause| format!("{}, {cause}", spell(setting)))),
        })?;
        self.tally[tried as usize] += 1;
        Ok(tried)
    }

    /// Puts back each parameter that the failure does not need.
    fn fewest(&mut self, mut setting: Vec<(&Param, f64)>, mut finding: Finding) -> Finding {
        for index in (0..setting.len()).rev() {
            let fewer = [&setting[..index], &setting[index + 1..]].concat();
            if let Err(still) = self.judge(&fewer) {
                (setting, finding) = (fewer, still);
            }
        }
        finding
    }
}
