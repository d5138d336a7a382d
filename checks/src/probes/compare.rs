//! Compares batches bit for bit, and blames a difference on the right check.

use std::fmt;

use scrutineer_host::ChannelLayout;
use scrutineer_host::device::Value;
use scrutineer_host::scope;

use super::difference::{Difference, first_difference, first_difference_beyond};
use super::locate::{locate, locate_in};
use crate::registry::{Finding, Picture, Symptom};
use crate::subject::Subject;
use crate::subject::config::Baseline;
use crate::subject::frame_digests::first_differing_channel;
use crate::subject::row::is_path;
use crate::subject::run::run_fresh;
use crate::subject::snapshot::Snapshot;

/// Enough that a plugin which varies between just a few outputs is still unlikely to pass.
pub(crate) const REPEATS_BEFORE_BLAME: usize = 4;

/// Fewer points are no shape.
const MIN_OVERLAY_POINTS: usize = 8;

/// An env of the snapshot that is judged, and the env of the other that it must be like.
type EnvPair = (usize, usize);

// This is the one probe that a user's check can call, so it is a method.
impl Subject<'_> {
    /// Fails unless `got` has the bytes of the [baseline](Self::baseline). Each of `pairs` is an
    /// env of `got`, and the env of the baseline that it must be like.
    ///
    /// The message starts with `situation`, and names the env, the element and the code that wrote
    /// it. If the baseline does not repeat itself, the finding is an error that points to the check
    /// `determinism`.
    pub fn expect_same(
        &self,
        got: &Snapshot,
        want: &Baseline,
        pairs: impl IntoIterator<Item = (usize, usize)>,
        situation: &str,
    ) -> Result<(), Finding> {
        let Some(difference) = find_difference(self, got, &want.snapshot, pairs)? else {
            return Ok(());
        };
        require_repeatable(self, want, REPEATS_BEFORE_BLAME)?;
        Err(difference.headed(situation))
    }
}

/// Runs `body` so that a failure names `situation`, even if it is a crash or a hang.
pub(crate) fn in_situation<T>(
    situation: impl fmt::Display,
    body: impl FnOnce() -> Result<T, Finding>,
) -> Result<T, Finding> {
    scope::within(&situation, body).map_err(|finding| finding.when(situation))
}

/// Pairs each env with itself.
pub(crate) fn same_envs(snapshot: &Snapshot) -> impl Iterator<Item = EnvPair> + use<> {
    (0..snapshot.batch().envs()).map(|env| (env, env))
}

/// Pairs each env whose flag in `mask` is `flag` with itself.
pub(crate) fn selected(mask: &[bool], flag: bool) -> impl Iterator<Item = EnvPair> {
    (0..mask.len()).filter(move |&env| mask[env] == flag).map(|env| (env, env))
}

/// A failure that says where `got` first differs from `want`, if it does.
pub(crate) fn find_difference(
    subject: &Subject<'_>,
    got: &Snapshot,
    want: &Snapshot,
    pairs: impl IntoIterator<Item = EnvPair>,
) -> Result<Option<Finding>, Finding> {
    require_same_layouts(got, want)?;
    let pairs: Vec<_> = pairs.into_iter().collect();
    if !got.has_all_frames() || !want.has_all_frames() {
        return Ok(difference_of_digests(subject, got, want, &pairs));
    }
    let envs_are_in_place = pairs.iter().all(|(ours, theirs)| ours == theirs);
    for (got, want) in got.paired_frames(want) {
        if envs_are_in_place && got.is_identical(want) {
            continue;
        }
        if let Some(finding) = difference_in_frame(subject, got, want, &pairs) {
            return Ok(Some(finding));
        }
    }
    Ok(None)
}

/// Where the digests of two runs first differ.
struct DigestDifference {
    /// The moves that each run had made by then.
    moves: [usize; 2],
    /// The env of the run that is judged.
    env: usize,
    channel: usize,
    differing_envs: usize,
}

fn first_digest_difference(
    got: &Snapshot,
    want: &Snapshot,
    pairs: &[EnvPair],
) -> Option<DigestDifference> {
    let got = got.frame_digests();
    let want = want.frame_digests();
    let frames = got.frames().min(want.frames());
    let last_frames = (got.frames() - frames..got.frames()).zip(want.frames() - frames..);
    for (our_frame, their_frame) in last_frames {
        let mut differing = pairs.iter().filter_map(|&(ours, theirs)| {
            let our_digests = got.of_env(our_frame, ours);
            let their_digests = want.of_env(their_frame, theirs);
            Some((ours, first_differing_channel(our_digests, their_digests)?))
        });
        if let Some((env, channel)) = differing.next() {
            let moves = [got.moves_before(our_frame), want.moves_before(their_frame)];
            let differing_envs = 1 + differing.count();
            return Some(DigestDifference { moves, env, channel, differing_envs });
        }
    }
    None
}

/// A failure that says where the digests of two runs first differ. It has the values if both runs
/// kept that frame.
fn difference_of_digests(
    subject: &Subject<'_>,
    got: &Snapshot,
    want: &Snapshot,
    pairs: &[EnvPair],
) -> Option<Finding> {
    let found = first_digest_difference(got, want, pairs)?;
    let [our_moves, their_moves] = found.moves;
    if let Some(our_frame) = got.frame_after(our_moves)
        && let Some(their_frame) = want.frame_after(their_moves)
        && let Some(finding) = difference_in_frame(subject, our_frame, their_frame, pairs)
    {
        return Some(finding);
    }
    let layout = got.layouts().nth(found.channel).expect("each digest is that of a channel");
    let remark = remark_on_count(found.differing_envs, pairs.len());
    let fault = format!("`{}` differs{remark}", layout.name);
    let history = got.moment().map(|moment| moment.history().up_to(our_moves));
    let mut finding = locate_in(subject, got.batch(), history.as_ref(), found.env, layout, fault);
    finding.lacks_values = true;
    Some(finding.with_symptom(Symptom::Difference))
}

fn difference_in_frame(
    subject: &Subject<'_>,
    got: &Snapshot,
    want: &Snapshot,
    pairs: &[EnvPair],
) -> Option<Finding> {
    let plugin = subject.declaration();
    let tolerance = plugin.float_atomics.then_some(plugin.tolerance);
    let mut differing = pairs.iter().filter_map(|&(ours, theirs)| {
        let found = first_difference_beyond(tolerance, got.specified(ours), want.specified(theirs));
        Some(((ours, theirs), found?))
    });
    let (first_pair, Difference { layout, mut fault }) = differing.next()?;
    fault.text += &remark_on_count(1 + differing.count(), pairs.len());

    let fault = fault.with_symptom(Symptom::Difference);
    let (ours, theirs) = first_pair;
    // A component's calls name envs by their places in the batch that they were made on.
    let mut finding = if got.moment().is_some() {
        locate(subject, got, ours, layout, fault)
    } else {
        locate(subject, want, theirs, layout, fault)
    };
    let runs = got.logged_run(ours).zip(want.logged_run(theirs));
    finding.logged_runs = runs.map(|runs| Box::new(runs.into()));
    Some(finding.with_picture(picture(got, want, layout, first_pair, pairs)))
}

fn remark_on_count(differing: usize, compared: usize) -> String {
    if compared == 1 {
        String::new()
    } else if differing == 1 {
        format!(" (the only one of {compared} envs to differ)")
    } else {
        format!(" ({differing} of {compared} envs differ)")
    }
}

/// What differs in one channel: the points of the first pair of envs that differ, or else a map of
/// all pairs. A document has no picture.
fn picture(
    got: &Snapshot,
    want: &Snapshot,
    layout: &ChannelLayout,
    (first_ours, first_theirs): EnvPair,
    pairs: &[EnvPair],
) -> Option<Picture> {
    if layout.is_document {
        return None;
    }
    if is_path(layout) && layout.row_len() >= MIN_OVERLAY_POINTS {
        let got = coordinates(got, first_ours, layout);
        let want = coordinates(want, first_theirs, layout);
        return Some(Picture::overlay(&layout.name, layout.element.lanes(), [&got, &want]));
    }
    let size = layout.element.size();
    let envs = pairs.iter().map(|&(ours, theirs)| {
        let got = specified_bytes(got, ours, layout).chunks(size);
        let want = specified_bytes(want, theirs, layout).chunks(size);
        (theirs, got.zip(want).map(|(got, want)| got != want).collect())
    });
    Some(Picture::map(&layout.name, envs))
}

fn coordinates(frame: &Snapshot, env: usize, layout: &ChannelLayout) -> Vec<f64> {
    let scalar = layout.element.scalar();
    let lanes = specified_bytes(frame, env, layout).chunks(scalar.size());
    lanes.map(|lane| Value::number(scalar, lane)).collect()
}

fn specified_bytes<'s>(frame: &'s Snapshot, env: usize, layout: &ChannelLayout) -> &'s [u8] {
    let row = frame.specified(env).find(|row| row.layout.name == layout.name);
    row.map_or(&[], |row| row.bytes)
}

/// Whether `got` is what the baseline gave. It tells stale seeds from other causes.
pub(crate) fn matches_baseline(got: &Snapshot, baseline: &Baseline) -> bool {
    let want = &baseline.snapshot;
    if !got.layouts().eq(want.layouts()) {
        return false;
    }
    if got.has_all_frames() && want.has_all_frames() {
        return got.paired_frames(want).all(|(got, want)| is_same_frame(got, want));
    }
    let pairs: Vec<_> = same_envs(got).collect();
    first_digest_difference(got, want, &pairs).is_none()
}

fn is_same_frame(got: &Snapshot, want: &Snapshot) -> bool {
    (0..got.batch().envs())
        .all(|env| first_difference(got.specified(env), want.specified(env)).is_none())
}

/// A failure that says how a repeat of the baseline differs from it, if one of `repeats` does.
pub(crate) fn difference_on_repeat(
    subject: &Subject<'_>,
    baseline: &Baseline,
    repeats: usize,
) -> Result<Option<Finding>, Finding> {
    for _ in 0..repeats {
        let again = run_fresh(subject, &baseline.config)?;
        let difference = find_difference(subject, &again, &baseline.snapshot, same_envs(&again))?;
        if difference.is_some() {
            return Ok(difference);
        }
    }
    Ok(None)
}

/// Gives an error unless the baseline repeats, since no comparison with it would mean anything.
pub(crate) fn require_repeatable(
    subject: &Subject<'_>,
    baseline: &Baseline,
    repeats: usize,
) -> Result<(), Finding> {
    if difference_on_repeat(subject, baseline, repeats)?.is_some() {
        let cause = "the same seeds do not give the same output";
        return Err(Finding::blocked_by("determinism", cause));
    }
    Ok(())
}

/// Gives an error unless two snapshots have the same channels.
pub(crate) fn require_same_layouts(one: &Snapshot, other: &Snapshot) -> Result<(), Finding> {
    if one.layouts().eq(other.layouts()) {
        return Ok(());
    }
    Err(Finding::blocked_by("output.shape", "two instances declare different channels"))
}
