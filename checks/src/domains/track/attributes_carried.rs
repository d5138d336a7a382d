//! Checks that a generator's attributes reach the pipeline's result.

use std::collections::HashSet;
use std::f32::consts::PI;
use std::ops::RangeInclusive;

use scrutineer_host::ChannelLayout;
use scrutineer_sdk::Carry;

use super::{ALL_DOMAINS, fills};
use crate::probes::batches::usable_batches;
use crate::probes::locate::locate;
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::{Fault, Row};
use crate::subject::snapshot::Snapshot;

/// Four units in the last place of an `f32`, as a share of the largest magnitude.
const SLACK: f64 = 4.0 * f32::EPSILON as f64;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("attributes.carried", run)
        .only_for(|plugin| fills(plugin, ALL_DOMAINS, "generator"))
        .rule(
            "Each exported attribute reaches the result padded, and as finite values that its \
             carry policy can make of the generator's.",
        )
        .method(
            "Runs the pipeline on both batches. A linear value must lie within the env's own \
             range, an angle between -π and π, and any other must be one of the env's own.",
        )
        .reach("Each exported attribute in the valid envs of both batches.")
        .cure("Write a finite value at every real point. A NaN spreads to the points beside it.")
        .skipped("When the generator exports no attribute.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let pipeline = subject.pipeline()?;
    let mut values = 0;
    for batch in usable_batches(subject)? {
        if !subject.baseline(batch)?.snapshot.layouts().any(is_exported_attribute) {
            skip!("no attribute is exported");
        }
        let (program, result) = subject.run_pipeline(pipeline, batch)?;
        let taps = program.taps(Some(subject.unit().name()))?;
        let generated = Snapshot::of(&taps, program.stream(), batch)?;
        for env in generated.valid_envs() {
            values += judge_env(subject, &generated, &result, env)?;
        }
    }
    if values == 0 {
        skip!("no attribute reaches the result: the pipeline does not carry it");
    }
    let note = format!("{} in the result", counted(values, "value"));
    Ok(Pass::new(note).with_count("values", values))
}

fn is_exported_attribute(layout: &ChannelLayout) -> bool {
    layout.carry.is_some() && layout.is_exported
}

/// Judges each exported attribute of one env, and counts their values in the result.
fn judge_env(
    subject: &Subject<'_>,
    generated: &Snapshot,
    result: &Snapshot,
    env: usize,
) -> Result<usize, Finding> {
    let mut values = 0;
    for source in generated.rows(env) {
        let Some(carry) = source.layout.carry else { continue };
        let Some(field) = source.layout.exported_as() else { continue };
        // A stage of the user's may have resampled the points without their attributes.
        let Some(carried) = result.rows(env).find(|row| row.layout.name == field) else { continue };

        let source = source.head(generated.real_len(source.layout, env).unwrap_or(0));
        let len = result.real_len(carried.layout, env).unwrap_or(0);
        if let Some(fault) = find_fault(carry, carried, len, source) {
            return Err(locate(subject, generated, env, source.layout, fault));
        }
        values += len;
    }
    Ok(values)
}

/// What is wrong with `carried`, whose first `len` elements are real, if anything is.
fn find_fault(carry: Carry, carried: Row<'_>, len: usize, source: Row<'_>) -> Option<Fault> {
    let fault_at = |element, problem: &str| {
        let place = carried.place(element);
        let value = carried.value(element);
        carried.fault(element, format!("the result's {place} is {value}, {problem}"))
    };
    if let Some(element) = first_stray(carry, carried.head(len), source) {
        return Some(fault_at(element, &format!("which `{carry:?}` cannot give")));
    }
    let padding = carried.layout.padding?;
    let element = carried.first_other(len, &padding)?;
    Some(fault_at(element, "not padding"))
}

/// The first element of `carried` that `carry` cannot make of `source`.
fn first_stray(carry: Carry, carried: Row<'_>, source: Row<'_>) -> Option<usize> {
    let size = carried.layout.element.size();
    let ranges = lane_ranges(source);
    let source_elements: HashSet<_> = source.bytes.chunks(size).collect();
    carried.bytes.chunks(size).position(|bytes| {
        let lanes: Vec<f64> = Row { bytes, ..carried }.numbers().collect();
        let is_finite = lanes.iter().all(|lane| lane.is_finite());
        let can_be_made = source_elements.contains(bytes) || is_blend(carry, &lanes, &ranges);
        !is_finite || !can_be_made
    })
}

/// Whether `carry` can make `lanes` by blending values that lie within `ranges`.
fn is_blend(carry: Carry, lanes: &[f64], ranges: &[RangeInclusive<f64>]) -> bool {
    match carry {
        Carry::Linear => lanes.iter().zip(ranges).all(|(lane, range)| range.contains(lane)),
        Carry::Angle => lanes[0].abs() <= PI.into(),
        _ => false,
    }
}

/// For each lane, the range of its values in `row`, with some slack for rounding.
fn lane_ranges(row: Row<'_>) -> Vec<RangeInclusive<f64>> {
    let lanes = row.layout.element.lanes();
    let mut ranges = Vec::new();
    for lane in 0..lanes {
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        for value in row.numbers().skip(lane).step_by(lanes) {
            low = low.min(value);
            high = high.max(value);
        }
        let slack = SLACK * low.abs().max(high.abs());
        ranges.push(low - slack..=high + slack);
    }
    ranges
}

#[cfg(test)]
mod tests {
    use scrutineer_host::ChannelLayout;
    use scrutineer_host::device::Documents;
    use scrutineer_sdk::{Carry, Element};

    use super::{Row, first_stray};

    #[test]
    fn each_policy_allows_only_what_it_can_make() {
        let layout = &ChannelLayout::new("grip", f32::TYPE, &[2]);
        let documents = &Documents::default();
        let row =
            |values| Row { layout, bytes: bytemuck::cast_slice::<f32, u8>(values), documents };
        for (carry, carried, stray) in [
            (Carry::Linear, &[1.5, 2.0], None),
            (Carry::Linear, &[1.5, 2.001], Some(1)),
            (Carry::Nearest, &[2.0, 1.5], Some(1)),
            (Carry::Previous, &[1.5, 1.0], Some(0)),
            (Carry::Angle, &[-3.0, 3.2], Some(1)),
        ] {
            assert_eq!(first_stray(carry, row(carried), row(&[1.0, 2.0])), stray, "{carry:?}");
        }
    }
}
