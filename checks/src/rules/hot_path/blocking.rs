use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Call, Event};
use scrutineer_host::scope::Phase;

use crate::probes::episodes::past_an_end;
use crate::probes::sightings::{sighted, watch_calls};
use crate::probes::trace::Trace;
use crate::registry::{Check, Finding, Outcome};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::trial::Trial;
use crate::system::calls::Family;
use crate::system::threads;

pub(crate) fn check() -> Check<Units> {
    Check::new("hot_path.blocking", |it: &Subject<'_>| past_an_end(it, 0, run))
        .rule(
            "Hot code does not sleep, open files, read, write or print, or register a kernel, \
             even in an instance's first call.",
        )
        .method(
            "Looks for kernels among the calls that `hot_path.host_sync` watches. On the CPU it \
             then watches the C library, on the calling thread, while a fresh instance runs. What \
             a process does only once is over by then.",
        )
        .cure(
            "Load files and register kernels in `build`, and report through an output instead of \
             printing.",
        )
        .skipped("When the hot code enqueues no work, or calls into the C library cannot be seen.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let loads = |_: &_, event: &Event| {
        matches!(event.call, Call::LoadKernel(_))
            .then(|| Finding::of_event(event, event.to_string()))
    };
    let loaded = Trace::of(subject)?.forbid("no kernel is registered", loads)?;
    // A GPU's driver calls the system on the plugin's behalf.
    if subject.devices.kind()? != DeviceKind::Cpu {
        return Ok(loaded);
    }
    for batch in subject.batches() {
        let mut trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
        let mut watch =
            || watch_calls(subject, Family::Blocking, |it| it != Phase::Cold, || trial.play());
        // A worker has no test harness, and names the code that it dies in only on its own thread.
        let seen = match subject.process.isolation {
            Some(_) => watch(),
            None => {
                threads::bare(watch).map_err(|it| Finding::Error(format!("no thread: {it}")))?
            }
        }?;
        if !seen.is_empty() {
            return Err(sighted("it calls", &seen));
        }
    }
    Ok("no sleep, I/O or new kernel".to_owned())
}
