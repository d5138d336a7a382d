//! The check `kernel.compiles`: each kernel's CUDA code compiles.

use scrutineer_host::device::{Call, Cuda, Event};
use scrutineer_host::{DeviceKind, Error};

use crate::probes::planning::dry_run_as;
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::events::own_events;
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("kernel.compiles", run)
        .once_on(DeviceKind::Cuda)
        .without_running()
        .rule("Every kernel's CUDA code compiles, and its entry takes the kernel's arguments.")
        .method(
            "Compiles with NVRTC the code of each kernel that a build and a call register, and \
             compares the number and types of the entry's parameters with the kernel's. It needs \
             no GPU; without one, PTX is checked for its entry alone.",
        )
        .reach("Every piece of CUDA code that a build and a call register.")
        .cure(
            "Mend the code that the log names. Declare the entry `extern \"C\" __global__`, with a \
             pointer for each buffer and the exact type of each value.",
        )
        .skipped(
            "When no kernel has CUDA code, the plugin is declared CPU-only, or NVRTC is not found \
             and `SCRUTINEER_NVRTC` is not set.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    subject.unit().require_runs_on(DeviceKind::Cuda)?;
    let (ran, events) = build_and_call(subject)?;
    let kernels = compile_each_kernel(&events)?;
    match ran {
        Ok(()) => {}
        // Code that cannot run on this device can still be compiled.
        Err(finding) if finding.is_skip() && kernels > 0 => {}
        Err(finding) => return Err(finding),
    }
    if kernels == 0 {
        skip!("no kernel has CUDA code");
    }
    let note = format!("{} with CUDA code", counted(kernels, "kernel"));
    Ok(Pass::new(note).with_count("kernels", kernels))
}

/// How a build and a call ended, and what the subject asked for in them.
fn build_and_call(subject: &Subject<'_>) -> Result<(Result<(), Finding>, Vec<Event>), Finding> {
    if let Err(refusal) = subject.unit().require_runs_on(subject.devices.kind()?) {
        // The CPU would not even build it.
        let planned = dry_run_as(DeviceKind::Cuda, subject, subject.envs());
        return Ok((Err(refusal.into()), planned.events));
    }
    let device = subject.devices.late()?;
    let batch = &subject.batches()[0];
    let (ran, events) = device.watch(|| Trial::new(subject, &device, batch)?.play().map(drop));
    Ok((ran, own_events(subject, events)))
}

/// Compiles each distinct piece of CUDA code that `events` register, and gives their number.
fn compile_each_kernel(events: &[Event]) -> Result<usize, Finding> {
    let mut compiled = Vec::new();
    for event in events {
        let Call::LoadKernel(kernel) = &event.call else { continue };
        let Some(site) = &event.site else { continue };
        let Some(source) = kernel.cuda_source() else { continue };
        if compiled.contains(&source) {
            continue;
        }
        match Cuda::compile(kernel) {
            Ok(()) => compiled.push(source),
            Err(Error::Absent(reason)) => return Err(Finding::unobserved(reason.to_string())),
            Err(error @ Error::BadSetting(_)) => return Err(error.into()),
            Err(error) => {
                let at = Location::of_event(event).at_site(error.place().site.as_ref());
                fail_at!(at, "as registered at {site}, {error}");
            }
        }
    }
    Ok(compiled.len())
}
