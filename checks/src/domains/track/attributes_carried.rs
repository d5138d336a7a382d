use std::f32::consts::PI;

use scrutineer_host::device::Value;
use scrutineer_sdk::Carry;

use super::{ALL, fills};
use crate::probes::batches::usable_batches;
use crate::probes::locate::locate;
use crate::registry::{Check, Outcome, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::Row;
use crate::subject::snapshot::Snapshot;

/// Four units in the last place of an `f32`, as a share of the largest magnitude.
const SLACK: f64 = 4.0 * f32::EPSILON as f64;

pub(crate) fn check() -> Check<Units> {
    Check::new("attributes.carried", run)
        .only_for(|plugin| fills(plugin, ALL, "generator"))
        .rule(
            "Each exported attribute reaches the result padded, and as finite values that its \
             carry policy can make of the generator's.",
        )
        .method(
            "Runs the pipeline on both batches. A linear value must lie within the env's own \
             range, an angle between -π and π, and any other must be one of the env's own.",
        )
        .cure("Write a finite value at every real point. A NaN spreads to the points beside it.")
        .skipped("When the generator exports no attribute, or no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (pipeline, mut values) = (subject.pipeline()?, 0);
    for batch in usable_batches(subject)? {
        if subject
            .baseline(batch)?
            .snapshot
            .layouts()
            .all(|it| it.carry.is_none() || !it.is_exported)
        {
            skip!("no attribute is exported");
        }
        let (program, result) = subject.run_pipeline(pipeline, batch)?;
        let generated =
            Snapshot::of(&program.taps(Some(subject.unit().name()))?, program.stream(), batch)?;
        for env in generated.valid_envs() {
            for source in generated.rows(env) {
                let (Some(carry), Some(field)) = (source.layout.carry, source.layout.exported_as())
                else {
                    continue;
                };
                let Some(image) = result.rows(env).find(|row| row.layout.name == field) else {
                    // A stage of the user's may have resampled the points without their attributes.
                    continue;
                };
                let source = source.head(generated.real_len(source.layout, env).unwrap_or(0));
                let real = result.real_len(image.layout, env).unwrap_or(0);
                let unpadded =
                    image.layout.padding.and_then(|padding| image.first_other(real, &padding));
                if let Some(element) = first_stray(carry, image.head(real), source).or(unpadded) {
                    let (place, value) = (image.place(element), image.value(element));
                    let due = if element < real {
                        format!("which `{carry:?}` cannot give")
                    } else {
                        "not padding".into()
                    };
                    let fault =
                        image.fault(element, format!("the result's {place} is {value}, {due}"));
                    return Err(locate(subject, &generated, env, source.layout, fault));
                }
                values += real;
            }
        }
    }
    if values == 0 {
        skip!("no attribute reaches the result: the pipeline does not carry it");
    }
    Ok(format!("{} in the result", counted(values, "value")))
}

/// The first element of `image` that `carry` cannot make of `source`.
fn first_stray(carry: Carry, image: Row<'_>, source: Row<'_>) -> Option<usize> {
    let (element, size) = (image.layout.element, image.layout.element.size());
    let lanes = |bytes: &[u8]| {
        Vec::from_iter(
            bytes.chunks(element.scalar().size()).map(|it| Value::number(element.scalar(), it)),
        )
    };
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); element.lanes()];
    for (i, value) in lanes(source.bytes).into_iter().enumerate() {
        let (low, high) = &mut ranges[i % element.lanes()];
        (*low, *high) = (low.min(value), high.max(value));
    }
    let own: std::collections::HashSet<_> = source.bytes.chunks(size).collect();
    let is_within = |(value, &(low, high)): (&f64, &(f64, f64))| {
        let slack = SLACK * low.abs().max(high.abs());
        (low - slack..=high + slack).contains(value)
    };
    image.bytes.chunks(size).position(|bytes| {
        let values = lanes(bytes);
        let can_be_made = own.contains(bytes)
            || carry == Carry::Linear && values.iter().zip(&ranges).all(is_within)
            || carry == Carry::Angle && values[0].abs() <= PI.into();
        !(can_be_made && values.iter().all(|value| value.is_finite()))
    })
}

#[cfg(test)]
mod tests {
    use scrutineer_host::ChannelLayout;
    use scrutineer_host::device::Documents;
    use scrutineer_sdk::{Carry, Element};

    use super::{Row, first_stray};

    #[test]
    fn each_policy_allows_only_what_it_can_make() {
        let (layout, documents) =
            (&ChannelLayout::new("grip", f32::TYPE, &[2]), &Documents::default());
        let row =
            |values| Row { layout, bytes: bytemuck::cast_slice::<f32, u8>(values), documents };
        for (carry, image, stray) in [
            (Carry::Linear, &[1.5, 2.0], None),
            (Carry::Linear, &[1.5, 2.001], Some(1)),
            (Carry::Nearest, &[2.0, 1.5], Some(1)),
            (Carry::Previous, &[1.5, 1.0], Some(0)),
            (Carry::Angle, &[-3.0, 3.2], Some(1)),
        ] {
            assert_eq!(first_stray(carry, row(image), row(&[1.0, 2.0])), stray, "{carry:?}");
        }
    }
}
