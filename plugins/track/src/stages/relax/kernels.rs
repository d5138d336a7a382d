//! The kernels that move the beads, which are the centerline's points while it is relaxed.
//!
//! Each kernel gives the same bits for any number of threads per env.

use scrutineer_sdk::prelude::*;

use crate::polyline::{edge, next, previous, real_count};
use crate::stages::thickness::Gauge;

/// The length of each bead's list of the beads that may push it.
pub(super) const MAX_NEIGHBOURS: usize = 16;
/// Ends a list of neighbours that is not full.
pub(super) const NO_NEIGHBOUR: u16 = u16::MAX;
/// A bead's radius, in half-widths. Aiming above what validity asks is what gives the yield.
const RADIUS: f32 = 1.15;
/// Added to the band before it is rounded down. The validity stage rounds to the nearest, but a
/// spiky loop has short chords, and would then get a band within which a tight bend meets no push.
const BAND_ROUNDING: f32 = 0.15;
const BENDING_GAIN: f32 = 1.5;
/// The search passes over this many beads in a row if the middle one is far enough away.
const GROUP_LEN: usize = 5;

/// The bead indices `first..end`. A kernel cannot store a `Range`.
#[device]
#[derive(Clone, Copy)]
struct Span {
    first: usize,
    end: usize,
}

/// The real beads that a thread moves, given that each thread has `share` slots.
#[device]
#[inline]
fn own_beads(thread: Thread, share: usize, beads: usize) -> Span {
    Span { first: thread.index * share, end: beads.min((thread.index + 1) * share) }
}

#[kernel]
pub(super) fn copy_beads(thread: Thread, count: &i32, from: &[Vec2], to: &mut Vec2) {
    *to =
        if thread.index < real_count(*count, from.len()) { from[thread.index] } else { Vec2::NAN };
}

/// Measures the length that edges are pulled to, and the band: how many beads on each side of a
/// bead are too near along the loop to push it.
#[kernel]
pub(super) fn gauge_loop(
    count: &i32,
    beads: &[Vec2],
    widths: &[f32],
    rest: &mut f32,
    band: &mut u32,
) {
    let gauge = Gauge::of(&beads[..real_count(*count, beads.len())], widths);
    *rest = gauge.mean_edge;
    *band = ((2.0 * gauge.widest / gauge.mean_edge + BAND_ROUNDING) as u32).max(1);
}

/// Upper bounds that let the search pass over groups of beads. With NaN it passes over none.
#[device]
#[derive(Clone, Copy)]
struct Extremes {
    widest: f32,
    longest_edge: f32,
}

#[device]
impl Extremes {
    fn of(beads: &[Vec2], widths: &[f32]) -> Extremes {
        let mut widest = 0.0_f32;
        let mut longest_squared = 0.0_f32;
        let mut sum = 0.0_f32;
        for i in 0..beads.len() {
            let side = edge(beads, i);
            widest = math::max(widest, widths[i].abs());
            longest_squared = math::max(longest_squared, side.dot(side));
            sum += side.dot(side);
        }
        // `max` drops a NaN, so the sum brings it back if any bead is NaN.
        Extremes { widest, longest_edge: (longest_squared + 0.0 * sum).sqrt() }
    }
}

/// Lists the beads that may push each bead. `reach` is a multiple of the distance at which two
/// beads start to push.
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
    let n = if *active { real_count(*count, beads.len()) } else { 0 };
    let band = *band as usize;
    let beads = &beads[..n];
    let widths = &widths[..n];
    let own = own_beads(thread, lists.len() / MAX_NEIGHBOURS, n);
    // A thread with one bead would spend more on measuring than it saves.
    let extremes = if own.end > own.first + 1 {
        Extremes::of(beads, widths)
    } else {
        Extremes { widest: f32::NAN, longest_edge: f32::NAN }
    };
    for i in own.first..own.end {
        let list = &mut lists[(i - own.first) * MAX_NEIGHBOURS..][..MAX_NEIGHBOURS];
        let max_reach = reach * RADIUS * (widths[i].abs() + extremes.widest);
        let group_radius = (GROUP_LEN / 2) as f32 * extremes.longest_edge;
        // The factor leaves room for rounding.
        let clear = 1.01 * (max_reach + group_radius);
        let before = Span { first: (i + band + 1).saturating_sub(n), end: i.saturating_sub(band) };
        let after = Span { first: i + band + 1, end: n.min((n + i).saturating_sub(band)) };

        let mut found = 0;
        for side in 0..2_usize {
            let span = if side == 0 { before } else { after };
            for group in 0..span.end.saturating_sub(span.first).div_ceil(GROUP_LEN) {
                let start = span.first + group * GROUP_LEN;
                let middle = (span.end - 1).min(start + GROUP_LEN / 2);
                let to_middle = beads[middle] - beads[i];
                if to_middle.dot(to_middle) > clear * clear {
                    continue;
                }
                for j in start..span.end.min(start + GROUP_LEN) {
                    let offset = beads[j] - beads[i];
                    let limit = reach * RADIUS * (widths[i] + widths[j]);
                    if offset.dot(offset) < limit * limit && found < MAX_NEIGHBOURS {
                        list[found] = j as u16;
                        found += 1;
                    }
                }
            }
        }
        if found < MAX_NEIGHBOURS {
            list[found] = NO_NEIGHBOUR;
        }
    }
}

/// The move that undoes half of a bead's overlap with each neighbour, averaged over those it meets.
#[device]
#[inline]
fn separation(bead: Vec2, width: f32, list: &[u16], beads: &[Vec2], widths: &[f32]) -> Vec2 {
    let mut sum = Vec2::ZERO;
    let mut divisor = 0.0_f32;
    for &entry in list {
        let other = entry as usize;
        if other >= beads.len() {
            break;
        }
        let away = bead - beads[other];
        let room = RADIUS * (width + widths[other]);
        let squared = away.dot(away);
        if squared < room * room && squared > 0.0 {
            sum += away * (room / squared.sqrt() - 1.0);
            divisor += 2.0;
        }
    }
    if divisor > 0.0 { sum / divisor } else { sum }
}

/// The move along the edge `towards` by a quarter of what that edge is too long by.
#[device]
#[inline]
fn spacing(towards: Vec2, rest: f32) -> Vec2 {
    let length = towards.length();
    let share = if length > 0.0 { 0.25 - 0.25 * rest / length } else { 0.0 };
    towards * share
}

/// The spacing move of the edge that ends at bead `i`, or 0 if there is no such bead.
#[device]
#[inline]
fn pull_before(beads: &[Vec2], i: usize, rest: f32) -> Vec2 {
    if i < beads.len() {
        spacing(beads[i] - beads[previous(i, beads.len())], rest)
    } else {
        Vec2::ZERO
    }
}

/// The move part of the way to the adjacent beads' midpoint, if the bend is tighter than `radius`.
#[device]
#[inline]
fn bending(back: Vec2, ahead: Vec2, radius: f32) -> Vec2 {
    let chord = ahead - back;
    // The radius of the circle through a triangle's corners is its sides' product over 4 areas.
    let four_areas = 2.0 * back.cross(ahead);
    let squared_product = back.dot(back) * ahead.dot(ahead) * chord.dot(chord);
    let min_product = radius * four_areas;
    if squared_product < min_product * min_product {
        let tightness = 1.0 - squared_product.sqrt() / min_product.abs();
        (back + ahead) * (0.5 * math::min(1.0, BENDING_GAIN * tightness))
    } else {
        Vec2::ZERO
    }
}

/// The offsets from bead `i` back to the bead before it, and ahead to the bead after it.
#[device]
#[inline]
fn edges_of(beads: &[Vec2], i: usize) -> (Vec2, Vec2) {
    let back = beads[previous(i, beads.len())] - beads[i];
    let ahead = beads[next(i, beads.len())] - beads[i];
    (back, ahead)
}

/// How a sweep applies its moves.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Mixing {
    /// Multiplies every move.
    pub(super) gain: f32,
    /// The Chebyshev weight of the moved bead against its place two sweeps ago; 1 for no mixing.
    pub(super) weight: f32,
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
    mixing: Mixing,
) -> Vec2 {
    let pull = spacing(back, rest) + spacing(ahead, rest);
    let shift = pull + bending(back, ahead, RADIUS * width);
    let moved = bead + shift * mixing.gain;
    if mixing.weight == 1.0 { moved } else { earlier.lerp(moved, mixing.weight) }
}

/// Runs one sweep. On entry `to` holds the beads of two sweeps ago, which the mixing uses.
#[kernel]
#[expect(clippy::too_many_arguments)]
pub(super) fn push_beads(
    thread: Thread,
    gain: f32,
    weight: f32,
    active: &bool,
    count: &i32,
    rest: &f32,
    widths: &[f32],
    lists: &[u16],
    from: &[Vec2],
    to: &mut [Vec2],
) {
    let mixing = Mixing { gain, weight };
    let n = if *active { real_count(*count, from.len()) } else { 0 };
    let beads = &from[..n];
    let widths = &widths[..n];
    let Span { first, end } = own_beads(thread, to.len(), n);

    // Without the loop's two ends and the neighbours, the compiler can move several beads at once.
    let low = first.max(1);
    let high = end.min(n.saturating_sub(1));
    if low < high {
        let before = &beads[low - 1..high - 1];
        let own = &beads[low..high];
        let after = &beads[low + 1..high + 1];
        let own_widths = &widths[low..high];
        let moved = &mut to[low - first..high - first];
        for k in 0..own.len() {
            let back = before[k] - own[k];
            let ahead = after[k] - own[k];
            moved[k] = swept(moved[k], own[k], back, ahead, own_widths[k], *rest, mixing);
        }
    }

    for i in first..end {
        if i == 0 || i + 1 == n {
            let (back, ahead) = edges_of(beads, i);
            to[i - first] = swept(to[i - first], beads[i], back, ahead, widths[i], *rest, mixing);
        }
        if lists[i * MAX_NEIGHBOURS] != NO_NEIGHBOUR {
            let list = &lists[i * MAX_NEIGHBOURS..][..MAX_NEIGHBOURS];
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
    let beads = &from[..real_count(*count, from.len())];
    let Span { first, end } = own_beads(thread, to.len(), beads.len());
    for i in first..end {
        let (back, ahead) = edges_of(beads, i);
        to[i - first] = beads[i] + (back + ahead) * (0.5 * factor);
    }
}

#[kernel]
pub(super) fn space_beads(thread: Thread, count: &i32, rest: &f32, from: &[Vec2], to: &mut [Vec2]) {
    let beads = &from[..real_count(*count, from.len())];
    let Span { first, end } = own_beads(thread, to.len(), beads.len());
    // Each edge's pull is worked out once, and serves both of its ends.
    let mut pull_back = pull_before(beads, first, *rest);
    for i in first..end {
        let pull_ahead = spacing(edge(beads, i), *rest);
        to[i - first] = beads[i] - pull_back + pull_ahead;
        pull_back = pull_ahead;
    }
}
