//! Compares batches bit for bit, and blames a difference on the right check.

use scrutineer_host::ChannelLayout;
use scrutineer_host::device::Value;
use scrutineer_sdk::Tolerance;

use super::course::is_path;
use super::row::Row;
use crate::check::fail;
use crate::recipe::Baseline;
use crate::{Comparison, Exhibit, Finding, Picture, Snapshot, Subject};

/// Enough that a plugin which varies between just a few outputs is still unlikely to pass.
pub(crate) const REPEATS_BEFORE_BLAME: usize = 4;

/// Fewer points are no shape.
const LEAST_POINTS: usize = 8;

/// The channel in which two lists of rows first differ, and "`tiles[3, 1]` is 0, not 7".
pub(crate) fn first_difference<'a>(
    got: impl Iterator<Item = Row<'a>>,
    want: impl Iterator<Item = Row<'a>>,
) -> Option<(&'a ChannelLayout, String)> {
    first_difference_beyond(None, got, want)
}

fn first_difference_beyond<'a>(
    tolerance: Option<Tolerance>,
    got: impl Iterator<Item = Row<'a>>,
    want: impl Iterator<Item = Row<'a>>,
) -> Option<(&'a ChannelLayout, String)> {
    got.zip(want).find_map(|(got, want)| {
        let mut element = got.first_difference(&want)?;
        if let Some(difference) =
            got.document().zip(want.document()).and_then(|(got, want)| got.first_difference(&want))
        {
            return Some((got.layout, difference));
        }
        if tolerance.is_some() {
            element = Some(furthest(got, want, tolerance)).filter(|&(used, _)| used > 1.0)?.1;
        }
        let (layout, place, got, want) =
            (got.layout, got.place(element), got.value(element), want.value(element));
        let bits = if got == want { " with the same bits" } else { "" };
        Some((layout, format!("{place} is {got}, not {want}{bits}")))
    })
}

/// Each env with itself.
pub(crate) fn same_envs(snapshot: &Snapshot) -> impl Iterator<Item = (usize, usize)> + use<> {
    (0..snapshot.batch().envs()).map(|env| (env, env))
}

/// Each env whose flag in `mask` is `flag`, with itself.
pub(crate) fn selected(mask: &[bool], flag: bool) -> impl Iterator<Item = (usize, usize)> {
    (0..mask.len()).filter(move |&env| mask[env] == flag).map(|env| (env, env))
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
        let (pairs, plugin) = (Vec::from_iter(pairs), self.declaration());
        let tolerance = plugin.float_atomics.then_some(plugin.tolerance);
        let is_in_place = pairs.iter().all(|(ours, theirs)| ours == theirs);
        let mut frames =
            got.beside(want).filter(|(got, want)| !(is_in_place && got.is_identical(want)));
        Ok(frames.find_map(|(got, want)| {
            let differs = |&(ours, theirs): &(usize, usize)| {
                let (got, want) = (got.specified(ours), want.specified(theirs));
                Some((ours, theirs, first_difference_beyond(tolerance, got, want)?))
            };
            let mut differing = pairs.iter().filter_map(differs);
            let (ours, theirs, (layout, difference)) = differing.next()?;
            let others = match (1 + differing.count(), pairs.len()) {
                (_, 1) => String::new(),
                (1, compared) => format!(" (the only one of {compared} envs to differ)"),
                (count, compared) => format!(" ({count} of {compared} envs differ)"),
            };
            // Calls name envs by their places in the batch that they were made on.
            let (frame, env) = if got.moment().is_some() { (got, ours) } else { (want, theirs) };
            let found = self.locate(frame, env, layout, &format!("{difference}{others}"));
            Some(match layout.is_document {
                true => found,
                false => {
                    Exhibit::of_picture(found, picture([got, want], layout, (ours, theirs), &pairs))
                }
            })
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
        let same = |(got, want): (&Snapshot, &Snapshot)| {
            let same = |env| first_difference(got.specified(env), want.specified(env)).is_none();
            (0..got.batch().envs()).all(same)
        };
        require_same_layouts(got, &other.snapshot).is_ok() && got.beside(&other.snapshot).all(same)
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
            Some(_) => {
                Err(Finding::see("determinism", "the same seeds do not give the same output"))
            }
        }
    }
}

/// What differs in one channel: the points of the `first` pair of envs, or else a map of all pairs.
fn picture(
    snapshots: [&Snapshot; 2],
    layout: &ChannelLayout,
    first: (usize, usize),
    pairs: &[(usize, usize)],
) -> Picture {
    let rows = |(ours, theirs)| {
        [(snapshots[0], ours), (snapshots[1], theirs)].map(|(it, env)| {
            it.specified(env)
                .find(|row| row.layout.name == layout.name)
                .map_or(&[][..], |row| row.bytes)
        })
    };
    let (scalar, size) = (layout.element.scalar(), layout.element.size());
    if is_path(layout) && layout.row_len() >= LEAST_POINTS {
        let [got, want] = rows(first)
            .map(|it| Vec::from_iter(it.chunks(scalar.size()).map(|it| Value::number(scalar, it))));
        return Picture::overlay(&layout.name, layout.element.lanes(), [&got, &want]);
    }
    let differs = |&pair: &(usize, usize)| {
        let [got, want] = rows(pair);
        (pair.1, got.chunks(size).zip(want.chunks(size)).map(|(got, want)| got != want).collect())
    };
    Picture::map(&layout.name, pairs.iter().map(differs))
}

pub(crate) fn require_same_layouts(one: &Snapshot, other: &Snapshot) -> Result<(), Finding> {
    if one.layouts().eq(other.layouts()) {
        return Ok(());
    }
    Err(Finding::see("output.shape", "two instances declare different channels"))
}

/// The pair of lanes that uses the most of `tolerance`, of those that are not both NaN.
pub(crate) fn closest_call(
    got: Row<'_>,
    want: Row<'_>,
    tolerance: Tolerance,
) -> Option<Comparison> {
    let scalar = got.layout.element.scalar();
    let lanes = got
        .lanes()
        .zip(want.lanes())
        .map(|it| [it.0, it.1].map(|lane| Value::number(scalar, lane)));
    let lanes = lanes.filter(|it| scalar.is_float() && !it.iter().all(|lane| lane.is_nan()));
    Comparison::closest(lanes.map(|[got, want]| Comparison::new(got, want, tolerance)))
}

/// The greatest share of the tolerance that a lane uses, and the first element in which it does.
pub(crate) fn furthest(got: Row<'_>, want: Row<'_>, tolerance: Option<Tolerance>) -> (f64, usize) {
    let scalar = got.layout.element.scalar();
    let used = |(got, want): (&[u8], &[u8])| match (
        Value::number(scalar, got),
        Value::number(scalar, want),
    ) {
        _ if got == want => 0.0,
        (got, want) if got.is_nan() && want.is_nan() => 0.0,
        (got, want) => tolerance
            .filter(|_| scalar.is_float())
            .map_or(f64::INFINITY, |it| it.used_by(got, want)),
    };
    let lanes = got.lanes().zip(want.lanes()).map(used).enumerate();
    lanes.fold(
        (0.0, 0),
        |worst, (lane, used)| if used > worst.0 { (used, got.element_of(lane)) } else { worst },
    )
}
