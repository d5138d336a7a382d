//! What `params.sweep` and `seeds.edges` reach.

use std::collections::BTreeMap;

use scrutineer::sdk::prelude::*;
use scrutineer::{CheckResult, Status, from_fn};

use crate::support::*;

const FLAGS: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

fn run(check: &str, generator: &dyn Generator) -> CheckResult {
    result(&kit().only(check).generator(generator).unwrap(), check).clone()
}

#[track_caller]
fn assert_is(found: &CheckResult, status: Status, message: &str) {
    assert_eq!(found.status, status, "{}", found.message);
    assert_contains(&found.message, message);
}

/// A generator whose value is not finite if `is_broken`.
fn breaking(b: &mut Builder, is_broken: bool) -> Result<Instance> {
    mapping(b, move |seed| if is_broken { f32::NAN } else { seed as f32 })
}

#[test]
fn each_pair_of_many_flags_is_tried_even_if_others_are_refused_together() {
    let mut declaration = Declaration::new("flagged");
    for flag in FLAGS {
        declaration = declaration.param(Param::flag(flag, false));
    }
    for (one, other) in [("a", "l"), ("b", "c"), ("e", "j"), ("k", "l")] {
        let flagged = Sketch(declaration.clone(), move |b: &mut Builder| {
            if b.param("a")? && b.param("b")? {
                return Err(Error::refuse("`a` excludes `b`"));
            }
            let is_broken = b.param(one)? && b.param(other)?;
            breaking(b, is_broken)
        });
        let words = format!("with `{one}=true` and `{other}=true`, `output.finite` fails");
        assert_is(&run("params.sweep", &flagged), Status::Fail, &words);
    }
}

#[test]
fn the_least_of_one_number_meets_the_greatest_of_another() {
    let mut declaration = Declaration::new("ranged");
    for name in FLAGS {
        declaration = declaration.param(Param::float(name, 0.5).range(0, 1));
    }
    let ranged = Sketch(declaration, |b: &mut Builder| {
        let is_broken = b.param::<f32>("c")? == 0.0 && b.param::<f32>("h")? == 1.0;
        breaking(b, is_broken)
    });
    assert_is(&run("params.sweep", &ranged), Status::Fail, "with `c=0.0` and `h=1.0`");
}

#[test]
fn a_costly_bound_is_reached() {
    let declaration = Declaration::new("costly").param(Param::int("len", 4).range(1, 1_000_000));
    let costly = Sketch(declaration, |b: &mut Builder| {
        let len: usize = b.param("len")?;
        b.scratch::<f32>("room", len)?;
        breaking(b, len > usize::from(u16::MAX))
    });
    assert_is(&run("params.sweep", &costly), Status::Fail, "with `len=1000000`");
}

#[test]
fn a_setting_gets_valid_envs_or_is_named() {
    for (is_broken, status, words) in [
        (true, Status::Fail, "with `one_in=50`, `output.finite` fails"),
        (false, Status::Pass, "no valid env with `one_in=0`"),
    ] {
        let declaration = Declaration::new("strict").param(Param::int("one_in", 1).range(0, 50));
        let strict = Sketch(declaration, move |b: &mut Builder| {
            let one_in: u64 = b.param("one_in")?;
            let valid = b.output(Channel::<bool>::new("valid").validity())?;
            let args = (b.seeds()?, valid, b.output(Channel::new("value"))?);
            let draw =
                b.per_env("draw", move |seed: &u64, valid: &mut bool, value: &mut f32| {
                    *valid = seed.is_multiple_of(one_in);
                    *value = if is_broken && one_in == 50 { f32::NAN } else { *seed as f32 };
                })?;
            Ok(Instance::new(move |ctx| ctx.launch(draw, Threads::per_env(1), args)))
        });
        assert_is(&run("params.sweep", &strict), status, words);
    }
}

fn xorshift(mut state: u64) -> Vec<u8> {
    let next = |_| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        (state.wrapping_mul(0x2545_F491_4F6C_DD1D) >> 56) as u8
    };
    (0..24).map(next).collect()
}

#[test]
fn a_generator_that_is_stuck_at_an_edge_fails() {
    assert_is(&run("seeds.edges", &from_fn(xorshift)), Status::Fail, "for seed 0, `value[]`");
    let shifted = from_fn(|seed: u64| xorshift(seed.wrapping_add(1)));
    assert_is(&run("seeds.edges", &shifted), Status::Fail, "for seed 18446744073709551615");
}

#[test]
fn the_bits_of_one_hash_may_all_be_zero() {
    assert_is(&run("seeds.edges", &scrutineer_examples::Bits), Status::Pass, "0, the greatest");
}

#[test]
fn a_flat_level_that_other_seeds_give_too_is_no_fault() {
    let sometimes_flat = from_fn(|seed: u64| {
        let mut rng = Rng::new(seed);
        let height = if seed.is_multiple_of(1000) { 0.0 } else { 1.0 };
        let ground: Vec<_> = (0..24).map(|_| height * rng.uniform()).collect();
        (rng.next_u64(), BTreeMap::from([("ground", ground)]))
    });
    assert_is(&run("seeds.edges", &sometimes_flat), Status::Pass, "0, the greatest");
}
