//! The check `params.per_env`: each env uses its own present value of a dynamic parameter.

use scrutineer_host::device::Value;
use scrutineer_host::{check_value, format_value};
use scrutineer_sdk::Param;

use crate::probes::batches::usable_batches;
use crate::probes::compare::matches_baseline;
use crate::probes::settings::nearby;
use crate::registry::{Check, Finding, Judgement, Pass, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::run::baseline_of;
use crate::subject::trial::Trial;

/// With three values, no env shares one with either neighbour.
const MAX_LEVELS: usize = 3;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("params.per_env", run)
        .rule(
            "Each env uses its own present value of each dynamic parameter, and leaves it \
             unchanged.",
        )
        .method(
            "For each dynamic parameter, gives the envs of a built instance up to three values in \
             turn, and changes them after a call, or a component's after a run and a reset. Each \
             env must equal that of an instance built with its value for all envs. If nearby \
             values have no effect, the bounds are tried.",
        )
        .reach("Valid envs, and two values of each parameter that give different outputs.")
        .cure(
            "Take the parameter's buffer as a `&T` kernel argument. Do not index it with a fixed \
             env, write to it, or keep a copy of it from `build` or an earlier call.",
        )
        .cure_in_c(
            "Pass the parameter's buffer to the kernel as `SCR_READ_ONE`, and read the env's own \
             row. Do not write to it, or keep a copy of it from `build` or an earlier call.",
        )
        .skipped("When there is no dynamic parameter, or none has any effect.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let dynamic: Vec<_> = subject.unit().params().filter(|(param, _)| param.dynamic).collect();
    if dynamic.is_empty() {
        skip!("no dynamic parameters");
    }
    let [batch, _] = usable_batches(subject)?;
    let mut without_effect = Vec::new();
    for &(param, value) in &dynamic {
        if vary(subject, batch, param, nearby(param, value))? {
            continue;
        }
        let extremes = [param.max, param.min, Some(value)].into_iter().flatten().collect();
        if !vary(subject, batch, param, extremes)? {
            without_effect.push(format!("`{}`", param.name));
        }
    }

    let varied = dynamic.len() - without_effect.len();
    if varied == 0 {
        skip!("changing {} had no effect", without_effect.join(", "));
    }
    let mut note = format!("{} set per env", counted(varied, "parameter"));
    if !without_effect.is_empty() {
        note += &format!("; no effect from {}", without_effect.join(", "));
    }
    Ok(Pass::new(note).with_count("parameters", varied))
}

/// Spreads the legal `candidates` over the envs, and then moves each env on to its next one. Says
/// whether the output depended on them.
fn vary(
    subject: &Subject<'_>,
    batch: &Batch,
    param: &Param,
    candidates: Vec<f64>,
) -> Result<bool, Finding> {
    let levels = pick_levels(param, candidates, MAX_LEVELS.min(batch.envs()));
    if levels.len() < 2 {
        return Ok(false);
    }
    // For each level, what an instance gives that is built with it for all envs.
    let mut wants = Vec::new();
    for &level in &levels {
        let config = RunConfig { param: Some((param.name.clone(), level)), ..batch.into() };
        wants.push(baseline_of(subject, config)?);
    }

    let name = &param.name;
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
    let mut had_effect = false;
    for (call, when) in ["set per env", "changed after a call"].into_iter().enumerate() {
        let values: Vec<_> =
            (0..batch.envs()).map(|env| levels[(env + call) % levels.len()]).collect();
        trial.set_param(name, &values)?;
        let got = trial.play()?;
        require_unchanged(subject, batch, &trial, param, &values)?;
        for (&level, want) in levels.iter().zip(&wants) {
            let envs = (0..batch.envs()).filter(|&env| values[env] == level);
            let value = format_value(param, level);
            let situation = format!(
                "with `{name}` {when}, envs at {value} differ from a batch that is all at {value}"
            );
            let compared = subject.expect_same(&got, want, envs.map(|env| (env, env)), &situation);
            if compared.is_err() && call > 0 {
                require_second_play_alike(subject, batch)?;
            }
            compared?;
            had_effect |= !matches_baseline(&got, want);
        }
    }
    Ok(had_effect)
}

/// The first `max_levels` distinct `candidates` that are legal values of `param`.
fn pick_levels(param: &Param, candidates: Vec<f64>, max_levels: usize) -> Vec<f64> {
    let mut levels = Vec::new();
    for value in candidates {
        if check_value(param, value).is_ok() && !levels.contains(&value) {
            levels.push(value);
        }
    }
    levels.truncate(max_levels);
    levels
}

/// Gives an error if an instance's second play differs even when no parameter has changed.
fn require_second_play_alike(subject: &Subject<'_>, batch: &Batch) -> Result<(), Finding> {
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
    trial.play()?;
    let second = trial.play()?;
    let want = subject.baseline(batch)?;
    if matches_baseline(&second, &want) {
        return Ok(());
    }
    let check = if subject.declaration().stateful { "reset.exact" } else { "statelessness" };
    Err(Finding::blocked_by(check, "a second run differs from the first"))
}

/// Fails unless the buffer of `param` still holds the `values` that it was given.
fn require_unchanged(
    subject: &Subject<'_>,
    batch: &Batch,
    trial: &Trial<'_>,
    param: &Param,
    values: &[f64],
) -> Result<(), Finding> {
    let name = &param.name;
    let buffer = trial.param_in_effect(name)?;
    let bytes = trial.stream().read_bytes(&buffer)?;
    let scalar = buffer.element().scalar();
    for (env, (lane, &value)) in bytes.chunks(scalar.size()).zip(values).enumerate() {
        let found = Value::number(scalar, lane) as f32;
        let given = value as f32;
        if found != given {
            fail_at!(
                subject.locate_env(batch, env).in_buffer(buffer.label()),
                "a kernel wrote to the parameter `{name}`: in env {env} it is {found}, not {given}"
            );
        }
    }
    Ok(())
}
