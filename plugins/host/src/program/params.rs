//! The values that a parameter can take.

use scrutineer_sdk::{Element, ElementType, Param, ParamKind};

use crate::error::require;
use crate::{Error, Result};

/// Up to here an `f64` holds every whole number.
const MAX_INT: f64 = (1_u64 << 53) as f64;

/// The least and greatest value, declared or else set by the type that holds it.
fn limits(param: &Param) -> (f64, f64) {
    let (low, high) = match (&param.kind, param.dynamic) {
        (ParamKind::Flag, _) => (0.0, 1.0),
        (ParamKind::Choice(choices), _) => (0.0, choices.len() as f64 - 1.0),
        (ParamKind::Int, false) => (-MAX_INT, MAX_INT),
        (ParamKind::Int, true) => (i32::MIN.into(), i32::MAX.into()),
        (ParamKind::Float, false) => (f64::MIN, f64::MAX),
        (ParamKind::Float, true) => (f32::MIN.into(), f32::MAX.into()),
    };
    (param.min.map_or(low, |min| min.max(low)), param.max.map_or(high, |max| max.min(high)))
}

/// Fails, saying what would do, unless `param` can take `value`.
pub fn check_value(param: &Param, value: f64) -> Result<()> {
    let (low, high) = limits(param);
    let whole_enough = param.kind == ParamKind::Float || value.fract() == 0.0;
    if (low..=high).contains(&value) && whole_enough {
        return Ok(());
    }
    Err(rejected(param, value.to_string()))
}

/// The value of `param` that `text` spells.
pub fn parse_value(param: &Param, text: &str) -> Result<f64> {
    let word = text.trim();
    let value = match &param.kind {
        ParamKind::Flag => match word.to_ascii_lowercase().as_str() {
            "true" | "1" => Some(1.0),
            "false" | "0" => Some(0.0),
            _ => None,
        },
        ParamKind::Choice(choices) => {
            choices.iter().position(|choice| choice == word).map(|i| i as f64)
        }
        // As an `f64`, a longer integer would be rounded into range.
        ParamKind::Int if word.parse::<i64>().is_ok_and(|int| int.unsigned_abs() > 1 << 53) => None,
        ParamKind::Int | ParamKind::Float => word.parse().ok(),
    };
    (value.filter(|&value| check_value(param, value).is_ok()))
        .ok_or_else(|| rejected(param, format!("`{text}`")))
}

/// A value of `param` as [`parse_value`] reads it.
pub fn format_value(param: &Param, value: f64) -> String {
    match &param.kind {
        ParamKind::Flag => (value != 0.0).to_string(),
        ParamKind::Choice(choices) => choices.get(value as usize).cloned().unwrap_or_default(),
        ParamKind::Int => value.to_string(),
        ParamKind::Float => format!("{value:?}"),
    }
}

/// The values that `param` can take, in words.
pub fn describe_values(param: &Param) -> String {
    let number = match &param.kind {
        ParamKind::Flag => return "true or false".to_owned(),
        ParamKind::Choice(choices) => return format!("one of {}", choices.join(", ")),
        ParamKind::Int => "a whole number",
        ParamKind::Float => "a number",
    };
    match (param.min, param.max) {
        (Some(min), Some(max)) => format!("{number} from {min} to {max}"),
        (Some(min), None) => format!("{number} of at least {min}"),
        (None, Some(max)) => format!("{number} of at most {max}"),
        (None, None) => format!("{number} of ordinary size"),
    }
}

fn rejected(param: &Param, value: String) -> Error {
    Error::Param { name: param.name.clone(), value, expected: describe_values(param) }
}

pub(crate) fn require_well_formed(param: &Param) -> Result<()> {
    let name = &param.name;
    require!(!name.contains('='), "the parameter name `{name}` has `=`, so it could not be set");
    let finite = [param.min, param.max].into_iter().flatten().all(f64::is_finite);
    require!(finite, "a bound of parameter `{name}` is not finite: leave it out");
    if let ParamKind::Choice(choices) = &param.kind {
        let distinct = choices.iter().enumerate().all(|(i, choice)| !choices[..i].contains(choice));
        require!(distinct && !choices.is_empty(), "parameter `{name}` needs distinct choices");
    }
    let can_size = param.kind == ParamKind::Int && !param.dynamic;
    require!(can_size || !param.is_capacity, "the capacity `{name}` must be a static whole number");
    check_value(param, param.default)
        .map_err(|cause| Error::Invalid(format!("bad default: {cause}")))
}

/// The type in which kernels see a dynamic parameter.
pub(super) fn dynamic_element(param: &Param) -> ElementType {
    match param.kind {
        ParamKind::Float => f32::TYPE,
        ParamKind::Flag => bool::TYPE,
        ParamKind::Int | ParamKind::Choice(_) => i32::TYPE,
    }
}

/// `values` as the bytes of that type.
pub(super) fn encode(param: &Param, values: &[f64]) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(values.len() * dynamic_element(param).size());
    for &value in values {
        check_value(param, value)?;
        match param.kind {
            ParamKind::Float => bytes.extend((value as f32).to_ne_bytes()),
            ParamKind::Flag => bytes.push(value as u8),
            ParamKind::Int | ParamKind::Choice(_) => bytes.extend((value as i32).to_ne_bytes()),
        }
    }
    Ok(bytes)
}
