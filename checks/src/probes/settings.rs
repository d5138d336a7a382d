//! Other values for a parameter.

use scrutineer_host::check_value;
use scrutineer_sdk::{Param, ParamKind};

/// `value`, and then some values near it. Those of a float lie towards its further bound.
pub(crate) fn nearby(param: &Param, value: f64) -> Vec<f64> {
    if param.kind != ParamKind::Float {
        return [0.0, 1.0, -1.0, 2.0, -2.0].map(|step| value + step).to_vec();
    }
    // This stands in for the distance to a bound that is not declared.
    let open_span = value.abs().max(0.1);
    let span = match (param.min, param.max) {
        (Some(min), Some(max)) if max - value >= value - min => max - value,
        (Some(min), Some(_)) => min - value,
        (None, Some(_)) => -open_span,
        (_, None) => open_span,
    };
    [0.0, 0.125, 0.25].map(|share| value + share * span).to_vec()
}

/// A legal value near `value`, if there is one.
pub(crate) fn another(param: &Param, value: f64) -> Option<f64> {
    nearby(param, value)
        .into_iter()
        .find(|&other| other != value && check_value(param, other).is_ok())
}
