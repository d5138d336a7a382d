use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Call, Event, Language};
use scrutineer_sdk::Tolerance;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{REPEATS_BEFORE_BLAME, require_repeatable, require_same_layouts};
use crate::probes::difference::{Gap, closest_call, widest_gap};
use crate::probes::locate::locate;
use crate::registry::{Check, Comparison, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("device.agreement", run)
        .once_on(DeviceKind::Cuda)
        .rule(
            "The CPU and the GPU give the same output: bit for bit for `#[kernel]`s, and within \
             the plugin's declared tolerance for the floats of hand-written code.",
        )
        .method(
            "Generates both batches and a regenerated one on each device, or compares a component \
             at every step. Any NaN equals any NaN.",
        )
        .cure(
            "Make the CUDA code and its twin compute the same thing. If they differ only by \
             rounding, declare a `tolerance`. Look also for a race, or a sum of floats by atomics.",
        )
        .skipped("When the run has no GPU, the plugin runs on only one device, or no env is valid.")
}

fn run(gpu: &Subject<'_>) -> Judgement {
    let device = gpu.devices.late()?;
    if device.kind() != DeviceKind::Cuda {
        skip!("needs a GPU");
    }
    let (cpu, batch) = (gpu.on_cpu(), &gpu.batches()[0]);
    let (ran, events) = device.watch(|| Trial::new(gpu, &device, batch)?.play());
    ran.and_then(|_| usable_batches(&cpu))?;
    let tolerance = (gpu.declaration().float_atomics || events.iter().any(is_hand_written))
        .then_some(gpu.declaration().tolerance);
    let tolerance = tolerance.filter(|tolerance| *tolerance != Tolerance::default());

    let (mut envs, mut worst) = (0, None);
    for batch in gpu.judged_batches() {
        let (got, want) = (gpu.baseline(batch)?, cpu.baseline(batch)?);
        require_same_layouts(&got.snapshot, &want.snapshot)?;
        for (frame, other) in got.snapshot.paired_frames(&want.snapshot) {
            match agreement(gpu, frame, other, tolerance, &mut worst) {
                Ok(()) => {}
                Err(difference) => {
                    require_repeatable(gpu, &got, REPEATS_BEFORE_BLAME)?;
                    require_repeatable(&cpu, &want, REPEATS_BEFORE_BLAME)?;
                    return Err(difference);
                }
            }
        }
        envs += want.snapshot.valid_envs().count();
    }
    Ok(match tolerance {
        None => Pass::new(format!("{}, bit for bit", counted(envs, "env"))),
        Some(_) => {
            let used = (100.0 * worst.map_or(0.0, |it: Comparison| it.margin)).ceil();
            Pass::new(format!("{}, within {used:.0}% of the tolerance", counted(envs, "env")))
                .with_comparison(worst)
        }
    })
}

/// Fails with the first difference beyond the tolerance, and else keeps the `worst` within it.
fn agreement(
    gpu: &Subject<'_>,
    got: &Snapshot,
    want: &Snapshot,
    tolerance: Option<Tolerance>,
    worst: &mut Option<Comparison>,
) -> Result<(), Finding> {
    for env in 0..got.batch().envs() {
        for (ours, theirs) in got.specified(env).zip(want.specified(env)) {
            let Gap { used, element } = widest_gap(ours, theirs, tolerance);
            let closest = tolerance.and_then(|it| closest_call(ours, theirs, it));
            *worst = Comparison::closest(closest.into_iter().chain(*worst));
            if used > 1.0 {
                let beyond =
                    used.is_finite().then(|| format!(", {used:.2} times the tolerance apart"));
                let (place, ours_is, theirs_is) =
                    (ours.place(element), ours.value(element), theirs.value(element));
                let fault = format!(
                    "{place} is {ours_is} on the GPU and {theirs_is} on the CPU{}",
                    beyond.unwrap_or_default()
                );
                let found = locate(gpu, got, env, ours.layout, ours.fault(element, fault));
                return Err(found.with_comparison(closest.filter(|it| !it.holds())));
            }
        }
    }
    Ok(())
}

fn is_hand_written(event: &Event) -> bool {
    match &event.call {
        Call::LoadKernel(kernel) => {
            kernel.cuda_source().is_some_and(|it| it.language != Language::Exact)
        }
        call => *call == Call::RawStream,
    }
}
