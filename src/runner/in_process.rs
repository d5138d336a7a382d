//! Runs a job on a linked plugin, in this process.

use std::time::{Duration, Instant};

use parking_lot::ReentrantMutex;
use scrutineer_checks::Finding;
use scrutineer_host::DeviceKind;
use scrutineer_host::device::emulation;

use super::watchdog::Watchdog;
use super::{Context, Handler, Job, JobError, Session};
use crate::error::Error;

/// Runs `body` while no other thread of the kit uses the GPU.
///
/// A plugin may rightly wait for the whole context while it builds, and that would invalidate a
/// graph that a parallel test is recording.
pub(super) fn with_gpu_lock<T>(body: impl FnOnce() -> T) -> T {
    static GPU: ReentrantMutex<()> = ReentrantMutex::new(());
    let _turn = GPU.lock();
    body()
}

/// Runs `body`, which uses `device` in this process. Only during it does the calling thread see
/// the emulator, so that no other test takes that for a GPU.
pub(crate) fn using_device<T>(device: DeviceKind, body: impl FnOnce() -> T) -> Result<T, Finding> {
    match device {
        DeviceKind::Cpu => Ok(body()),
        DeviceKind::Cuda => Ok(with_gpu_lock(body)),
        DeviceKind::Emulated => Ok(with_gpu_lock(|| emulation::admitting(body))?),
    }
}

/// A job in this process. All plugin code runs under the watchdog, and [`using_device`].
pub(super) struct InProcess<'a, J: Job> {
    job: &'a J,
    context: &'a Context<'a>,
    plugin_name: &'a str,
    watchdog: Watchdog,
    /// The job once it has started, or how the plugin kept it from starting.
    started: Option<Result<Handler<'a, J>, Finding>>,
    last_duration: Duration,
}

impl<'a, J: Job> InProcess<'a, J> {
    pub(super) fn new(
        job: &'a J,
        context: &'a Context<'a>,
        plugin_name: &'a str,
    ) -> Result<Self, Error> {
        let watchdog = Watchdog::start(context.options.timeout()?).map_err(Error::Worker)?;
        let last_duration = Duration::ZERO;
        Ok(Self { job, context, plugin_name, watchdog, started: None, last_duration })
    }

    fn guarded<T>(&self, description: String, body: impl FnOnce() -> T) -> Result<T, Finding> {
        // The wait for the lock must not count against the plugin's time.
        using_device(self.context.device, || self.watchdog.watch(description, body))
    }

    fn take_handler(&mut self) -> Result<Handler<'a, J>, JobError> {
        match self.started.take() {
            Some(started) => Ok(started?),
            None => {
                let description = format!("setting up `{}`", self.plugin_name);
                self.guarded(description, || self.job.start(self.context))?
            }
        }
    }
}

impl<J: Job> Session<J> for InProcess<'_, J> {
    fn start(&mut self) -> Result<(), Error> {
        self.started = Some(match self.take_handler() {
            Ok(handler) => Ok(handler),
            Err(error) => Err(error.into_finding()?),
        });
        Ok(())
    }

    fn ask(&mut self, request: J::Request) -> Result<J::Answer, JobError> {
        self.last_duration = Duration::ZERO;
        let handler = self.take_handler()?;
        let what = self.job.describe(&request);
        let description = format!("{what} of `{}` on {}", self.plugin_name, self.context.device);
        let start = Instant::now();
        let answer = self.guarded(description, || handler(request));
        self.last_duration = start.elapsed();
        self.started = Some(Ok(handler));
        answer?
    }

    fn last_duration(&self) -> Duration {
        self.last_duration
    }

    fn give_up_at(&mut self, deadline: Instant) {
        self.watchdog.cancel_at(deadline);
    }

    fn restart(&mut self) {
        // What the job has kept may hold plugin code and device memory.
        if let Some(started) = self.started.take() {
            let _ = self.guarded(format!("dropping `{}`", self.plugin_name), || drop(started));
        }
    }
}

impl<J: Job> Drop for InProcess<'_, J> {
    fn drop(&mut self) {
        self.restart();
    }
}
