//! The moves of the beads. Each kernel gives the same bits for any number of threads per env.

use scrutineer_sdk::prelude::*;

use crate::polyline::{next, previous, real};
use crate::stages::thickness::Gauge;

pub(super) const NEIGHBOURS: usize = 16;
/// Ends a list of neighbours that is not full.
pub(super) const NO_NEIGHBOUR: u16 = u16::MAX;
/// A bead's radius, in half-widths. Aiming above what validity asks is what gives the yield.
const RADIUS: f32 = 1.15;
/// Validity rounds the band to the nearest. A spiky loop has short chords, and would so get a band
/// within which a bend that is too tight meets no push.
const BAND_ROUNDING: f32 = 0.15;
const BENDING_GAIN: f32 = 1.5;
/// So many beads in a row are passed over if the middle one is far enough away.
const GROUP: usize = 5;

/// The first and the end of the real beads among this thread's `share`.
#[device]
#[inline]
fn own_beads(thread: Thread, share: usize, beads: usize) -> (usize, usize) {
    (thread.index * share, beads.min((thread.index + 1) * share))
}

#[kernel]
pub(super) fn copy_beads(thread: Thread, count: &i32, from: &[Vec2], to: &mut Vec2) {
    *to = if thread.index < real(*count, from.len()) { from[thread.index] } else { Vec2::NAN };
}

#[kernel]
pub(super) fn gauge_loop(
    count: &i32,
    beads: &[Vec2],
    widths: &[f32],
    rest: &mut f32,
    band: &mut u32,
) {
    let gauge = Gauge::of(&beads[..real(*count, beads.len())], widths);
    *rest = gauge.mean_edge;
    *band = ((2.0 * gauge.widest / gauge.mean_edge + BAND_ROUNDING) as u32).max(1);
}

/// The greatest width, and the longest edge. That is NaN if a bead is.
#[device]
fn extremes(beads: &[Vec2], widths: &[f32]) -> (f32, f32) {
    let (mut widest, mut longest, mut sum) = (0.0_f32, 0.0_f32, 0.0_f32);
    for i in 0..beads.len() {
        let side = beads[next(i, beads.len())] - beads[i];
        widest = math::max(widest, widths[i].abs());
        longest = math::max(longest, side.dot(side));
        sum += side.dot(side);
    }
    (widest, (longest + 0.0 * sum).sqrt())
}

/// `reach` is in the distances at which two beads start to push.
#[kernel]
#[expect(clippy::too_many_arguments)]
pub(super) fn find_neighbours(
    thread: Thread,
    reach: f32,
    active: &bool,
    count: &i32,
    band: &u32,
    widths: &[f32],
    beads: &[Vec2],
    lists: &mut [u16],
) {
    let (n, band) = (if *active { real(*count, beads.len()) } else { 0 }, *band as usize);
    let (beads, widths) = (&beads[..n], &widths[..n]);
    let (first, end) = own_beads(thread, lists.len() / NEIGHBOURS, n);
    // A thread with one bead would spend more on measuring than it saves.
    let (widest, longest) =
        if end > first + 1 { extremes(beads, widths) } else { (f32::NAN, f32::NAN) };
    for i in first..end {
        let (list, mut found) = (&mut lists[(i - first) * NEIGHBOURS..][..NEIGHBOURS], 0);
        let clear =
            1.01 * (reach * RADIUS * (widths[i].abs() + widest) + (GROUP / 2) as f32 * longest);
        // Those before it and those after it, without the band along the loop.
        for side in 0..2_usize {
            let (low, high) = if side == 0 {
                ((i + band + 1).saturating_sub(n), i.saturating_sub(band))
            } else {
                (i + band + 1, n.min((n + i).saturating_sub(band)))
            };
            for group in 0..high.saturating_sub(low).div_ceil(GROUP) {
                let start = low + group * GROUP;
                let middle = beads[(high - 1).min(start + GROUP / 2)] - beads[i];
                if middle.dot(middle) > clear * clear {
                    continue;
                }
                for j in start..high.min(start + GROUP) {
                    let (offset, reach) =
                        (beads[j] - beads[i], reach * RADIUS * (widths[i] + widths[j]));
                    if offset.dot(offset) < reach * reach && found < NEIGHBOURS {
                        list[found] = j as u16;
                        found += 1;
                    }
                }
            }
        }
        if found < NEIGHBOURS {
            list[found] = NO_NEIGHBOUR;
        }
    }
}

/// Half of each overlap with a neighbour, averaged.
#[device]
#[inline]
fn separation(bead: Vec2, width: f32, list: &[u16], beads: &[Vec2], widths: &[f32]) -> Vec2 {
    let (mut sum, mut pushes) = (Vec2::ZERO, 0.0_f32);
    for &other in list {
        if other as usize >= beads.len() {
            break;
        }
        let (away, room) =
            (bead - beads[other as usize], RADIUS * (width + widths[other as usize]));
        let squared = away.dot(away);
        if squared < room * room && squared > 0.0 {
            sum += away * (room / squared.sqrt() - 1.0);
            pushes += 2.0;
        }
    }
    if pushes > 0.0 { sum / pushes } else { sum }
}

/// A quarter of what the edge to a neighbour is too long by.
#[device]
#[inline]
fn spacing(towards: Vec2, rest: f32) -> Vec2 {
    let length = towards.length();
    towards * if length > 0.0 { 0.25 - 0.25 * rest / length } else { 0.0 }
}

/// The spacing of the edge that ends at bead `i`. Each later edge's is worked out once, for both
/// ends.
#[device]
#[inline]
fn pull_before(beads: &[Vec2], i: usize, rest: f32) -> Vec2 {
    if i < beads.len() {
        spacing(beads[i] - beads[previous(i, beads.len())], rest)
    } else {
        Vec2::ZERO
    }
}

/// Part of the way to the neighbours' midpoint, if the bend is tighter than `radius`.
#[device]
#[inline]
fn bending(back: Vec2, ahead: Vec2, radius: f32) -> Vec2 {
    let (chord, twice_area) = (ahead - back, 2.0 * back.cross(ahead));
    let (sides, least) =
        (back.dot(back) * ahead.dot(ahead) * chord.dot(chord), radius * twice_area);
    if sides < least * least {
        let tightness = 1.0 - sides.sqrt() / least.abs();
        (back + ahead) * (0.5 * math::min(1.0, BENDING_GAIN * tightness))
    } else {
        Vec2::ZERO
    }
}

#[device]
#[inline]
fn edges_of(beads: &[Vec2], i: usize) -> (Vec2, Vec2) {
    (beads[previous(i, beads.len())] - beads[i], beads[next(i, beads.len())] - beads[i])
}

/// Where spacing and bending take a bead that was at `earlier` two sweeps ago.
#[device]
#[inline(always)]
fn swept(
    earlier: Vec2,
    bead: Vec2,
    back: Vec2,
    ahead: Vec2,
    width: f32,
    rest: f32,
    mixing: [f32; 2],
) -> Vec2 {
    let [gain, weight] = mixing;
    let moved = bead
        + (spacing(back, rest) + spacing(ahead, rest) + bending(back, ahead, RADIUS * width))
            * gain;
    if weight == 1.0 { moved } else { earlier.lerp(moved, weight) }
}

/// One sweep. `to` holds the beads of the sweep before the last, which the mixing uses.
#[kernel]
#[expect(clippy::too_many_arguments)]
pub(super) fn push_beads(
    thread: Thread,
    mixing: [f32; 2],
    active: &bool,
    count: &i32,
    rest: &f32,
    widths: &[f32],
    lists: &[u16],
    from: &[Vec2],
    to: &mut [Vec2],
) {
    let (n, [gain, weight]) = (if *active { real(*count, from.len()) } else { 0 }, mixing);
    let (beads, widths) = (&from[..n], &widths[..n]);
    let (first, end) = own_beads(thread, to.len(), n);
    // Without the loop's two ends and the neighbours, the compiler can move several beads at once.
    let (low, high) = (first.max(1), end.min(n.saturating_sub(1)));
    if low < high {
        let (before, own, after) =
            (&beads[low - 1..high - 1], &beads[low..high], &beads[low + 1..high + 1]);
        let (widths, to) = (&widths[low..high], &mut to[low - first..high - first]);
        for k in 0..own.len() {
            to[k] = swept(
                to[k],
                own[k],
                before[k] - own[k],
                after[k] - own[k],
                widths[k],
                *rest,
                mixing,
            );
        }
    }
    for i in first..end {
        if i == 0 || i + 1 == n {
            let (back, ahead) = edges_of(beads, i);
            to[i - first] = swept(to[i - first], beads[i], back, ahead, widths[i], *rest, mixing);
        }
        if lists[i * NEIGHBOURS] != NO_NEIGHBOUR {
            let list = &lists[i * NEIGHBOURS..][..NEIGHBOURS];
            to[i - first] += separation(beads[i], widths[i], list, beads, widths) * (gain * weight);
        }
    }
}

#[kernel]
pub(super) fn smooth_beads(
    thread: Thread,
    factor: f32,
    count: &i32,
    from: &[Vec2],
    to: &mut [Vec2],
) {
    let beads = &from[..real(*count, from.len())];
    let (first, end) = own_beads(thread, to.len(), beads.len());
    for i in first..end {
        let (back, ahead) = edges_of(beads, i);
        to[i - first] = beads[i] + (back + ahead) * (0.5 * factor);
    }
}

#[kernel]
pub(super) fn space_beads(thread: Thread, count: &i32, rest: &f32, from: &[Vec2], to: &mut [Vec2]) {
    let beads = &from[..real(*count, from.len())];
    let (first, end) = own_beads(thread, to.len(), beads.len());
    let mut pull_back = pull_before(beads, first, *rest);
    for i in first..end {
        let pull_ahead = spacing(beads[next(i, beads.len())] - beads[i], *rest);
        to[i - first] = beads[i] - pull_back + pull_ahead;
        pull_back = pull_ahead;
    }
}
