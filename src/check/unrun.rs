//! Keeps CUDA code that nothing ran from being green.

use scrutineer_checks::internal::CONSTRUCT;
use scrutineer_checks::{Finding, FindingKind};
use scrutineer_host::DeviceKind;

use super::CheckPlan;
use super::placement::Placement;
use crate::report::CheckResult;
use crate::runner::Runner;

/// An error, if the plugin has CUDA code that no GPU was there to run and the emulator did not.
pub(super) fn why_cuda_did_not_run(
    plan: &CheckPlan<'_>,
    runner: &Runner<'_>,
    placement: &Placement,
    results: &[CheckResult],
) -> Option<Finding> {
    let has_twin = placement.has_all_checks_on(DeviceKind::Cpu);
    let error = |cause: &str| {
        let way_out =
            if has_twin { ". To check only the CPU twin, pass `--device cpu`" } else { "" };
        Finding::Error(format!(
            "neither a GPU nor the emulator ran its CUDA code: {cause}{way_out}"
        ))
    };
    if let Some(absence) = &placement.emulator_absence {
        let is_missed = placement.depends_on_emulator && would_emulate(plan, runner, has_twin);
        return is_missed.then(|| error(absence));
    }
    let takes_the_place_of_a_gpu = placement.has_all_checks_on(DeviceKind::Emulated)
        && !placement.has_all_checks_on(DeviceKind::Cuda);
    if !takes_the_place_of_a_gpu {
        return None;
    }
    let is_stopped = |result: &&CheckResult| match result.kind {
        Some(FindingKind::NotEmulated) => true,
        Some(FindingKind::NothingToCheck) => {
            placement.depends_on_emulator && result.check == CONSTRUCT
        }
        _ => false,
    };
    let mut emulated = results.iter().filter(|result| result.device == DeviceKind::Emulated);
    let stopped = emulated.find(is_stopped)?;
    Some(error(&stopped.message).at(stopped.at.clone()))
}

/// Whether the emulator would have run any check of the plugin.
fn would_emulate(plan: &CheckPlan<'_>, runner: &Runner<'_>, has_twin: bool) -> bool {
    let both = [DeviceKind::Cpu, DeviceKind::Emulated];
    let placement = Placement::on(if has_twin { &both } else { &both[1..] });
    let checks = plan.checks_on(runner.plugin(), &placement, DeviceKind::Emulated);
    checks.iter().any(|check| plan.checks.selection.runs(check.name()))
}
