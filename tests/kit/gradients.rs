//! Finite differences, for closures and for plugins.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, NdFloat, array};
use proptest::prelude::*;
use scrutineer::checks::GradientError;
use scrutineer::sdk::Rng;
use scrutineer::{GradientCheck, Status};
use scrutineer_examples::Soften;

use crate::support::*;

/// A loss with products, a kink and saturation.
fn rugged_loss<T: NdFloat>(x: ArrayView1<'_, T>) -> T {
    let len = x.len();
    let half = T::from(0.5).unwrap();
    let mut sum = T::zero();
    for i in 0..len {
        let next = x[(i + 1) % len];
        sum += x[i].sin() * next + x[i].max(T::zero()) + half * x[i].tanh();
    }
    sum
}

/// The exact gradient of [`rugged_loss`].
fn rugged_gradient<T: NdFloat>(x: ArrayView1<'_, T>) -> Array1<T> {
    let len = x.len();
    let half = T::from(0.5).unwrap();
    Array1::from_shape_fn(len, |i| {
        let next = x[(i + 1) % len];
        let previous = x[(i + len - 1) % len];
        let step = if x[i] > T::zero() { T::one() } else { T::zero() };
        x[i].cos() * next + previous.sin() + step + half / x[i].cosh().powi(2)
    })
}

/// Checks a gradient of [`rugged_loss`] that has this relative error. Returns the number of probes.
fn judge<T: NdFloat>(at: &Array1<f32>, error: f32) -> Result<usize, GradientError> {
    let at = at.mapv(|element| T::from(element).unwrap());
    let gradient = rugged_gradient(at.view()) * T::from(1.0 + f64::from(error)).unwrap();
    let agreement = GradientCheck::new().compare(rugged_loss, at.view(), gradient.view())?;
    Ok(agreement.probes)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_right_gradient_passes_and_a_slightly_wrong_one_fails(
        seed: u64,
        len in 3..30_usize,
        size in -3..2_i32,
    ) {
        let mut rng = Rng::new(seed);
        let mut at = Array1::from_shape_fn(len, |_| rng.normal() * 4_f32.powi(size));
        at[1] = 0.0;
        prop_assert!(judge::<f32>(&at, 0.0).is_ok());
        prop_assert!(judge::<f64>(&at, 0.0).unwrap() >= len - 2);
        let differs = |result| matches!(result, Err(GradientError::Differs { .. }));
        prop_assert!(differs(judge::<f32>(&at, 0.05)));
        prop_assert!(differs(judge::<f64>(&at, 1e-5)));
    }
}

#[test]
fn a_wrong_element_is_named_even_among_more_than_are_probed() {
    let at = Array2::from_shape_fn((40, 50), |(row, column)| 1.0 + (row * column % 7) as f64);
    let loss = |x: ArrayView2<'_, f64>| x.pow2().sum();
    let mut gradient = &at * 2.0;
    gradient[[17, 3]] = 0.0;
    let judge = |elements| {
        GradientCheck::new().elements(elements).compare(loss, at.view(), gradient.view())
    };
    assert_contains(
        &judge(2000).unwrap_err().to_string(),
        "the gradient at [17, 3] is 0.0, but finite differences give",
    );
    assert_contains(&judge(1).unwrap_err().to_string(), "along a random direction");
}

#[test]
fn a_gradient_that_is_zero_not_finite_or_misshapen_is_refused() {
    let check = GradientCheck::new();
    let at = array![1.0, 2.0];
    let zero = array![0.0, 0.0];
    assert_eq!(check.compare(|_| 3.0, at.view(), zero.view()), Err(GradientError::Zero));
    assert_eq!(check.allow_zero().compare(|_| 3.0, at.view(), zero.view()).unwrap().probes, 3);
    for wrong in [zero, array![1.0, f64::NAN], array![f64::INFINITY, 1.0]] {
        let result = check.allow_zero().compare(|x| x.sum(), at.view(), wrong.view());
        assert!(matches!(result, Err(GradientError::Differs { .. })), "{result:?}");
    }
    assert_eq!(check.compare(|_| f64::NAN, at.view(), at.view()), Err(GradientError::Inconclusive));
    let misshapen = check.compare(|x| x.sum(), at.view(), array![1.0].view());
    assert!(matches!(misshapen, Err(GradientError::Shape(..))));
}

#[test]
fn the_example_passes_at_its_bounds_too() {
    for blend in [0.0, 0.5, 1.0] {
        let report = kit().only("gradient").param("blend", blend).stage(&Soften).unwrap();
        assert_eq!(result(&report, "gradient.finite_difference").status, Status::Pass, "{report}");
    }
}

#[test]
fn a_point_far_from_zero_is_no_false_alarm() {
    for offset in [2e3, 1e4, 1e5_f32] {
        let at = Array1::linspace(offset - 1.7, offset + 1.7, 9);
        let judge = |gradient: Array1<f32>| {
            GradientCheck::new().compare(|x| x.sin().sum(), at.view(), gradient.view())
        };
        assert!(judge(at.cos()).is_ok(), "{offset}: {:?}", judge(at.cos()));
        assert!(judge(-at.cos()).is_err());
    }
}

#[test]
fn the_size_of_the_argument_does_not_loosen_the_check() {
    for size in [1e-5, 1.0, 1e5_f32] {
        let at = array![size, -2.0 * size];
        let judge = |slope| {
            GradientCheck::new().compare(|x| 3.0 * x.sum(), at.view(), array![slope, slope].view())
        };
        let closest = judge(3.0).unwrap().closest.unwrap();
        assert_eq!(closest.got.abs() % 3.0, 0.0);
        assert!(
            matches!(judge(3.1), Err(GradientError::Differs { got, .. }) if got as f32 == 3.1),
            "{size}"
        );
    }
}
