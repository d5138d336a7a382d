//! The check `kernel.launch_limits`: each launch is legal on CUDA, for a large batch too.

use scrutineer_host::device::{Call, Cuda, Event};
use scrutineer_host::{DeviceKind, Error};

use crate::probes::bisect::{fewest_envs, narrow_failure};
use crate::probes::cuda_use::has_hand_written_code;
use crate::probes::planning::{DryRun, dry_run};
use crate::probes::refusal::is_host_driven;
use crate::probes::trace::launches;
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

/// This many envs are past the largest side of a grid.
const LARGE_BATCH: usize = 65_536;
/// This many envs are past twice the largest side of a grid, by a part of a block.
const LARGER_BATCH: usize = 131_073;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("kernel.launch_limits", run)
        .only_for(|plugin| !plugin.is_environment || plugin.runs_on_cuda)
        .once_on(DeviceKind::Cpu)
        .without_running()
        .rule(
            "Every launch is legal on CUDA, for a large batch too. Unless its code is hand-written \
             CUDA, it has a thread for all of its work.",
        )
        .method(
            "Builds for 65,536 and for 131,073 envs on a device that holds no memory and runs \
             nothing, and looks at each launch. If NVRTC is found, a block must also be within the \
             launch bounds of a hand-written entry. A failure is narrowed to the fewest envs.",
        )
        .reach(
            "131,073 envs, or else the largest batch that the plugin takes and a GPU could hold.",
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

fn run(subject: &Subject<'_>) -> Judgement {
    if is_host_driven(subject) {
        skip!("declared host-driven, so its launches depend on data");
    }
    let Some(mut shapes) = plan(subject, subject.envs())? else {
        return Err(Finding::blocked_by("construct", "not even the usual batch can be planned"));
    };
    let mut envs = subject.envs();
    let mut remark = "";
    for larger in [LARGE_BATCH, LARGER_BATCH] {
        match plan(subject, larger) {
            Ok(Some(launches)) => (envs, shapes) = (larger, launches),
            Ok(None) => {
                envs = largest_possible(subject, envs, larger)?;
                remark = "; more are refused, or fit on no GPU";
                break;
            }
            Err(finding) => return Err(with_fewest_envs(subject, envs, larger, finding)),
        }
    }
    if shapes == 0 {
        skip!("it launches no kernel");
    }
    let note = format!("{} for {envs} envs{remark}", counted(shapes, "shape"));
    Ok(Pass::new(note).with_count("shapes", shapes).with_count("envs", envs))
}

/// Bisects to the largest batch that there can be, and judges each size on the way.
fn largest_possible(
    subject: &Subject<'_>,
    possible: usize,
    impossible: usize,
) -> Result<usize, Finding> {
    let obstacle = |envs| match plan(subject, envs) {
        Ok(Some(_)) => None,
        Ok(None) => Some(Ok(())),
        Err(finding) => Some(Err(finding)),
    };
    match fewest_envs(possible, impossible, Ok(()), obstacle) {
        (envs, Ok(())) => Ok(envs - 1),
        (envs, Err(finding)) => Err(with_fewest_envs(subject, envs - 1, envs, finding)),
    }
}

/// Narrows the `finding` of a batch of `fails` envs, given that one of `passes` envs has none.
fn with_fewest_envs(
    subject: &Subject<'_>,
    passes: usize,
    fails: usize,
    finding: Finding,
) -> Finding {
    let judge = |envs| plan(subject, envs).map(drop);
    let (envs, finding) = narrow_failure(passes, fails, finding, judge);
    if !finding.is_failure() {
        return finding;
    }
    finding.when(format_args!("with {envs} envs")).with_count("envs", envs)
}

/// The number of launches for a batch of `envs` envs, or `None` if there can be no such batch.
fn plan(subject: &Subject<'_>, envs: usize) -> Result<Option<usize>, Finding> {
    let DryRun { outcome, events } = dry_run(subject, envs)?;
    if let Err(error) = outcome {
        let has_bad_shape = is_bad_shape(&error);
        let finding = Finding::from(error);
        if finding.is_refusal() || finding.is_too_large() {
            return Ok(None);
        }
        // A dry run has no data, so a plugin that reads some back may rightly fail.
        let reads_back = events.iter().any(|event| matches!(event.call, Call::Read(_)));
        if reads_back && !has_bad_shape && !finding.is_error() {
            return Err(Finding::unobserved(
                "it reads data back, so it cannot be planned without any",
            ));
        }
        return Err(finding);
    }
    require_enough_threads(&events)?;
    require_within_bounds(&events)?;
    Ok(Some(launches(&events).count()))
}

/// Whether the host turned a launch down for its shape.
fn is_bad_shape(error: &Error) -> bool {
    let Error::Call { cause, .. } = error else { return false };
    matches!(**cause, Error::Shape(_))
}

/// Fails if a launch for several envs has fewer threads than they need.
fn require_enough_threads(events: &[Event]) -> Result<(), Finding> {
    for (event, launch) in launches(events) {
        // Hand-written code may stride over its work with a smaller grid.
        if has_hand_written_code(launch.kernel()) {
            continue;
        }
        let shape = launch.shape();
        let threads = shape.threads();
        if threads < shape.envs * shape.threads_per_env && shape.envs > 1 {
            let message = format!("{event} has room for only {threads} of the threads of {shape}");
            let at = Location::of_event(event);
            return Err(Finding::Fail(message).at(at).with_count("threads", threads));
        }
    }
    Ok(())
}

/// Fails if a launch has a block that its hand-written entry does not allow.
fn require_within_bounds(events: &[Event]) -> Result<(), Finding> {
    let hand_written =
        launches(events).filter(|(_, launch)| has_hand_written_code(launch.kernel()));
    for (event, launch) in hand_written {
        // Code that cannot be compiled is for `kernel.compiles` to report.
        if let Err(error @ Error::LaunchBounds { .. }) = Cuda::require_within_bounds(launch) {
            let at = Location::of_event(event).at_site(error.place().site.as_ref());
            fail_at!(at, "in {event}, {error}");
        }
    }
    Ok(())
}
