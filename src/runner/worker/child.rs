//! The worker's own side.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use scrutineer_checks::internal::{
    Fingerprint, FingerprintRequest, HeapReport, HeapRequest, Isolation, LoadingEffects,
    load_without_traps, loaded_libraries, prepare_for_library, watch_heap_of_worker,
};
use scrutineer_checks::{Batch, Subject};
use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Cuda, emulation};
use scrutineer_host::scope::{self, Progress};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{
    Assignment, InWorker, Listing, Order, PluginSource, Reply, breadcrumb, platform, send,
};
use crate::extension::Extension;
use crate::language::Language;
use crate::runner::{Context, Extras, FingerprintJob, HeapJob, Job, JobError, Session};

/// A job that a worker can be asked for by name.
pub(crate) struct KnownJob {
    name: &'static str,
    needs_isolation: bool,
    /// Takes the job as JSON, and does what it needs done before a library is loaded.
    prepare: fn(&str, DeviceKind) -> io::Result<()>,
    /// Takes the job as JSON, and answers its requests.
    serve: fn(&str, &Context<'_>, &mut Socket<'_>) -> io::Result<()>,
}

impl KnownJob {
    pub(crate) fn of<J: Job>() -> Self {
        Self {
            name: J::NAME,
            needs_isolation: J::NEEDS_ISOLATION,
            prepare: prepare_job::<J>,
            serve: serve_job::<J>,
        }
    }
}

/// The worker's end of the socket.
struct Socket<'s>(BufReader<&'s UnixStream>);

impl Socket<'_> {
    fn send(&self, message: &impl Serialize) -> io::Result<()> {
        send(*self.0.get_ref(), message)
    }

    fn receive_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(line)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_str(&self.receive_line()?)?)
    }
}

/// Makes this process a worker that knows `jobs`, until the kit hangs up.
pub(crate) fn serve(jobs: &[KnownJob]) -> io::Result<()> {
    let progress = Progress::default();
    let (stream, activity) = platform::become_worker(progress.clone())?;
    let socket = &mut Socket(BufReader::new(&stream));
    let listener = breadcrumb::activity_writer(activity);
    Progress::counting(Some(&progress), || scope::listen(listener, || obey(jobs, socket)))
}

fn obey(jobs: &[KnownJob], socket: &mut Socket<'_>) -> io::Result<()> {
    match socket.receive()? {
        Order::List(source) => list(&source, socket),
        Order::Run { job_name, assignment } => {
            let job = jobs.iter().find(|job| job.name == job_name);
            run(job.ok_or(io::ErrorKind::Unsupported)?, *assignment, socket)
        }
    }
}

/// Loads `source`, and tells the kit how that went. A failure is the end of the worker.
fn load(source: &PluginSource, socket: &Socket<'_>) -> io::Result<Extension<'static>> {
    let loaded = source.load();
    socket.send(&loaded.as_ref().map(|_| ()))?;
    loaded.map_err(io::Error::other)
}

fn list(source: &PluginSource, socket: &Socket<'_>) -> io::Result<()> {
    if !source.is_script() {
        // A stray write while it loads is for `memory.bounds` to report, with its line.
        watch_heap_of_worker(DeviceKind::Cpu);
        prepare_for_library(None);
    }
    let library = load_without_traps(|| load(source, socket))?;
    let plugins = library.plugins.iter().map(|plugin| plugin.declare()).collect();
    socket.send(&Listing { plugins, libraries: new_libraries(source, &mut HashSet::new()) })
}

/// The loaded libraries, or source files of a script, that are not `known`. They are from now on.
fn new_libraries(source: &PluginSource, known: &mut HashSet<OsString>) -> Vec<OsString> {
    let loaded = source.language().map_or_else(loaded_libraries, Language::source_files);
    let paths = loaded.into_iter().map(OsString::from);
    paths.filter(|path| known.insert(path.clone())).collect()
}

fn run(job: &KnownJob, assignment: Assignment, socket: &mut Socket<'_>) -> io::Result<()> {
    // The job is read first, so that the kit is never kept sending while a library hangs.
    let job_json = socket.receive_line()?;
    // The hooks are not in place in the worker of a script.
    let has_hooks = !assignment.source.is_script();
    if has_hooks {
        (job.prepare)(&job_json, assignment.device)?;
    }
    // The library may look for the driver as it loads.
    let admitted = match assignment.device {
        DeviceKind::Emulated => emulation::admit_process(),
        DeviceKind::Cpu | DeviceKind::Cuda => Ok(()),
    };
    if has_hooks {
        prepare_for_library(assignment.variation);
    }
    let load_source = || load(&assignment.source, socket);
    let (library, loading) = if job.needs_isolation {
        let (library, loading) = LoadingEffects::of(load_source);
        (library, Some(loading))
    } else {
        (load_without_traps(load_source), None)
    };
    let library = library?;
    if let Err(cause) = admitted {
        return socket.send(&Err::<(), _>(JobError::Plugin(cause.into())));
    }

    let plugin = match assignment.source.plugin(&library, &assignment.plugin) {
        Ok(plugin) => plugin,
        Err(gone) => return socket.send(&Err::<(), _>(JobError::Plugin(gone))),
    };
    if assignment.names_every_env {
        scope::name_every_env();
    }
    let context = Context {
        plugin,
        extras: Extras { extension: library, arrays: Vec::new() },
        options: assignment.options.clone(),
        device: assignment.device,
        own_process: Some(OwnProcess { loading, assignment }),
    };
    (job.serve)(&job_json, &context, socket)
}

fn prepare_job<J: Job>(json: &str, device: DeviceKind) -> io::Result<()> {
    let job: J = serde_json::from_str(json)?;
    job.prepare_worker(device);
    Ok(())
}

fn serve_job<J: Job>(json: &str, context: &Context<'_>, socket: &mut Socket<'_>) -> io::Result<()> {
    let job: J = serde_json::from_str(json)?;
    let started = job.start(context);
    socket.send(&started.as_ref().map(|_| ()))?;
    let Ok(handler) = started else { return Ok(()) };
    let source = &context.own_process.as_ref().expect("this is a worker").assignment.source;
    let mut known_libraries = HashSet::new();
    loop {
        let request = socket.receive()?;
        let start = Instant::now();
        let answer = handler(request);
        let duration = start.elapsed();
        let new_libraries = new_libraries(source, &mut known_libraries);
        socket.send(&Reply { answer, duration, has_lost_gpu: Cuda::is_lost(), new_libraries })?;
    }
}

/// Says that this process is a worker, which one plugin has to itself. Only a worker makes one.
pub(in crate::runner) struct OwnProcess {
    /// This is `None` for a job that needs no isolation.
    loading: Option<LoadingEffects>,
    assignment: Assignment,
}

impl OwnProcess {
    /// The batches that the process which started this one has searched for.
    pub(in crate::runner) fn batches(&self) -> Option<&[Batch; 2]> {
        self.assignment.batches.as_ref()
    }

    /// Lets the checks of `subject` see what only a process of its own can show.
    pub(in crate::runner) fn hand_over<'a>(&self, subject: Subject<'a>) -> Subject<'a> {
        let batches = subject.searched_batches().or(self.batches()).cloned();
        let assignment = Assignment { batches, ..self.assignment.clone() };
        let needs_one_thread = assignment.names_every_env || assignment.source.is_script();
        let subject = if needs_one_thread { subject.on_one_thread() } else { subject };
        let Some(loading) = self.loading.clone() else { return subject };
        let heap_assignment = assignment.clone();
        let isolation = Isolation {
            loading,
            run_in_new_process: Box::new(move |request| {
                run_in_new_process(&assignment, request).map_err(JobError::into_any_finding)
            }),
            watch_heap_in_new_process: Box::new(move |request| {
                watch_heap_in_new_process(&heap_assignment, request)
                    .map_err(JobError::into_any_finding)
            }),
        };
        platform::isolate(self, subject, isolation)
    }
}

fn run_in_new_process(
    assignment: &Assignment,
    request: &FingerprintRequest,
) -> Result<Vec<Fingerprint>, JobError> {
    let job = FingerprintJob(request.clone());
    let assignment = Assignment { variation: request.variation, ..assignment.clone() };
    InWorker::new(&job, assignment)?.ask(())
}

fn watch_heap_in_new_process(
    assignment: &Assignment,
    request: &HeapRequest,
) -> Result<HeapReport, JobError> {
    InWorker::new(&HeapJob(request.clone()), assignment.clone())?.ask(())
}
