//! Finds where rows differ, bit for bit or beyond a tolerance.

use std::fmt;

use scrutineer_host::ChannelLayout;
use scrutineer_host::device::Value;
use scrutineer_sdk::{ScalarType, Tolerance};

use crate::registry::{Comparison, Location};
use crate::subject::row::{Fault, Row};

/// Where two lists of rows first differ. It displays as "`tiles[3, 1]` is 0, not 7".
pub(crate) struct Difference<'a> {
    pub(crate) layout: &'a ChannelLayout,
    pub(crate) fault: Fault,
}

impl Difference<'_> {
    /// The channel and the element.
    pub(crate) fn location(&self) -> Location {
        Location::default().in_channel(&self.layout.name).at_element(self.fault.element.clone())
    }
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fault.fmt(f)
    }
}

/// Says where two lists of rows first have other bits, if they do.
pub(crate) fn first_difference<'a>(
    got: impl Iterator<Item = Row<'a>>,
    want: impl Iterator<Item = Row<'a>>,
) -> Option<Difference<'a>> {
    first_difference_beyond(None, got, want)
}

/// Says where two lists of rows first differ by more than any `tolerance`, if they do.
pub(super) fn first_difference_beyond<'a>(
    tolerance: Option<Tolerance>,
    got: impl Iterator<Item = Row<'a>>,
    want: impl Iterator<Item = Row<'a>>,
) -> Option<Difference<'a>> {
    got.zip(want).find_map(|(got, want)| {
        let fault = compare_rows(got, want, tolerance)?;
        Some(Difference { layout: got.layout, fault })
    })
}

fn compare_rows(got: Row<'_>, want: Row<'_>, tolerance: Option<Tolerance>) -> Option<Fault> {
    let mut element = got.first_difference(&want)?;
    if let (Some(got), Some(want)) = (got.document(), want.document())
        && let Some(fault) = got.first_difference(&want)
    {
        return Some(fault);
    }
    if tolerance.is_some() {
        let gap = widest_gap(got, want, tolerance);
        if gap.is_tolerated() {
            return None;
        }
        element = gap.element;
    }
    let place = got.place(element);
    let got_value = got.value(element);
    let want_value = want.value(element);
    // Two NaNs are written alike.
    let remark = if got_value == want_value { " with the same bits" } else { "" };
    Some(got.fault(element, format!("{place} is {got_value}, not {want_value}{remark}")))
}

/// How far two rows are apart in one element.
pub(crate) struct Gap {
    pub(crate) element: usize,
    /// The share of the tolerance that is used. Where none applies, any difference is infinite.
    pub(crate) used: f64,
}

impl Gap {
    pub(crate) fn is_tolerated(&self) -> bool {
        self.used <= 1.0
    }
}

/// The first element in which a lane uses the greatest share of the tolerance.
pub(crate) fn widest_gap(got: Row<'_>, want: Row<'_>, tolerance: Option<Tolerance>) -> Gap {
    let scalar = got.layout.element.scalar();
    let mut widest = Gap { element: 0, used: 0.0 };
    for (lane, (got_lane, want_lane)) in got.lanes().zip(want.lanes()).enumerate() {
        let used = share_used(scalar, got_lane, want_lane, tolerance);
        if used > widest.used {
            widest = Gap { element: got.element_of(lane), used };
        }
    }
    widest
}

fn share_used(scalar: ScalarType, got: &[u8], want: &[u8], tolerance: Option<Tolerance>) -> f64 {
    if got == want {
        return 0.0;
    }
    let got = Value::number(scalar, got);
    let want = Value::number(scalar, want);
    if got.is_nan() && want.is_nan() {
        return 0.0;
    }
    match tolerance {
        Some(tolerance) if scalar.is_float() => tolerance.used_by(got, want),
        _ => f64::INFINITY,
    }
}

/// The pair of float lanes that uses the most of `tolerance`, of those that are not both NaN.
pub(crate) fn closest_call(
    got: Row<'_>,
    want: Row<'_>,
    tolerance: Tolerance,
) -> Option<Comparison> {
    if !got.layout.element.scalar().is_float() {
        return None;
    }
    let pairs = got.numbers().zip(want.numbers());
    let comparable = pairs.filter(|(got, want)| !(got.is_nan() && want.is_nan()));
    Comparison::closest(comparable.map(|(got, want)| Comparison::new(got, want, tolerance)))
}
