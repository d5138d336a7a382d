//! The check `output.accepted`: the plugin's pipeline accepts at least one env.

use scrutineer_host::{Error, Pipeline, Program};

use crate::probes::batches::further_batch;
use crate::probes::yields::Yield;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::snapshot::Snapshot;

/// So many more seeds are tried that a plugin with a low yield is not failed by chance.
const MORE_SEEDS: usize = 2048;
/// Those seeds are run so many at a time.
const PART_ENVS: usize = 256;
/// Against none, this many valid envs are no chance at p < 1e-9.
const MIN_VALID_WITH_NEUTRAL: usize = 30;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("output.accepted", run)
        .only_for(|plugin| plugin.place.is_some())
        .in_soak(SoakRole::Explainer)
        .rule("The plugin fits its domain's pipeline, which then accepts at least one env.")
        .method(
            "Runs the pipeline on the first batch and, if it accepts nothing, on up to 2,048 more \
             seeds. If it still does not, the slot's neutral stage is tried in the plugin's place, \
             at any easier setting that the slot names.",
        )
        .reach("One accepted env.")
        .cure(
            "Mend what the planner names, or see which rules rejected the envs. A loop that is far \
             too large is truncated, and one that crosses itself fails `turning` or `thickness`.",
        )
        .skipped(
            "When the domain is unknown, or nothing is accepted and the plugin is there to reject \
             envs or the neutral stage does little better.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let pipeline = subject.pipeline()?;
    let (program, result) = run_until_accepted(subject, pipeline)?;
    let batch = result.batch();
    let valid = result.valid_envs().count();
    if valid > 0 {
        return Ok(accepts(pipeline, valid, batch.envs(), ""));
    }
    if subject.unit().slot().is_some_and(|slot| slot.judges) {
        skip!("no env is accepted, but rejecting is this slot's job");
    }
    compare_with_neutral(subject, pipeline, &program, batch)
}

/// Runs the pipeline on the first batch, and then on further seeds until it accepts an env.
fn run_until_accepted(
    subject: &Subject<'_>,
    pipeline: &Pipeline<'_>,
) -> Result<(Program, Snapshot), Finding> {
    let (mut program, mut result) = subject.run_pipeline(pipeline, &subject.batches()[0])?;
    let further = further_batch(subject, MORE_SEEDS);
    for start in (0..MORE_SEEDS).step_by(PART_ENVS) {
        if result.valid_envs().next().is_some() {
            break;
        }
        let part = further.pick(start..start + PART_ENVS);
        (program, result) = subject.run_pipeline(pipeline, &part)?;
    }
    Ok((program, result))
}

/// Decides whether it is the subject's fault that `program` accepted no env of `batch`.
fn compare_with_neutral(
    subject: &Subject<'_>,
    pipeline: &Pipeline<'_>,
    program: &Program,
    batch: &Batch,
) -> Judgement {
    let envs = batch.envs();
    let Some(mut neutral) = pipeline.without(subject.unit().name())? else {
        return Err(accepts_none(program, envs, "")?);
    };
    let mut eased = pipeline.clone();
    let settings = ease(subject, &mut eased, &mut neutral)?;
    let with_subject = if settings.is_empty() { 0 } else { count_valid(subject, &eased, batch)? };
    let with_neutral = count_valid(subject, &neutral, batch)?;
    if with_subject > 0 {
        return Ok(accepts(pipeline, with_subject, envs, &settings));
    }
    let finding = if with_neutral < MIN_VALID_WITH_NEUTRAL {
        let reason =
            format!("no env is accepted, and only {with_neutral} of {envs} without the stage");
        Finding::Skip(reason).with_count("envs", envs).with_count("valid_envs", 0)
    } else {
        let remark = format!(", but {with_neutral} with the neutral stage{settings}");
        accepts_none(program, envs, &remark)?
    };
    Err(finding.with_count("valid_envs_with_neutral", with_neutral))
}

/// Gives both pipelines the easier settings that the subject's slot names. Returns the words for
/// those that were made, as in " at `width=1`".
fn ease(
    subject: &Subject<'_>,
    own: &mut Pipeline<'_>,
    neutral: &mut Pipeline<'_>,
) -> Result<String, Finding> {
    let mut settings = String::new();
    let Some(slot) = subject.unit().slot() else { return Ok(settings) };
    for (param, value) in &slot.eased {
        match own.set_param(param, value).and_then(|()| neutral.set_param(param, value)) {
            Ok(()) => settings += &format!(" at `{param}={value}`"),
            Err(error) if is_unfit_setting(&error) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(settings)
}

/// Whether a parameter is unknown, is ambiguous or does not take the value. Any of those can be so
/// in a pipeline with the user's own upstream.
fn is_unfit_setting(error: &Error) -> bool {
    matches!(error, Error::Unknown(_) | Error::Invalid(_) | Error::Param { .. })
}

fn count_valid(
    subject: &Subject<'_>,
    pipeline: &Pipeline<'_>,
    batch: &Batch,
) -> Result<usize, Finding> {
    let (_, result) = subject.run_pipeline(pipeline, batch)?;
    Ok(result.valid_envs().count())
}

/// The pass of a pipeline that accepts `valid` of `envs` envs.
fn accepts(pipeline: &Pipeline<'_>, valid: usize, envs: usize, settings: &str) -> Pass {
    let domain = &pipeline.domain().name;
    Pass::new(format!("`{domain}` accepts {valid} of {envs} envs{settings}"))
        .with_count("envs", envs)
        .with_count("valid_envs", valid)
}

/// The failure of a program that accepts none of `envs` envs, with the rules that rejected them.
fn accepts_none(program: &Program, envs: usize, remark: &str) -> Result<Finding, Finding> {
    let reasons = Yield::of(program)?.reasons();
    let earlier = MORE_SEEDS - envs;
    let message = format!(
        "after rejecting {earlier} others, the pipeline accepts none of {envs} envs{remark}{reasons}"
    );
    Ok(Finding::Fail(message).with_count("envs", envs).with_count("valid_envs", 0))
}
