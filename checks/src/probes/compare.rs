//! Compares batches bit for bit, and blames a difference on the right check.

use super::row::Row;
use crate::check::fail;
use crate::subject::Baseline;
use crate::{Finding, Snapshot, Subject};

/// Enough that a plugin which varies between just a few outputs is still unlikely to pass.
const REPEATS_BEFORE_BLAME: usize = 4;

/// "`tiles[3, 1]` is 0, not 7", for the first element in which two lists of rows differ.
pub(crate) fn first_difference<'a>(
    got: impl Iterator<Item = Row<'a>>,
    want: impl Iterator<Item = Row<'a>>,
) -> Option<String> {
    got.zip(want).find_map(|(got, want)| {
        let element = got.first_difference(&want)?;
        let (place, got, want) = (got.place(element), got.value(element), want.value(element));
        let bits = if got == want { " with the same bits" } else { "" };
        Some(format!("{place} is {got}, not {want}{bits}"))
    })
}

/// Each env with itself.
pub(crate) fn same_envs(snapshot: &Snapshot) -> impl Iterator<Item = (usize, usize)> + use<> {
    (0..snapshot.batch().envs()).map(|env| (env, env))
}

impl Subject<'_> {
    /// Says where `got` differs from `want`, if it does. Each pair is an env of each.
    pub(crate) fn difference(
        &self,
        got: &Snapshot,
        want: &Snapshot,
        pairs: impl IntoIterator<Item = (usize, usize)>,
    ) -> Result<Option<String>, Finding> {
        require_same_layouts(got, want)?;
        let mut compared = 0;
        let differing: Vec<_> = (pairs.into_iter().inspect(|_| compared += 1))
            .filter_map(|(ours, theirs)| {
                Some((theirs, first_difference(got.specified(ours), want.specified(theirs))?))
            })
            .collect();
        Ok(differing.first().map(|(env, difference)| {
            let others = match differing.len() {
                _ if compared == 1 => String::new(),
                1 => format!(" (the only one of {compared} envs to differ)"),
                count => format!(" ({count} of {compared} envs differ)"),
            };
            format!("in {}, {difference}{others}", self.name_env(want.batch(), *env))
        }))
    }

    /// Fails with `situation` and the difference, unless `got` matches the baseline.
    pub(crate) fn expect_same(
        &self,
        got: &Snapshot,
        want: &Baseline,
        pairs: impl IntoIterator<Item = (usize, usize)>,
        situation: &str,
    ) -> Result<(), Finding> {
        let Some(difference) = self.difference(got, &want.snapshot, pairs)? else { return Ok(()) };
        self.require_repeatable(want, REPEATS_BEFORE_BLAME)?;
        fail!("{situation}: {difference}")
    }

    /// Whether `got` is what `other` gave. It tells stale seeds from other causes.
    pub(crate) fn matches(&self, got: &Snapshot, other: &Baseline) -> bool {
        self.difference(got, &other.snapshot, same_envs(got)) == Ok(None)
    }

    /// Says how a repeat of the baseline differs from it, if one of `repeats` does.
    pub(crate) fn repeat(
        &self,
        baseline: &Baseline,
        repeats: usize,
    ) -> Result<Option<String>, Finding> {
        for _ in 0..repeats {
            let again = self.run(&baseline.recipe)?;
            if let found @ Some(_) =
                self.difference(&again, &baseline.snapshot, same_envs(&again))?
            {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// No comparison with a baseline means anything unless the baseline repeats.
    pub(crate) fn require_repeatable(
        &self,
        baseline: &Baseline,
        repeats: usize,
    ) -> Result<(), Finding> {
        match self.repeat(baseline, repeats)? {
            None => Ok(()),
            Some(_) => Err(Finding::Error(
                "the same seeds do not give the same output: see `determinism`".into(),
            )),
        }
    }
}

pub(crate) fn require_same_layouts(one: &Snapshot, other: &Snapshot) -> Result<(), Finding> {
    if one.layouts().eq(other.layouts()) {
        return Ok(());
    }
    Err(Finding::Error("two instances declare different channels: see `output.shape`".into()))
}
