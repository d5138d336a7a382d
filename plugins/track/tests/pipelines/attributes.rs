//! How attributes are carried from a generator's points to the result.

use std::f32::consts::{PI, TAU};

use scrutineer_host::{Device, Pipeline, Program, Unit};
use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{Domain, Element};
use scrutineer_track::channels::RAW_XY;
use scrutineer_track::{Points, TRACK, track, track_gates};

use crate::support::{broken_rules, builtin_unit, flat, generate, pipeline, rows};

const CORNERS: [Vec2; 4] = [vec2(0.0, 0.0), vec2(1.0, 0.0), vec2(1.0, 1.0), vec2(0.0, 1.0)];

/// The unit square, with an attribute for each policy.
struct Square;

impl Generator for Square {
    fn declare(&self) -> Declaration {
        Declaration::new("square").slot(TRACK, "generator").prefers_neutral("relax")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let angles = [2.0, 2.0 + 0.25 * TAU, 2.0 + 0.5 * TAU, 2.0 - 0.25 * TAU];
        let mut parts = [
            constant(b, Channel::new(RAW_XY), CORNERS)?,
            constant(b, Channel::new("raw.z"), [0.0_f32, 1.0, 1.0, 0.0])?,
            constant(b, attribute("linear", Carry::Linear), CORNERS.map(linear_attribute))?,
            constant(b, attribute("nearest", Carry::Nearest), [0, 1, 2, 3])?,
            constant(b, attribute("previous", Carry::Previous), [0.0_f32, 1.0, 2.0, 3.0])?,
            constant(b, attribute("angle", Carry::Angle), angles)?,
        ];
        Ok(Instance::new(move |ctx| {
            for part in &mut parts {
                part.generate(ctx)?;
            }
            Ok(())
        }))
    }
}

/// An instance that writes a value for each corner of the square.
fn constant<T: Element>(b: &Builder, channel: Channel<T>, values: [T; 4]) -> Result<Instance> {
    let table = b.table("values", &values)?;
    let row = b.output(channel.shape([4]))?;
    Ok(Instance::new(move |ctx| ctx.copy(row, table)))
}

fn attribute<T: Element>(name: &str, carry: Carry) -> Channel<T> {
    Channel::new(format!("raw.acme.{name}")).carried(carry).exported()
}

/// The value of the attribute `linear` at any point of the square.
fn linear_attribute(point: Vec2) -> Vec3 {
    vec3(point.x, point.y, 5.0)
}

#[track_caller]
fn assert_linear_attribute_follows(program: &Program, points: &[Vec3]) {
    let expected: Vec<_> = points.iter().map(|&point| linear_attribute(flat(point))).collect();
    assert_eq!(rows::<Vec3>(program, "acme.linear")[0], expected);
}

fn around_the_square(domain: Domain, params: &[(&str, &str)]) -> Pipeline<'static> {
    let mut pipeline = pipeline(domain, &[], params);
    pipeline.place(Unit::new(&Square).unwrap()).unwrap();
    pipeline
}

#[test]
fn each_policy_carries_as_it_says() {
    let program = generate(&around_the_square(track(), &[("spacing", "0.25")]), 1);
    assert!(!program.units().any(|unit| unit.starts_with("elevation")));
    let center = &rows::<Vec3>(&program, "center")[0];
    assert_eq!(center[..5], [0.0, 0.25, 0.5, 0.75, 1.0].map(|x| vec3(x, 0.0, x)));
    assert_linear_attribute_follows(&program, center);
    assert_eq!(
        rows::<i32>(&program, "acme.nearest")[0],
        [0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 0]
    );
    let labels: Vec<_> = (0..16).map(|i| (i / 4) as f32).collect();
    assert_eq!(rows::<f32>(&program, "acme.previous")[0], labels);
    for (i, angle) in rows::<f32>(&program, "acme.angle")[0].iter().enumerate() {
        let expected = 2.0 + i as f32 * TAU / 16.0;
        assert!((-PI..PI).contains(angle));
        assert!((angle - expected).cos() > 0.99999);
    }
    assert_eq!(program.read::<i32>("acme.nearest").unwrap()[[0, 16]], -1);
}

#[test]
fn attributes_follow_their_anchors_through_any_order() {
    let mut pipeline = around_the_square(track_gates(), &[("spacing", "0.25"), ("stations", "8")]);
    pipeline.place(builtin_unit("order.clockwise")).unwrap();
    let program = generate(&pipeline, 1);
    let positions = &rows::<Vec3>(&program, "position")[0];
    assert_eq!(positions[..3], [0.0, 0.5, 1.0].map(|y| vec3(0.0, y, 0.0)));
    assert_linear_attribute_follows(&program, positions);
}

/// Exports a copy of the half-widths from before the uniform resample.
struct Marker(Option<Carry>);

impl Stage for Marker {
    fn declare(&self) -> Declaration {
        Declaration::new("marker").after_slot(TRACK, "width")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let mut channel = Points::centerline(b)?.channel("cl.acme.mark").exported();
        if let Some(carry) = self.0 {
            channel = channel.carried(carry);
        }
        let widths = b.read::<f32>("cl.half_width")?;
        let marks = b.output(channel)?;
        Ok(Instance::new(move |ctx| ctx.copy(marks, widths)))
    }
}

fn track_with(marker: &'static Marker) -> Pipeline<'static> {
    let mut pipeline = pipeline(track(), &[], &[]);
    pipeline.place(Unit::new(marker).unwrap()).unwrap();
    pipeline
}

#[test]
fn a_stages_channel_crosses_a_resample_only_if_it_is_carried() {
    let program = generate(&track_with(&Marker(Some(Carry::Linear))), 2);
    assert_eq!(rows::<f32>(&program, "acme.mark"), rows::<f32>(&program, "half_width"));
    let uncarried = track_with(&Marker(None));
    let refusal = Program::builder(&Device::cpu(), &[0]).pipeline(&uncarried).build().unwrap_err();
    let wanted =
        "`marker` puts `cl.acme.mark` in the result, but `uniform.default` has since replaced";
    assert!(refusal.to_string().starts_with(wanted), "{refusal}");
}

#[test]
fn width_from_channel_scales_and_clamps_what_is_wired_to_it() {
    let mut pipeline = around_the_square(track(), &[("spacing", "0.25")]);
    let mut unit = builtin_unit("width.from_channel");
    unit.wire("src", "cl.acme.previous");
    for (name, value) in [("gain", 0.125), ("least", 0.0625), ("most", 0.25)] {
        unit.set_param(name, value).unwrap();
    }
    pipeline.place(unit).unwrap();
    let widths = rows::<f32>(&generate(&pipeline, 1), "half_width");
    assert_eq!([1, 5, 9, 13].map(|i| widths[0][i]), [0.0625, 0.125, 0.25, 0.25]);
}

#[test]
fn an_attribute_that_does_not_reach_the_gates_stays_out_of_their_result() {
    struct Corners;
    impl Stage for Corners {
        fn declare(&self) -> Declaration {
            Declaration::new("corners").slot("track_gates", "stations")
        }

        fn build(&self, b: &mut Builder) -> Result<Instance> {
            let corners = b.read::<Vec2>(RAW_XY)?;
            let count = b.output(Channel::new("anchors.count"))?;
            let anchors = b.output(Channel::new("anchors.xy").shape([4]))?;
            Ok(Instance::new(move |ctx| {
                ctx.fill(count, 4)?;
                ctx.copy(anchors, corners)
            }))
        }
    }
    let mut pipeline = around_the_square(track_gates(), &[]);
    pipeline.place(Unit::new(&Corners).unwrap()).unwrap();
    let program = generate(&pipeline, 1);
    assert!(broken_rules(&program)[0].is_empty());
    assert!(program.outputs().get("acme.linear").is_err());
}
