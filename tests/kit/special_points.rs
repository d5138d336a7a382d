//! Gradients at zeros, bounds and equal inputs, where a kink is no fault but NaN is.

use scrutineer::sdk::prelude::*;
use scrutineer::{CheckResult, Status};

use crate::support::*;

/// A function of three numbers, and its slope in each.
type Function = fn([f32; 3]) -> (f32, [f32; 3]);

/// Checks a component whose input `x` has three numbers from -1 to 3.
fn judge(function: Function) -> CheckResult {
    let component = part(Declaration::new("cost").unseeded(), move |b| {
        let x = b.bound_input(Channel::new("x").shape([3]).within(-1.0_f32, 3.0))?;
        let y = b.output(Channel::<f32>::new("y"))?;
        let backward_args = (x, b.gradient(y)?, b.gradient(x)?);
        let at = move |x: &[f32]| function([x[0], x[1], x[2]]);
        let forward = b.per_env("forward", move |x: &[f32], y: &mut f32| *y = at(x).0)?;
        let backward = b.per_env("backward", move |x: &[f32], d_y: &f32, d_x: &mut [f32]| {
            d_x.copy_from_slice(&at(x).1.map(|slope| slope * d_y));
        })?;
        let each_env = Threads::per_env(1);
        Ok(Instance::new(move |ctx| ctx.launch(forward, each_env, (x, y)))
            .with_backward(move |ctx| ctx.launch(backward, each_env, backward_args)))
    });
    let report = kit().only("gradient").component(&component).unwrap();
    result(&report, "gradient.finite_difference").clone()
}

fn length(x: [f32; 3]) -> f32 {
    x.iter().map(|lane| lane * lane).sum::<f32>().sqrt()
}

#[test]
fn a_gradient_that_is_not_finite_at_a_special_point_fails() {
    let faults: [(Function, &str); 3] = [
        (|x| (length(x), x.map(|lane| lane / length(x))), "with `x` at 0"),
        (
            |x| {
                (
                    length(x.map(|x| x - 3.0)),
                    x.map(|lane| (lane - 3.0) / length(x.map(|x| x - 3.0))),
                )
            },
            "with `x` at the upper bound",
        ),
        (
            |[a, b, c]| {
                let gap = length([a - b, b - c, 0.0]);
                (gap, [(a - b) / gap, (2.0 * b - a - c) / gap, (c - b) / gap])
            },
            "NaN",
        ),
    ];
    for (function, wanted) in faults {
        let found = judge(function);
        assert_eq!(found.status, Status::Fail, "{}", found.message);
        assert_contains(&found.message, wanted);
    }
}

#[test]
fn a_guard_that_gives_a_smooth_function_the_wrong_slope_fails() {
    let found = judge(|x| {
        let slopes = if length(x) == 0.0 { [0.0; 3] } else { x.map(f32::cos) };
        (x.map(f32::sin).iter().sum(), slopes)
    });
    assert_eq!(found.status, Status::Fail);
    assert_contains(&found.message, "finite differences give");
}

#[test]
fn any_finite_slope_passes_at_a_kink() {
    let kinks: [Function; 4] = [
        |x| (length(x), x.map(|lane| lane / length(x).max(1e-12))),
        |x| (x.map(f32::abs).iter().sum(), x.map(f32::signum)),
        |x| {
            let is_inside = |lane: f32| f32::from(-1.0 < lane && lane < 3.0);
            (x.map(|lane| lane.clamp(-1.0, 3.0)).iter().sum(), x.map(is_inside))
        },
        // Where all three tie, moving any one of them leaves the median as it is.
        |x| {
            let mut order = [0, 1, 2];
            order.sort_by(|&one, &other| x[one].total_cmp(&x[other]));
            (x[order[1]], [0, 1, 2].map(|lane| f32::from(lane == order[1])))
        },
    ];
    for function in kinks {
        let found = judge(function);
        assert_eq!(found.status, Status::Pass, "{}", found.message);
    }
}

/// A stage that gives the distance of each of its samples from the parameter `level`.
struct Distance {
    is_guarded: bool,
}

impl Stage for Distance {
    fn declare(&self) -> Declaration {
        Declaration::new("distance").unseeded().param(Param::float("level", 0.3).dynamic())
    }

    fn read_inputs(&self, _: &[std::path::PathBuf], rows: &mut InputRows) -> Result<()> {
        rows.add("height", &[2], &[1.5_f32, -0.7])
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let height = b.read::<f32>("height")?;
        let level = b.dynamic("level")?;
        let gap = b.output(Channel::new("gap"))?;
        let args = (height, level, b.gradient(gap)?, b.gradient(height)?);
        let forward = b.per_env("forward", |height: &f32, level: &f32, gap: &mut f32| {
            *gap = (height - level).abs();
        })?;
        let least = if self.is_guarded { 1e-12 } else { 0.0 };
        let slope = move |height: &f32, level: &f32, d_gap: &f32, d_height: &mut f32| {
            *d_height = d_gap * (height - level) / (height - level).abs().max(least);
        };
        let backward = b.per_env("backward", slope)?;
        let each_env = Threads::per_env(1);
        Ok(Instance::new(move |ctx| ctx.launch(forward, each_env, (height, level, gap)))
            .with_backward(move |ctx| ctx.launch(backward, each_env, args)))
    }
}

#[test]
fn a_stage_is_tried_with_an_input_that_equals_a_parameter() {
    let check = |is_guarded| kit().only("gradient").stage(&Distance { is_guarded }).unwrap();
    check(true).assert_ok();
    let report = check(false);
    let found = result(&report, "gradient.finite_difference");
    assert_eq!(found.status, Status::Fail);
    assert_contains(&found.message, "with `height` and `level`");
}
