use scrutineer_host::device::Value;
use scrutineer_host::{check_value, format_value};
use scrutineer_sdk::Param;

use crate::probes::batches::usable_batches;
use crate::probes::compare::matches_baseline;
use crate::probes::settings::nearby;
use crate::registry::{Check, Finding, Outcome, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::run::baseline_of;
use crate::subject::trial::Trial;

/// With three values, no env shares one with either neighbour.
const LEVELS: usize = 3;

pub(crate) fn check() -> Check<Units> {
    Check::new("params.per_env", run)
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
        .cure(
            "Take the parameter's buffer as a `&T` kernel argument. Do not index it with a fixed \
             env, write to it, or keep a copy of it from `build` or an earlier call.",
        )
        .skipped("When there is no dynamic parameter, none has any effect, or no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let dynamic: Vec<_> = subject.unit().params().filter(|(param, _)| param.dynamic).collect();
    if dynamic.is_empty() {
        skip!("no dynamic parameters");
    }
    let [batch, _] = usable_batches(subject)?;
    let mut idle = Vec::new();
    for &(param, value) in &dynamic {
        let extremes = [param.max, param.min, Some(value)].into_iter().flatten().collect();
        if !vary(subject, batch, param, nearby(param, value))?
            && !vary(subject, batch, param, extremes)?
        {
            idle.push(format!("`{}`", param.name));
        }
    }
    let varied = counted(dynamic.len() - idle.len(), "parameter");
    match idle.len() {
        0 => Ok(format!("{varied} set per env")),
        some if some < dynamic.len() => {
            Ok(format!("{varied} set per env; no effect from {}", idle.join(", ")))
        }
        _ => skip!("changing {} had no effect", idle.join(", ")),
    }
}

/// Spreads the legal `candidates` over the envs. Says whether the output depended on them.
fn vary(
    subject: &Subject<'_>,
    batch: &Batch,
    param: &Param,
    candidates: Vec<f64>,
) -> Result<bool, Finding> {
    let mut levels = Vec::new();
    for value in candidates.into_iter().filter(|&value| check_value(param, value).is_ok()) {
        if !levels.contains(&value) && levels.len() < LEVELS.min(batch.envs()) {
            levels.push(value);
        }
    }
    if levels.len() < 2 {
        return Ok(false);
    }
    let uniform = |&value: &f64| {
        baseline_of(subject, RunConfig { param: Some((param.name.clone(), value)), ..batch.into() })
    };
    let wants = levels.iter().map(uniform).collect::<Result<Vec<_>, _>>()?;
    let (mut trial, mut had_effect) =
        (Trial::new(subject, &subject.devices.blocking()?, batch)?, false);
    for (shift, when) in [(0, "set per env"), (1, "changed after a call")] {
        let level_of = |env: usize| (env + shift) % levels.len();
        let values: Vec<_> = (0..batch.envs()).map(|env| levels[level_of(env)]).collect();
        trial.set_param(&param.name, &values)?;
        let got = trial.play()?;
        require_unchanged(subject, batch, &trial, param, &values)?;
        for (level, want) in wants.iter().enumerate() {
            let envs =
                (0..batch.envs()).filter(|&env| level_of(env) == level).map(|env| (env, env));
            let (name, value) = (&param.name, format_value(param, levels[level]));
            let situation = format!(
                "with `{name}` {when}, envs at {value} differ from a batch that is all at {value}"
            );
            if let Err(finding) = subject.expect_same(&got, want, envs, &situation) {
                return Err(if shift > 0 && carries_state(subject, batch)? {
                    stateful(subject)
                } else {
                    finding
                });
            }
            had_effect |= !matches_baseline(&got, want);
        }
    }
    Ok(had_effect)
}

/// Whether a second call differs even when nothing has changed.
fn carries_state(subject: &Subject<'_>, batch: &Batch) -> Result<bool, Finding> {
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
    trial.play()?;
    let second = trial.play()?;
    Ok(!matches_baseline(&second, &*subject.baseline(batch)?))
}

fn stateful(subject: &Subject<'_>) -> Finding {
    let check = if subject.declaration().stateful { "reset.exact" } else { "statelessness" };
    Finding::blocked_by(check, "a second run differs from the first")
}

fn require_unchanged(
    subject: &Subject<'_>,
    batch: &Batch,
    trial: &Trial<'_>,
    param: &Param,
    values: &[f64],
) -> Result<(), Finding> {
    let buffer = trial.param_in_effect(&param.name)?;
    let (bytes, scalar) = (trial.stream().read_bytes(&buffer)?, buffer.element().scalar());
    for (env, (lane, &set)) in bytes.chunks(scalar.size()).zip(values).enumerate() {
        let (now, set) = (Value::number(scalar, lane) as f32, set as f32);
        if now != set {
            fail_at!(
                subject.locate_env(batch, env).in_buffer(buffer.label()),
                "a kernel wrote to the parameter `{}`: in env {env} it is {now}, not {set}",
                param.name
            );
        }
    }
    Ok(())
}
