//! The values that a sweep gives to parameters.

use scrutineer_host::{check_value, format_value};
use scrutineer_sdk::{Param, ParamKind};

/// One parameter at another value than its usual one. A setting is a list of these.
#[derive(Clone, Copy)]
pub(super) struct Change<'p> {
    pub(super) param: &'p Param,
    pub(super) value: f64,
}

impl PartialEq for Change<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.has_param_of(other) && self.value == other.value
    }
}

impl Change<'_> {
    pub(super) fn has_param_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.param, other.param)
    }

    /// Whether it is a flag or a choice, which has no values in between.
    pub(super) fn is_discrete(&self) -> bool {
        matches!(self.param.kind, ParamKind::Flag | ParamKind::Choice(_))
    }
}

/// Whether `setting` makes every change of `part`.
pub(super) fn includes(setting: &[Change<'_>], part: &[Change<'_>]) -> bool {
    part.iter().all(|change| setting.iter().any(|made| made == change))
}

/// Words for a setting, as in "`width=3` and `closed=true`".
pub(super) fn describe(setting: &[Change<'_>]) -> String {
    let mut changes = Vec::new();
    for Change { param, value } in setting {
        changes.push(format!("`{}={}`", param.name, format_value(param, *value)));
    }
    changes.join(" and ")
}

/// The legal bounds of a number, or all values of a flag or a choice.
pub(super) fn extremes(param: &Param) -> Vec<f64> {
    let mut values = match &param.kind {
        ParamKind::Flag => vec![0.0, 1.0],
        ParamKind::Choice(choices) => (0..choices.len()).map(|index| index as f64).collect(),
        ParamKind::Int | ParamKind::Float => [param.min, param.max].into_iter().flatten().collect(),
    };
    values.retain(|&value| check_value(param, value).is_ok());
    values
}

/// A legal number strictly between `value` and `usual`: half way in ratio, if they have one sign.
pub(super) fn towards(param: &Param, value: f64, usual: f64) -> Option<f64> {
    let middle = if value * usual > 0.0 {
        (value * usual).sqrt().copysign(usual)
    } else {
        usual + (value - usual) / 8.0
    };
    legal_between(param, middle, [value, usual])
}

/// A legal number half way between `value` and `usual`.
pub(super) fn half_way(param: &Param, value: f64, usual: f64) -> Option<f64> {
    legal_between(param, value.midpoint(usual), [value, usual])
}

/// The value of `param` that is nearest to `middle`, if that is legal and is neither of the `ends`.
fn legal_between(param: &Param, middle: f64, ends: [f64; 2]) -> Option<f64> {
    let middle = match param.kind {
        ParamKind::Int => middle.round(),
        ParamKind::Float => f64::from(middle as f32),
        ParamKind::Flag | ParamKind::Choice(_) => return None,
    };
    (!ends.contains(&middle) && check_value(param, middle).is_ok()).then_some(middle)
}
