use scrutineer_host::{Pipeline, Program};

use crate::probes::batches::further_batch;
use crate::probes::yields::Yield;
use crate::registry::{Check, Finding, Outcome, SoakRole};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::snapshot::Snapshot;
use crate::{fail, skip};

/// So that a plugin with a low yield is not failed by chance.
const MORE_SEEDS: usize = 256;
/// Against none, this many is no chance at p < 1e-9.
const CLEARLY_MORE: usize = 30;

pub(crate) fn check() -> Check<Units> {
    Check::new("output.accepted", run)
        .only_for(|plugin| plugin.place.is_some())
        .in_soak(SoakRole::Explainer)
        .rule("The plugin fits its domain's pipeline, which then accepts at least one env.")
        .method(
            "Runs the pipeline on the first batch and, if it accepts nothing, on 256 more seeds. \
             If it still does not, the slot's neutral stage is tried in the plugin's place, at \
             any easier setting that the slot names.",
        )
        .cure(
            "Mend what the planner names, or see which rules rejected the envs. A loop that is far \
             too large is truncated, and one that crosses itself fails `turning` or `thickness`.",
        )
        .skipped(
            "When the domain is unknown, or nothing is accepted and the plugin is there to reject \
             envs or the neutral stage does little better.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let pipeline = subject.pipeline()?;
    let (program, result) = first_to_accept(subject, pipeline)?;
    let (valid, envs) = (result.valid_envs().count(), result.batch().envs());
    if valid > 0 {
        return Ok(format!("`{}` accepts {valid} of {envs} envs", pipeline.domain().name));
    }
    if subject.unit().slot().is_some_and(|slot| slot.judges) {
        skip!("no env is accepted, but rejecting is this slot's job");
    }
    let Some(mut neutral) = pipeline.without(subject.unit().name())? else {
        fail!("the pipeline accepts none of {envs} envs{}", Yield::of(&program)?.reasons());
    };
    let (mut eased, mut settings) = (pipeline.clone(), String::new());
    for (param, value) in subject.unit().slot().iter().flat_map(|slot| &slot.eased) {
        // The user's upstream may lack the parameter.
        if eased.set_param(param, value).and_then(|()| neutral.set_param(param, value)).is_ok() {
            settings += &format!(" at `{param}={value}`");
        }
    }
    let valid = |pipeline| {
        Ok::<_, Finding>(subject.run_pipeline(pipeline, result.batch())?.1.valid_envs().count())
    };
    let with_the_stage = if settings.is_empty() { 0 } else { valid(&eased)? };
    match (with_the_stage, valid(&neutral)?) {
        (0, few @ ..CLEARLY_MORE) => {
            skip!("no env is accepted, and only {few} of {envs} without the stage")
        }
        (0, many) => fail!(
            "the pipeline accepts none of {envs} envs, but {many} with the neutral stage{settings}{}",
            Yield::of(&program)?.reasons()
        ),
        (valid, _) => {
            Ok(format!("`{}` accepts {valid} of {envs} envs{settings}", pipeline.domain().name))
        }
    }
}

fn first_to_accept(
    subject: &Subject<'_>,
    pipeline: &Pipeline<'_>,
) -> Result<(Program, Snapshot), Finding> {
    let first = subject.run_pipeline(pipeline, &subject.batches()[0])?;
    if first.1.valid_envs().next().is_some() {
        return Ok(first);
    }
    subject.run_pipeline(pipeline, &further_batch(subject, MORE_SEEDS))
}
