use scrutineer_host::DeviceKind;

use crate::fail;
use crate::probes::sightings::sighted;
use crate::registry::{Check, Outcome};
use crate::rules::Units;
use crate::subject::Subject;
use crate::system::calls;
use crate::system::state::{FloatMode, ProcessState};

pub(crate) fn check() -> Check<Units> {
    Check::new("process.state", run)
        .once_on(DeviceKind::Cpu)
        .rule(
            "Loading, building and running leave the floating-point mode, environment, locale, \
             working directory and signal handlers as they were.",
        )
        .method(
            "A worker compares its state before loading, after loading and after a run. A linked \
             plugin shares its process with other tests, so only its thread's floating-point mode \
             is compared.",
        )
        .cure(
            "Leave these to the program, or set them back before you return. `-ffast-math` on the \
             line that links a library turns flush-to-zero on.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    // A GPU's driver may change the process as it starts, which is before now.
    let is_cpu = subject.devices.kind()? == DeviceKind::Cpu;
    let started =
        subject.process.isolation.as_ref().filter(|_| !is_cpu).map(|_| ProcessState::now());
    subject.generate(&subject.batches()[0])?;
    let Some(isolation) = &subject.process.isolation else {
        return match FloatMode::now().changes_since(subject.process.first_float_mode).join(" and ")
        {
            changes if changes.is_empty() => {
                Ok("linked, so only the floating-point mode".to_owned())
            }
            changes => fail!("building or running it {changes}"),
        };
    };
    let (before, loaded) = (&isolation.before_loading, &isolation.after_loading);
    let ran = ProcessState::now().changes_since(started.as_ref().unwrap_or(loaded));
    let phases = [("loading it", loaded.changes_since(before)), ("building or running it", ran)];
    let changed = phases.iter().filter(|(_, changes)| !changes.is_empty());
    let found = Vec::from_iter(
        changed.map(|(phase, changes)| format!("{phase} {}", changes.join(" and "))),
    );
    match (found.join("; "), calls::state_changes()) {
        (found, _) if found.is_empty() => Ok("unchanged by loading and running".to_owned()),
        (found, calls) if calls.is_empty() => fail!("{found}"),
        (found, calls) => Err(sighted(&format!("{found}. It calls"), &calls)),
    }
}
