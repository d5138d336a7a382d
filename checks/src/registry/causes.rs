//! Tells the failures of one subject that follow from another from those that are causes.

use super::{FindingKind, Location, Symptom};

/// Failures that can follow from one of some check. See [`Check::explains`](super::Check::explains).
#[derive(Clone, Debug)]
pub struct Consequence {
    effects: Effects,
    /// All must hold.
    conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug)]
enum Effects {
    OfAnyCheck,
    Of(&'static [&'static str]),
    Crashes,
}

#[derive(Clone, Copy, Debug)]
enum Condition {
    CauseShows(Symptom),
    EffectShows(Symptom),
    CauseIsInABuffer,
    SameData,
    SameKernel,
    SameLine,
}

impl Consequence {
    /// Any failure of these checks. A name may be that of a group, such as `capture`.
    pub fn any_of(checks: &'static [&'static str]) -> Self {
        Self { effects: Effects::Of(checks), conditions: Vec::new() }
    }

    /// A difference between two runs, in any check.
    pub fn differences() -> Self {
        let conditions = vec![Condition::EffectShows(Symptom::Difference)];
        Self { effects: Effects::OfAnyCheck, conditions }
    }

    /// A difference between two runs, in one of these checks.
    pub fn differences_in(checks: &'static [&'static str]) -> Self {
        Self { effects: Effects::Of(checks), ..Self::differences() }
    }

    /// Only if the two are not known to be about different channels or buffers.
    pub fn in_same_data(self) -> Self {
        self.provided(Condition::SameData)
    }

    pub(crate) fn crashes() -> Self {
        Self { effects: Effects::Crashes, conditions: Vec::new() }
    }

    /// Only if the two are not known to be at different lines.
    pub(crate) fn at_same_line(self) -> Self {
        self.provided(Condition::SameLine)
    }

    /// Only if the effect is not known to start in another kernel than the cause's.
    pub(crate) fn in_same_kernel(self) -> Self {
        self.provided(Condition::SameKernel)
    }

    /// Only if the cause has this symptom.
    pub fn of(self, symptom: Symptom) -> Self {
        self.provided(Condition::CauseShows(symptom))
    }

    /// Only if the cause is about a buffer of the device, and not about the heap.
    pub(crate) fn through_a_buffer(self) -> Self {
        self.provided(Condition::CauseIsInABuffer)
    }

    fn provided(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    fn links(&self, cause: &Failure<'_>, effect: &Failure<'_>) -> bool {
        let is_among_effects = match (self.effects, effect.kind) {
            (Effects::Crashes, kind) => kind == FindingKind::Crashed,
            (_, FindingKind::Crashed | FindingKind::TimedOut) => false,
            (Effects::OfAnyCheck, _) => true,
            (Effects::Of(checks), _) => {
                checks.iter().any(|name| is_or_is_within(effect.check, name))
            }
        };
        is_among_effects && self.conditions.iter().all(|condition| condition.holds(cause, effect))
    }
}

impl Condition {
    fn holds(self, cause: &Failure<'_>, effect: &Failure<'_>) -> bool {
        match self {
            Self::CauseShows(symptom) => cause.symptom == Some(symptom),
            Self::EffectShows(symptom) => effect.symptom == Some(symptom),
            Self::CauseIsInABuffer => cause.at.buffer.is_some(),
            Self::SameData => may_share_data(cause, effect),
            // Only a difference that has been followed to its start names a buffer.
            Self::SameKernel => {
                let start = effect.at.kernel.as_ref().filter(|_| effect.at.buffer.is_some());
                start.zip(cause.at.kernel.as_ref()).is_none_or(|(one, other)| one == other)
            }
            Self::SameLine => {
                cause.at.line.zip(effect.at.line).is_none_or(|(one, other)| one == other)
            }
        }
    }
}

fn is_or_is_within(check: &str, name: &str) -> bool {
    check.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A result that is a failure or an error.
#[derive(Clone, Copy, Debug)]
pub struct Failure<'a> {
    /// The name of its check.
    pub check: &'a str,
    /// What sort of finding it has.
    pub kind: FindingKind,
    /// Where that is.
    pub at: &'a Location,
    /// What it has seen.
    pub symptom: Option<Symptom>,
    /// The check that it points to itself.
    pub caused_by: Option<&'a str>,
    /// What can follow from a failure of its check.
    pub consequences: &'a [Consequence],
}

impl Failure<'_> {
    fn data(&self) -> impl Iterator<Item = &String> {
        self.at.channel.iter().chain(&self.at.buffer)
    }

    fn explains(&self, effect: &Self) -> bool {
        self.kind.breaks_rule()
            && self.check != effect.check
            && !matches!(effect.kind, FindingKind::UnexpectedPass | FindingKind::Upstream)
            && self.consequences.iter().any(|consequence| consequence.links(self, effect))
    }

    /// Whether it is what another device, which came first, has found too.
    fn repeats(&self, earlier: &Self) -> bool {
        self.check == earlier.check && self.kind == earlier.kind && may_share_data(self, earlier)
    }
}

fn may_share_data(one: &Failure<'_>, other: &Failure<'_>) -> bool {
    let is_unknown = one.data().next().is_none() || other.data().next().is_none();
    is_unknown || one.data().any(|name| other.data().any(|other| other == name))
}

/// For each failure, the place of the one that is its root cause, unless it is one itself.
pub fn root_causes(failures: &[Failure<'_>]) -> Vec<Option<usize>> {
    let mut causes = vec![None; failures.len()];
    for effect in 0..failures.len() {
        // Nothing follows from its own consequence.
        let mut candidates = possible_causes(failures, effect);
        causes[effect] = candidates.find(|&cause| root_of(&causes, cause) != effect);
    }
    let roots = (0..failures.len()).map(|effect| causes[effect].map(|_| root_of(&causes, effect)));
    roots.collect()
}

/// The failures that `effect` may follow from, with the likeliest first.
fn possible_causes(failures: &[Failure<'_>], effect: usize) -> impl Iterator<Item = usize> {
    let own = &failures[effect];
    let all = 0..failures.len();
    let named = all.clone().filter(|&cause| own.caused_by == Some(failures[cause].check));
    let explaining = all.filter(|&cause| failures[cause].explains(own));
    let repeated = (0..effect).filter(|&cause| own.repeats(&failures[cause]));
    // A check that was blocked can only guess at the defect, which another may have found.
    let is_blocked = own.kind == FindingKind::Blocked;
    let any_defect =
        (0..failures.len()).filter(move |&cause| is_blocked && failures[cause].kind.breaks_rule());
    named.chain(explaining).chain(repeated).chain(any_defect)
}

fn root_of(causes: &[Option<usize>], mut failure: usize) -> usize {
    while let Some(cause) = causes[failure] {
        failure = cause;
    }
    failure
}
