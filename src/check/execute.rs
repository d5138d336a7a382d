//! Takes one plugin through its devices, and judges its run as a whole.

use std::thread;

use scrutineer_checks::internal::{CONSTRUCT, Coverage, CudaUse, DRIFT};
use scrutineer_checks::{Check, Finding, FindingKind, Units, Verdict};
use scrutineer_host::device::emulation;
use scrutineer_host::{DeviceKind, threads};

use super::causes::name_root_causes;
use super::device_run::{Case, Checked, DeviceRun};
use super::digests::Recordings;
use super::job::find_cuda_use;
use super::missed::why_not_compared;
use super::placement::Placement;
use super::shrink::TimeBudget;
use super::unrun::why_cuda_did_not_run;
use super::{CheckJob, CheckPlan};
use crate::error::Error;
use crate::report::CheckResult;
use crate::runner::Runner;

/// The usual envs of an interpreted environment, each of which is costly to make.
const INTERPRETED_ENVS: usize = 4;

impl CheckPlan<'_> {
    /// Checks one plugin on each device, and adds an error if nothing was exercised or the
    /// plugin was rebuilt meanwhile.
    pub(crate) fn check_plugin(&self, runner: &Runner<'_>) -> Result<Vec<CheckResult>, Error> {
        let mut options = self.config.options.for_plugin(runner.plugin());
        if runner.plugin().interpreted && runner.plugin().is_environment {
            options.envs.get_or_insert(INTERPRETED_ENVS);
        }
        let on_cpu = DeviceRun {
            plan: self,
            runner,
            job: &CheckJob { recordings: self.recordings_of(&runner.plugin().name) },
            options: &options,
            device: DeviceKind::Cpu,
            shrink_time: &TimeBudget::default(),
        };
        let (placement, Checked { mut results, coverage }) = PluginRun { on_cpu }.run()?;

        let not_compared = why_not_compared(self, runner, &placement).map(Finding::fell_short);
        if not_compared.is_some() {
            results.retain(|result| result.check != DRIFT);
        }
        let drift_verdict = not_compared.map(|finding| Verdict::new(DRIFT, Err(finding)));
        let last_device = *self.devices.kinds.last().expect("a run has a device");
        let on_last_device = |verdict| Case::of(runner, last_device).result(verdict);
        let unexercised = match why_cuda_did_not_run(self, runner, &placement, &results) {
            Some(finding) => {
                let verdict = Verdict::new(Coverage::CHECK, Err(finding));
                Some(Case::of(runner, DeviceKind::Emulated).result(verdict))
            }
            None => coverage.verdict().map(on_last_device),
        };
        let rebuilt = rebuild_verdict(runner).map(on_last_device);
        for result in
            [drift_verdict.map(on_last_device), unexercised, rebuilt].into_iter().flatten()
        {
            self.config.announce_result(&result);
            results.push(result);
        }
        name_root_causes(&mut results, &self.checks.of(runner.plugin()));
        Ok(results)
    }

    /// The part of the digests that is about one plugin, so that a worker is sent no more.
    fn recordings_of(&self, plugin: &str) -> Option<Recordings> {
        let all = self.checks.digests.as_ref()?.recordings();
        let own = all.iter().filter(|(name, _)| *name == plugin);
        Some(own.map(|(name, recording)| (name.clone(), recording.clone())).collect())
    }
}

/// An `error`, if the plugin's checks did not all run on one build.
fn rebuild_verdict(runner: &Runner<'_>) -> Option<Verdict> {
    let build = runner.build();
    let path = &build.replaced_file()?.path;
    let message = format!(
        "{path} has been replaced since the library was opened, so no one build was judged: run \
         the checks again"
    );
    let finding = Finding::new(FindingKind::Incomplete, message);
    Some(Verdict::new(CheckResult::COMPLETENESS, Err(finding)))
}

/// The checks of one plugin on all its devices.
struct PluginRun<'a> {
    on_cpu: DeviceRun<'a>,
}

impl<'a> PluginRun<'a> {
    fn run(&self) -> Result<(Placement, Checked), Error> {
        let plan = self.on_cpu.plan;
        let placement = Placement::on(&plan.devices.kinds);
        let mut checked = Checked::default();
        // A run that only loads a library must not set its plugins up.
        if !plan.checks.registry.iter().any(|check| plan.checks.selection.reports(check.name())) {
            return Ok((placement, checked));
        }
        if self.on_cpu.runner.plugin().interpreted {
            let placement = Placement::on(&[DeviceKind::Cpu]);
            let checked = self.on(DeviceKind::Cpu, &placement)?;
            return Ok((placement, checked));
        }
        if plan.has_default_devices() {
            return self.on_default_devices();
        }
        if plan.devices.kinds == [DeviceKind::Cpu] {
            checked = self.on_cpu_alone(&placement)?;
        } else {
            for device in placement.devices() {
                checked.append(self.on(device, &placement)?);
            }
        }
        Ok((placement, checked))
    }

    fn checks_on(&self, device: DeviceKind, placement: &Placement) -> Vec<&'a Check<Units>> {
        self.on_cpu.plan.checks_on(self.on_cpu.runner.plugin(), placement, device)
    }

    fn on(&self, device: DeviceKind, placement: &Placement) -> Result<Checked, Error> {
        let run = DeviceRun { device, ..self.on_cpu };
        let checks = self.checks_on(device, placement);
        if device == DeviceKind::Emulated {
            if checks.is_empty() {
                return Ok(Checked::default());
            }
            if let Some(reason) = &placement.emulator_absence {
                return Ok(run.skip_all(&checks, reason));
            }
        }
        run.session(&checks, |session| Ok(run.judge_all(session, run.scorer(), &checks)))
    }

    /// Marks the results if they are only of the twin of hand-written CUDA code.
    fn on_cpu_alone(&self, placement: &Placement) -> Result<Checked, Error> {
        let run = &self.on_cpu;
        let checks = self.checks_on(DeviceKind::Cpu, placement);
        run.session(&checks, |session| {
            let mut checked = run.judge_all(session, run.scorer(), &checks);
            if can_run_again(&checked.results) && find_cuda_use(session) == CudaUse::WithTwin {
                for result in &mut checked.results {
                    result.only_twin = true;
                }
            }
            Ok(checked)
        })
    }

    /// Learns on the CPU what CUDA code the plugin has, and gives it the devices that suit that.
    fn on_default_devices(&self) -> Result<(Placement, Checked), Error> {
        let run = &self.on_cpu;
        let real_devices = &run.plan.devices.kinds;
        let usual_checks = self.checks_on(DeviceKind::Cpu, &Placement::on(real_devices));
        let (placement, mut checked, emulated) = run.session(&usual_checks, |session| {
            let mut scorer = run.scorer();
            // `construct` is about the first instance of a process.
            let construct = usual_checks.first().filter(|check| check.name() == CONSTRUCT);
            let constructed = construct.map(|check| run.judge(session, &mut scorer, check));
            let can_run = can_run_again(constructed.as_slice());
            let cuda = match can_run.then(|| find_cuda_use(session)) {
                // The same code would only fail again.
                Some(CudaUse::Translated) if scorer.is_blocked() => CudaUse::Nothing,
                Some(CudaUse::Unknown) if self.is_all_translated_on_emulator()? => {
                    CudaUse::Translated
                }
                found => found.unwrap_or(CudaUse::Nothing),
            };
            let placement = Placement::by_default(real_devices, cuda);
            self.revise_plan(&placement);

            let (checked, emulated) = self.beside_emulator(&placement, || {
                if !placement.has_all_checks_on(DeviceKind::Cpu) {
                    return Checked::default();
                }
                constructed.iter().for_each(|result| run.plan.config.announce_result(result));
                let mut rest = self.checks_on(DeviceKind::Cpu, &placement);
                rest.retain(|check| check.name() != CONSTRUCT);
                let mut checked = run.judge_all(session, scorer, &rest);
                checked.results.splice(..0, constructed);
                checked
            })?;
            Ok((placement, checked, emulated))
        })?;

        if placement.has_all_checks_on(DeviceKind::Cuda) {
            checked.append(self.on(DeviceKind::Cuda, &placement)?);
        }
        match emulated {
            Some(emulated) => checked.append(emulated),
            None if placement.uses_emulator() => {
                checked.append(self.on(DeviceKind::Emulated, &placement)?);
            }
            None => {}
        }
        Ok((placement, checked))
    }

    /// Whether a plugin that asks for its device runs only translated kernels on CUDA.
    fn is_all_translated_on_emulator(&self) -> Result<bool, Error> {
        if emulation::absence().is_some() {
            return Ok(false);
        }
        let run = DeviceRun { device: DeviceKind::Emulated, ..self.on_cpu };
        run.session(&[], |session| Ok(find_cuda_use(session) == CudaUse::Translated))
    }

    /// Calls `on_cpu`. If the plugin runs in workers, any checks on the emulator run meanwhile,
    /// and this gives those too.
    fn beside_emulator(
        &self,
        placement: &Placement,
        on_cpu: impl FnOnce() -> Checked,
    ) -> Result<(Checked, Option<Checked>), Error> {
        if !placement.uses_emulator() || !self.on_cpu.runner.has_workers(self.on_cpu.options) {
            return Ok((on_cpu(), None));
        }
        thread::scope(|scope| {
            let emulate = || self.on(DeviceKind::Emulated, placement);
            let emulating = threads::try_spawn(scope, emulate).map_err(Error::Worker)?;
            let checked = on_cpu();
            Ok((checked, Some(threads::join(emulating)?)))
        })
    }

    fn revise_plan(&self, placement: &Placement) {
        let DeviceRun { plan, runner, .. } = self.on_cpu;
        let actual = plan.count_results(runner.plugin(), placement);
        plan.config.revise_plan(plan.result_count(runner.plugin()), actual);
    }
}

/// Whether none of `results` is a crash or a hang, which another run would meet again.
fn can_run_again(results: &[CheckResult]) -> bool {
    let mut kinds = results.iter().filter_map(|result| result.kind);
    !kinds.any(|kind| matches!(kind, FindingKind::Crashed | FindingKind::TimedOut))
}
