use scrutineer_host::device::Call;
use scrutineer_host::{DeviceKind, Error};

use crate::probes::bisect::narrow_failure;
use crate::probes::planning::{DryRun, dry_run};
use crate::probes::refusal::is_host_driven;
use crate::probes::trace::launches;
use crate::registry::{Check, Finding, Location, Outcome, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

/// Past the largest side of a grid, and past twice that by a part of a block.
const SIZES: [usize; 2] = [65_536, 131_073];

pub(crate) fn check() -> Check<Units> {
    Check::new("kernel.launch_limits", run)
        .only_for(|plugin| !plugin.is_environment || plugin.runs_on_cuda)
        .once_on(DeviceKind::Cpu)
        .without_running()
        .rule(
            "Every launch is legal on CUDA and has a thread for all of its work, for a large \
             batch too.",
        )
        .method(
            "Builds for 65,536 and for 131,073 envs on a device that holds no memory and runs \
             nothing, and looks at each launch. A failure is narrowed to the fewest envs.",
        )
        .cure(
            "Let the host choose the grid and the block. A block has at most 1,024 threads, and a \
             grid's second and third sides at most 65,535.",
        )
        .skipped(
            "When it launches no kernel, is declared host-driven, or cannot be planned without \
             data or a GPU.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    if is_host_driven(subject) {
        skip!("declared host-driven, so its launches depend on data");
    }
    let (mut planned, mut count) = (subject.envs(), None);
    for envs in [subject.envs()].into_iter().chain(SIZES) {
        match plan(subject, envs) {
            Ok(Some(launches)) => (planned, count) = (envs, Some(launches)),
            Ok(None) => break,
            Err(finding) => {
                let (envs, finding) =
                    narrow_failure(planned, envs, finding, |envs| plan(subject, envs).map(drop));
                return Err(finding.when(format_args!("with {envs} envs")));
            }
        }
    }
    match count {
        Some(0) => skip!("it launches no kernel"),
        Some(count) if planned > subject.envs() || planned >= SIZES[0] => {
            Ok(format!("{} for {planned} envs", counted(count, "shape")))
        }
        _ => skip!("{} envs are refused, or fit on no GPU", SIZES[0]),
    }
}

/// The number of launches, unless there can be no such batch.
fn plan(subject: &Subject<'_>, envs: usize) -> Result<Option<usize>, Finding> {
    let DryRun { outcome, events } = dry_run(subject, envs)?;
    let is_shape = |error: &Error| matches!(error, Error::Call { cause, .. } if matches!(**cause, Error::Shape(_)));
    match outcome.map_err(|error| (is_shape(&error), Finding::from(error))) {
        Ok(()) => {}
        Err((_, finding)) if finding.is_refusal() || finding.is_too_large() => {
            return Ok(None);
        }
        Err((false, ..)) if events.iter().any(|it| matches!(it.call, Call::Read(_))) => {
            skip!("it reads data back, so it cannot be planned without any")
        }
        Err((.., finding)) => return Err(finding),
    }
    for (event, launch) in launches(&events) {
        let shape = launch.shape();
        if shape.threads() < shape.envs * shape.threads_per_env && shape.envs > 1 {
            fail_at!(
                Location::of_event(event),
                "{event} has room for only {} of the threads of {shape}",
                shape.threads()
            );
        }
    }
    Ok(Some(launches(&events).count()))
}
