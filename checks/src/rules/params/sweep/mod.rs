//! The check `params.sweep`: other checks' rules hold at the bounds and choices of parameters.

mod judge;
mod pairs;
mod setting;
mod tally;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scrutineer_sdk::{Param, ParamKind};

use crate::registry::{Check, Finding, Judgement};
use crate::rules::Units;
use crate::subject::Subject;
use judge::{Depth, Judge, Tried};
use pairs::Pairs;
use setting::{Change, extremes, half_way, towards};
use tally::Tally;

const COMBINATIONS: [Pick; 6] =
    [Pick::Lowest, Pick::Highest, Pick::Random, Pick::Random, Pick::Random, Pick::Random];
/// Up to so many pairs of flags and choices each get a setting, in which no third can hide them.
const MAX_LONE_PAIRS: usize = 48;
/// A whole number may count iterations. Above this, its bound stands for having no limit.
const MAX_COUNT: f64 = (1 << 20) as f64;
/// A whole number gets all checks at up to so many times its usual value.
const MAX_COUNT_GROWTH: f64 = 4096.0;
/// A whole number with a higher bound gets all checks at so many times its usual value.
const MODERATE_COUNT_GROWTH: f64 = 256.0;
/// However large a whole number usually is, it is raised by this factor.
const MIN_COUNT_GROWTH: f64 = 16.0;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("params.sweep", run)
        .rule(
            "The rules of values, bounds and the hot path hold at each parameter's bounds and \
             choices, and at every pair of them.",
        )
        .method(
            "Runs `determinism`, `output.finite`, `output.count`, `output.padding`, \
             `memory.bounds`, `memory.uninitialized`, `kernel.races`, `determinism.sources` and \
             the device's `hot_path` checks briefly on 2 envs. It does so at each bound and \
             choice, with all at their least and their greatest, at 4 seeded combinations, and at \
             more until every pair has been together. A bound that needs 8 times the usual memory, \
             or is 4,096 times a usual whole number, gets the checks of outputs and bounds on one \
             env, and a nearer value gets the rest. A failing combination is cut down to the \
             parameters that matter.",
        )
        .reach(
            "Every choice, bound and pair that is not refused, on a valid env if a search finds \
             one. A bound is moved in if one env needs over 32 MiB and 8 times the usual memory, \
             or if it is a whole number above 2^20, which may count iterations. The note names \
             those, and the settings that had no valid env.",
        )
        .cure(
            "Mend the code that this setting selects, narrow the parameter's range, or return \
             `Error::refuse` for the setting.",
        )
        .cure_in_c(
            "Mend the code that this setting selects, narrow the parameter's range, or return \
             `SCR_REFUSED` for the setting.",
        )
        .skipped(
            "When no parameter has a bound or a choice other than its value, or every setting is \
             refused.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let mut sweep = Sweep { judge: Judge::new(subject)?, tally: Tally::default() };
    let mut swept = Vec::new();
    let mut obstacles = Vec::new();
    for (param, usual) in subject.unit().params() {
        let mut others = Vec::new();
        for bound in extremes(param).into_iter().filter(|&bound| bound != usual) {
            let (change, tried) = sweep.judge_bound(Change { param, value: bound }, usual)?;
            others.push(change);
            if tried != Tried::Held {
                obstacles.push(vec![change]);
            }
        }
        if !others.is_empty() {
            swept.push(SweptParam { usual, others });
        }
    }

    let mut pairs = Pairs::of(swept.iter().flat_map(|swept| &swept.others).copied().collect());
    let pair_count = pairs.uncovered().len();
    for obstacle in obstacles {
        pairs.avoid(obstacle);
    }
    sweep.judge_lone_pairs(&mut pairs)?;
    if swept.len() > 1 {
        let mut rng = ChaCha8Rng::seed_from_u64(subject.batches()[0].seeds()[0]);
        for pick in COMBINATIONS {
            let setting: Vec<_> =
                swept.iter().filter_map(|one| one.change(pick, &mut rng)).collect();
            if !setting.is_empty() && sweep.judge_combination(&setting)? == Tried::Held {
                pairs.cover(&setting);
            }
        }
    }
    sweep.judge_other_pairs(&mut pairs)?;
    sweep.tally.judgement(swept.len(), pair_count)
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
    usual: f64,
    /// The other values that it was tried at. There is at least one.
    others: Vec<Change<'p>>,
}

impl<'p> SweptParam<'p> {
    /// The change to the value that `pick` gives, unless that is the usual one.
    fn change(&self, pick: Pick, rng: &mut ChaCha8Rng) -> Option<Change<'p>> {
        let param = self.others[0].param;
        let values = self.others.iter().map(|other| other.value);
        let value = match pick {
            Pick::Lowest => values.fold(self.usual, f64::min),
            Pick::Highest => values.fold(self.usual, f64::max),
            Pick::Random => {
                let other = self.others.choose(rng).expect("there is another value").value;
                let between = towards(param, other, self.usual).unwrap_or(self.usual);
                let values = [self.usual, other, between];
                values[rng.random_range(0..values.len())]
            }
        };
        (value != self.usual).then_some(Change { param, value })
    }
}

/// The values on the way to `bound` that get the checks of outputs, and all checks. They are short
/// of it only for a whole number, whose cost cannot be known without running it.
fn affordable(param: &Param, usual: f64, bound: f64) -> [f64; 2] {
    let start = usual.max(1.0);
    if param.kind != ParamKind::Int {
        return [bound; 2];
    }
    let mut furthest = bound;
    if bound > MAX_COUNT {
        let limit = (MAX_COUNT_GROWTH * start).min(MAX_COUNT).max(MIN_COUNT_GROWTH * start);
        furthest = bound.min(limit);
    }
    if furthest == bound && bound <= MAX_COUNT_GROWTH * start {
        return [bound; 2];
    }
    [furthest, furthest.min(MODERATE_COUNT_GROWTH * start)]
}

/// Judges settings of one subject, and counts them.
struct Sweep<'s> {
    judge: Judge<'s>,
    tally: Tally,
}

impl Sweep<'_> {
    /// Judges one `bound`, and a nearer value if that is costly. Gives the change that got all
    /// checks, and what became of it.
    fn judge_bound<'p>(
        &mut self,
        bound: Change<'p>,
        usual: f64,
    ) -> Result<(Change<'p>, Tried), Finding> {
        let [furthest, moderate] = affordable(bound.param, usual, bound.value);
        let (change, tried) =
            self.judge_nearest(Change { value: moderate, ..bound }, usual, Depth::All)?;
        let mut reached = change;
        if change.value != furthest {
            (reached, _) =
                self.judge_nearest(Change { value: furthest, ..bound }, usual, Depth::Outputs)?;
        }
        if reached != bound {
            self.tally.add_short_of_bound(reached);
        }
        Ok((change, tried))
    }

    /// Judges `change`, or the nearest to it that fits in memory.
    fn judge_nearest<'p>(
        &mut self,
        mut change: Change<'p>,
        usual: f64,
        depth: Depth,
    ) -> Result<(Change<'p>, Tried), Finding> {
        loop {
            let tried = self.judge.judge(&[change], depth)?;
            let nearer = match depth {
                Depth::All => towards(change.param, change.value, usual),
                Depth::Outputs => half_way(change.param, change.value, usual),
            };
            match nearer {
                Some(nearer) if tried == Tried::TooLarge => change.value = nearer,
                _ => {
                    self.tally.add(&[change], tried);
                    return Ok((change, tried));
                }
            }
        }
    }

    /// Judges each pair of flags and choices with nothing else changed, if they are few.
    fn judge_lone_pairs(&mut self, pairs: &mut Pairs<'_>) -> Result<(), Finding> {
        let mut discrete = pairs.uncovered().to_vec();
        discrete.retain(|pair| pair.iter().all(Change::is_discrete));
        if discrete.len() > MAX_LONE_PAIRS {
            return Ok(());
        }
        discrete.into_iter().try_for_each(|pair| self.judge_pair(pair, pairs))
    }

    /// Judges settings until each pair has been in one that held, or has been judged alone.
    fn judge_other_pairs(&mut self, pairs: &mut Pairs<'_>) -> Result<(), Finding> {
        while let Some(&pair) = pairs.uncovered().first() {
            let setting = pairs.setting_with(pair);
            if setting.len() > pair.len() {
                if self.judge_combination(&setting)? == Tried::Held {
                    pairs.cover(&setting);
                    continue;
                }
                pairs.avoid(self.obstacle_in(setting)?);
            }
            self.judge_pair(pair, pairs)?;
        }
        Ok(())
    }

    /// Judges two changes alone.
    fn judge_pair<'p>(
        &mut self,
        pair: [Change<'p>; 2],
        pairs: &mut Pairs<'p>,
    ) -> Result<(), Finding> {
        let mut tried = self.judge.judge(&pair, Depth::All)?;
        if tried != Tried::Held {
            pairs.avoid(pair.to_vec());
        }
        if tried == Tried::TooLarge {
            tried = self.judge.judge(&pair, Depth::Outputs)?;
        }
        self.tally.add(&pair, tried);
        pairs.cover(&pair);
        Ok(())
    }

    /// Judges several changes together. Only a setting that held is counted, since the pairs of any
    /// other are judged again.
    fn judge_combination(&mut self, setting: &[Change<'_>]) -> Result<Tried, Finding> {
        match self.judge.judge(setting, Depth::All) {
            Ok(Tried::Held) => {
                self.tally.add(setting, Tried::Held);
                Ok(Tried::Held)
            }
            Ok(tried) => Ok(tried),
            Err(finding) => Err(self.with_fewest_changes(setting.to_vec(), finding)),
        }
    }

    /// The fewest changes of `setting` that keep it from being judged.
    fn obstacle_in<'p>(&self, mut setting: Vec<Change<'p>>) -> Result<Vec<Change<'p>>, Finding> {
        for index in (0..setting.len()).rev() {
            let mut fewer = setting.clone();
            fewer.remove(index);
            if !fewer.is_empty() && !self.judge.can_judge(&fewer)? {
                setting = fewer;
            }
        }
        Ok(setting)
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
            if let Err(still_found) = self.judge.judge(&fewer, Depth::All) {
                setting = fewer;
                finding = still_found;
            }
        }
        finding
    }
}
