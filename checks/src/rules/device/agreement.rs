//! Checks that the CPU and the GPU give the same output.

use scrutineer_host::DeviceKind;
use scrutineer_host::device::Kernel;
use scrutineer_sdk::Tolerance;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{REPEATS_BEFORE_BLAME, require_repeatable, require_same_layouts};
use crate::probes::cuda_use::is_hand_written;
use crate::probes::difference::{Gap, closest_call, widest_gap};
use crate::probes::digests::with_all_frames;
use crate::probes::locate::locate;
use crate::probes::trace::Trace;
use crate::registry::{Check, Comparison, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::row::{Fault, Row};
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
             at every step. Any NaN equals any NaN. With no GPU, the CUDA code runs on `emulated`.",
        )
        .reach(
            "A valid env on both devices, in both batches. For a component, all of its usual \
             steps.",
        )
        .cure(
            "Make the CUDA code and its twin compute the same thing. If they differ only by \
             rounding, declare a `tolerance`. Look also for a race, or a sum of floats by atomics.",
        )
        .skipped("When there is neither a GPU nor NVRTC, or the plugin runs on only one device.")
}

fn run(gpu: &Subject<'_>) -> Judgement {
    let device = gpu.devices.late()?;
    if !device.kind().runs_cuda() {
        let has_cuda_code = |kernel: &&Kernel| kernel.cuda_source().is_some();
        if !gpu.declaration().runs_on_cuda || !Trace::of(gpu)?.kernels().iter().any(has_cuda_code) {
            skip!("it has no CUDA code");
        }
        return Err(Finding::unobserved("needs a GPU or the emulator"));
    }
    let (played, events) = device.watch(|| Trial::new(gpu, &device, &gpu.batches()[0])?.play());
    played?;
    let is_inexact = events.iter().any(is_hand_written);
    let tolerance = tolerance_of(gpu, is_inexact);
    let gpu = &with_all_frames(gpu);
    let cpu = gpu.on_cpu();
    // This skips the check if the plugin does not run on the CPU.
    usable_batches(&cpu)?;

    let mut envs = 0;
    let mut closest = None;
    for batch in gpu.judged_batches() {
        let got = gpu.baseline(batch)?;
        let want = cpu.baseline(batch)?;
        require_same_layouts(&got.snapshot, &want.snapshot)?;
        for (gpu_frame, cpu_frame) in got.snapshot.paired_frames(&want.snapshot) {
            let agreed = expect_agreement(gpu, gpu_frame, cpu_frame, tolerance, &mut closest);
            if let Err(difference) = agreed {
                require_repeatable(gpu, &got, REPEATS_BEFORE_BLAME)?;
                require_repeatable(&cpu, &want, REPEATS_BEFORE_BLAME)?;
                return Err(difference);
            }
        }
        envs += want.snapshot.valid_envs().count();
    }

    let mut note = if tolerance.is_some() {
        let percent = (100.0 * closest.map_or(0.0, |closest| closest.margin)).ceil();
        format!("{}, within {percent:.0}% of the tolerance", counted(envs, "env"))
    } else {
        format!("{}, bit for bit", counted(envs, "env"))
    };
    if is_inexact && device.kind() == DeviceKind::Emulated {
        note += "; a GPU may round hand-written floats otherwise";
    }
    Ok(Pass::new(note).with_count("envs", envs).with_comparison(closest))
}

/// The declared tolerance, if there is one and the plugin has code that may need it.
fn tolerance_of(gpu: &Subject<'_>, has_hand_written_code: bool) -> Option<Tolerance> {
    let plugin = gpu.declaration();
    let may_round_differently = plugin.float_atomics || has_hand_written_code;
    let is_declared = plugin.tolerance != Tolerance::default();
    (may_round_differently && is_declared).then_some(plugin.tolerance)
}

/// Fails with the first difference beyond the tolerance. It keeps in `closest` the comparison that
/// uses the most of it.
fn expect_agreement(
    gpu: &Subject<'_>,
    gpu_frame: &Snapshot,
    cpu_frame: &Snapshot,
    tolerance: Option<Tolerance>,
    closest: &mut Option<Comparison>,
) -> Result<(), Finding> {
    for env in 0..gpu_frame.batch().envs() {
        for (got, want) in gpu_frame.specified(env).zip(cpu_frame.specified(env)) {
            let gap = widest_gap(got, want, tolerance);
            let comparison = tolerance.and_then(|tolerance| closest_call(got, want, tolerance));
            if !gap.is_tolerated() {
                let finding = locate(
                    gpu,
                    gpu_frame,
                    env,
                    got.layout,
                    describe(gpu.devices.kind()?, got, want, &gap),
                );
                let failed = comparison.filter(|comparison| !comparison.holds());
                return Err(finding.with_comparison(failed));
            }
            *closest = Comparison::closest([comparison, *closest].into_iter().flatten());
        }
    }
    Ok(())
}

fn describe(device: DeviceKind, on_gpu: Row<'_>, on_cpu: Row<'_>, gap: &Gap) -> Fault {
    let device = if device == DeviceKind::Emulated { "the emulator" } else { "the GPU" };
    let mut text = format!(
        "{} is {} on {device} and {} on the CPU",
        on_gpu.place(gap.element),
        on_gpu.value(gap.element),
        on_cpu.value(gap.element)
    );
    if gap.used.is_finite() {
        text += &format!(", {:.2} times the tolerance apart", gap.used);
    }
    on_gpu.fault(gap.element, text)
}
