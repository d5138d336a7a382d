//! A failure is reported at its smallest.

use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, Kit, Report, Status};

use crate::defect_table::check_with;
use crate::support::*;

fn shrinking_kit() -> Kit {
    Kit::new().device(DeviceKind::Cpu)
}

#[track_caller]
fn assert_repeat(report: &Report, check: &str, message: &str, calls: &str) {
    let result = result(report, check);
    assert_contains(&result.message, message);
    assert_contains(result.repeat.as_ref().unwrap(), &format!("only({check:?}){calls}"));
}

/// A generator that gives NaN for the seeds that `is_bad` picks, if its flag `fragile` is set.
fn fragile(is_bad: fn(u64) -> bool) -> impl Generator {
    let declaration = Declaration::new("fragile")
        .param(Param::flag("fragile", false))
        .param(Param::int("idle", 0));
    Sketch(declaration, move |b: &mut Builder| {
        let is_fragile: bool = b.param("fragile")?;
        let value_of = move |seed| {
            if is_fragile && is_bad(seed) { f32::NAN } else { Rng::new(seed).uniform() }
        };
        mapping(b, value_of)
    })
}

#[test]
fn envs_seeds_and_parameters_that_do_not_matter_go() {
    let kit = shrinking_kit()
        .only("output.finite")
        .envs(500)
        .seed(9000)
        .param("fragile", true)
        .param("idle", 5);
    let report = kit.generator(&fragile(|seed| seed == 9321)).unwrap();
    assert_repeat(
        &report,
        "output.finite",
        "in env 0 (seed 9321)",
        r#".envs(2).seed(9321).param("fragile", "true").generator"#,
    );
    let report = kit.generator(&fragile(|seed| seed % 5 == 3)).unwrap();
    assert_repeat(&report, "output.finite", "(seed 3)", ".envs(2).seed(2).param");

    let report = kit.no_shrink().generator(&fragile(|seed| seed == 9321)).unwrap();
    assert_repeat(&report, "output.finite", "in env 321 (seed 9321)", ".envs(500).seed(9000)");
}

#[test]
fn a_failure_that_needs_a_large_batch_or_a_late_step_keeps_it() {
    let needy = sketch(|b| {
        let envs = b.envs();
        mapping(b, move |seed| if envs >= 37 { f32::NAN } else { seed as f32 })
    });
    let report = shrinking_kit().only("output.finite").envs(100).generator(&needy).unwrap();
    assert_repeat(&report, "output.finite", "(seed 0)", ".envs(37).seed(0)");

    let report = check_with(&shrinking_kit().only("reset.exact"), "reset_leaves_the_warm_start");
    assert_repeat(
        &report,
        "reset.exact",
        "steps 0 to 1, reset of env 0, step 2",
        ".envs(2).steps(4).seed(0)",
    );
    let report = check_with(&shrinking_kit().only("construct"), "step_overflows_late");
    assert_contains(&result(&report, "construct").message, "index is 20");
}

#[test]
fn another_failure_of_the_same_check_is_not_taken_for_it() {
    let twofold = sketch(|b| {
        assert!(b.envs() > 2, "too few");
        mapping(b, |_| f32::INFINITY)
    });
    let report = shrinking_kit().only("output.finite").generator(&twofold).unwrap();
    assert_repeat(&report, "output.finite", "`value` is inf", ".envs(3)");
}

#[test]
fn an_expected_failure_is_left_as_it_is() {
    let kit = shrinking_kit()
        .only("output.finite")
        .expect_failure("output.finite", "known")
        .param("fragile", true);
    let report = kit.generator(&fragile(|_| true)).unwrap();
    assert_eq!(result(&report, "output.finite").status, Status::Xfail);
    assert_contains(&result(&report, "output.finite").message, "(seed 11)");
}
