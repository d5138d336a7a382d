use scrutineer_host::device::{Call, Cuda};
use scrutineer_host::{DeviceKind, Error};

use crate::registry::{Check, Finding, Location, Outcome, counted, fail_at};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::events::own_events;
use crate::subject::trial::Trial;

pub(crate) fn check() -> Check<Units> {
    Check::new("kernel.compiles", run)
        .once_on(DeviceKind::Cuda)
        .without_running()
        .rule("Every kernel's CUDA code compiles, and its entry takes the kernel's arguments.")
        .method(
            "Compiles with NVRTC the code of each kernel that a build and a call register, and \
             compares the number and sizes of the entry's parameters with the kernel's. It needs \
             no GPU; without one, PTX is checked for its entry alone.",
        )
        .cure(
            "Mend the code that the log names. Declare the entry `extern \"C\" __global__`, with a \
             pointer for each buffer and the exact type of each value.",
        )
        .skipped(
            "When NVRTC is not found, no kernel has CUDA code, or the plugin is declared \
             CPU-only.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    subject.unit().require_runs_on(DeviceKind::Cuda)?;
    let (device, batch) = (subject.devices.late()?, &subject.batches()[0]);
    let (ran, events) = device.watch(|| Trial::new(subject, &device, batch)?.play().map(drop));
    let events = own_events(subject, events);
    let mut compiled = Vec::new();
    for event in &events {
        let (Call::LoadKernel(kernel), Some(site)) = (&event.call, &event.site) else { continue };
        let Some(source) = kernel.cuda_source().filter(|source| !compiled.contains(source)) else {
            continue;
        };
        match Cuda::compile(kernel) {
            Ok(()) => compiled.push(source),
            Err(Error::Absent(reason)) => skip!("{reason}"),
            Err(error) => fail_at!(Location::of_event(event), "as registered at {site}, {error}"),
        }
    }
    // Code that cannot run on this device can still be compiled.
    let is_sound = ran.as_ref().err().is_none_or(Finding::is_skip);
    match ran {
        _ if is_sound && !compiled.is_empty() => {
            Ok(format!("{} with CUDA code", counted(compiled.len(), "kernel")))
        }
        Ok(()) => skip!("no kernel has CUDA code"),
        Err(finding) => Err(finding),
    }
}
