//! The SDK's maths and random numbers.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use scrutineer_sdk::{Rng, effective_seed, math};

const SPECIAL: [f32; 11] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    f32::MIN_POSITIVE,
    1e-45,
    f32::MAX,
    f32::MIN,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];

#[track_caller]
fn assert_within_one_ulp(got: f32, exact: f64) {
    let want = exact as f32;
    let both_nan = got.is_nan() && want.is_nan();
    let ulps = got.to_bits().abs_diff(want.to_bits());
    assert!(both_nan || ulps <= 1, "{got:e}, not {want:e}");
}

/// Property tests draw the same cases on every run.
fn seeded_config() -> ProptestConfig {
    ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn sine_and_cosine_are_within_one_ulp(
        x in prop_oneof![-7.0..7.0_f32, -1e6..1e6_f32, -1e-20..1e-20_f32],
    ) {
        assert_within_one_ulp(math::sin(x), f64::from(x).sin());
        assert_within_one_ulp(math::cos(x), f64::from(x).cos());
    }

    #[test]
    fn the_other_functions_are_within_one_ulp(
        y_bits: u32,
        x_bits: u32,
        small_y in -110.0..110.0_f32,
        small_x in -3.0..3.0_f32,
    ) {
        for (y, x) in [(f32::from_bits(y_bits), f32::from_bits(x_bits)), (small_y, small_x)] {
            assert_within_one_ulp(math::atan2(y, x), f64::from(y).atan2(x.into()));
            assert_within_one_ulp(math::exp(y), f64::from(y).exp());
            assert_within_one_ulp(math::ln(x), f64::from(x).ln());
        }
    }

    #[test]
    fn below_is_the_top_of_the_full_product(seed: u64, bound: u32) {
        let wide = u128::from(Rng::new(seed).next_u64()) * u128::from(bound);
        prop_assert_eq!(Rng::new(seed).below(bound), (wide >> 64) as u32);
    }
}

#[test]
fn special_values_follow_the_standard_library() {
    for x in SPECIAL {
        assert_within_one_ulp(math::exp(x), f64::from(x).exp());
        assert_within_one_ulp(math::ln(x), f64::from(x).ln());
        let angle = if x.abs() > 1e15 { f64::NAN } else { x.into() };
        assert_within_one_ulp(math::sin(x), angle.sin());
        assert_within_one_ulp(math::cos(x), angle.cos());
        for y in SPECIAL {
            assert_within_one_ulp(math::atan2(y, x), f64::from(y).atan2(x.into()));
            if !(x.is_nan() && y.is_nan()) {
                assert_eq!(math::min(x, y), x.min(y));
                assert_eq!(math::max(x, y), x.max(y));
            }
        }
    }
}

#[test]
fn neighbouring_seeds_forks_and_epochs_share_no_numbers() {
    let mut seen = HashSet::new();
    for seed in (0..40).chain([u64::MAX, 1 << 32, 1 << 63]) {
        assert_eq!(effective_seed(seed, 0), seed);
        let root = Rng::new(seed);
        let forks = (0..40).flat_map(|i| [root.fork(i), root.fork(i).fork(0)]);
        let epochs = (0..40).map(|epoch| Rng::new(effective_seed(seed, epoch)));
        for mut rng in forks.chain(epochs) {
            for _ in 0..8 {
                assert!(seen.insert(rng.next_u64()));
            }
        }
    }
}

#[test]
fn first_draws_of_consecutive_seeds_have_the_right_distribution() {
    const DRAWS: usize = 100_000;
    let mut bins = [0.0_f64; 100];
    let mut sum = 0.0;
    let mut squares = 0.0;
    for seed in 0..DRAWS as u64 {
        bins[(Rng::new(seed).uniform() * 100.0) as usize] += 1.0;
        let normal = f64::from(Rng::new(7).fork(seed as usize).normal());
        sum += normal;
        squares += normal * normal;
    }
    let chi_squared: f64 = bins.iter().map(|count| (count - 1000.0).powi(2) / 1000.0).sum();
    assert!((55.0..155.0).contains(&chi_squared), "{chi_squared} with 99 degrees of freedom");
    let mean = sum / DRAWS as f64;
    assert!(mean.abs() < 0.015, "the mean is {mean}");
    let variance = squares / DRAWS as f64;
    assert!((variance - 1.0).abs() < 0.02, "the variance is {variance}");
}
