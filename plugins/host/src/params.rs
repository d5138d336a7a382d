//! The values that a parameter can take.

use std::ops::RangeInclusive;

use scrutineer_sdk::{Element, ElementType, Param, ParamKind};

use crate::error::require;
use crate::{Error, Result};

/// Up to here an `f64` holds every whole number.
const MAX_INT: u64 = 1 << 53;

/// The values that both the declaration and the type that holds the parameter allow.
fn limits(param: &Param) -> RangeInclusive<f64> {
    let of_type = match &param.kind {
        ParamKind::Flag => 0.0..=1.0,
        ParamKind::Choice(choices) => 0.0..=choices.len() as f64 - 1.0,
        ParamKind::Int if param.dynamic => i32::MIN.into()..=i32::MAX.into(),
        ParamKind::Int => -(MAX_INT as f64)..=MAX_INT as f64,
        ParamKind::Float if param.dynamic => f32::MIN.into()..=f32::MAX.into(),
        ParamKind::Float => f64::MIN..=f64::MAX,
    };
    let (type_min, type_max) = of_type.into_inner();
    let low = param.min.map_or(type_min, |min| min.max(type_min));
    let high = param.max.map_or(type_max, |max| max.min(type_max));
    low..=high
}

/// Fails, saying what would do, unless `param` can take `value`.
pub fn check_value(param: &Param, value: f64) -> Result<()> {
    let is_whole_enough = param.kind == ParamKind::Float || value.fract() == 0.0;
    if limits(param).contains(&value) && is_whole_enough {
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
            choices.iter().position(|choice| choice == word).map(|index| index as f64)
        }
        // As an `f64`, a longer integer would be rounded into range.
        ParamKind::Int if word.parse::<i64>().is_ok_and(|int| int.unsigned_abs() > MAX_INT) => None,
        ParamKind::Int | ParamKind::Float => word.parse().ok(),
    };
    match value {
        Some(value) if check_value(param, value).is_ok() => Ok(value),
        _ => Err(rejected(param, format!("`{text}`"))),
    }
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
    let is_finite = param.min.is_none_or(f64::is_finite) && param.max.is_none_or(f64::is_finite);
    require!(is_finite, "a bound of parameter `{name}` is not finite: leave it out");
    if let ParamKind::Choice(choices) = &param.kind {
        let distinct = choices.iter().enumerate().all(|(i, choice)| !choices[..i].contains(choice));
        require!(distinct && !choices.is_empty(), "parameter `{name}` needs distinct choices");
    }
    let can_size = param.kind == ParamKind::Int && !param.dynamic;
    require!(can_size || !param.is_capacity, "the capacity `{name}` must be a static whole number");
    require!(
        can_size || !param.is_step_limit,
        "the step limit `{name}` must be a static whole number"
    );
    check_value(param, param.default)
        .map_err(|cause| Error::Invalid(format!("bad default: {cause}")))
}

/// The type in which kernels see a dynamic parameter.
pub(crate) fn dynamic_element(param: &Param) -> ElementType {
    match param.kind {
        ParamKind::Float => f32::TYPE,
        ParamKind::Flag => bool::TYPE,
        ParamKind::Int | ParamKind::Choice(_) => i32::TYPE,
    }
}

/// The bytes in which kernels see these values of a dynamic parameter.
pub(crate) fn encode(param: &Param, values: &[f64]) -> Result<Vec<u8>> {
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
