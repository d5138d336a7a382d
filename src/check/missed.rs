//! Finds the recorded plugins that a run does not compare with their digests.
//!
//! A run may rightly check only some of them. It is at fault only if a plugin is gone from where it
//! was recorded.

use std::path::{self, Path, PathBuf};

use scrutineer_checks::Finding;
use scrutineer_checks::internal::{DRIFT, Recording};
use scrutineer_host::DeviceKind;

use super::placement::Placement;
use super::{CheckPlan, Digests};
use crate::runner::Runner;

/// The recordings that a run leaves out.
#[derive(Default)]
pub(super) struct Missed {
    /// The plugins that are gone, each with a finding that says from where.
    pub(super) gone: Vec<(String, Finding)>,
    /// The plugins that may just not have been asked for.
    others: Vec<String>,
}

impl Missed {
    /// `runners` are all the plugins of the run's targets.
    pub(super) fn of(plan: &CheckPlan<'_>, runners: &[&Runner<'_>]) -> Self {
        let mut missed = Self::default();
        let Some(digests) = &plan.checks.digests else { return missed };
        if !plan.checks.selection.runs(DRIFT) {
            return missed;
        }
        for name in digests.recordings().keys() {
            if runners.iter().any(|runner| runner.plugin().name == *name) {
                continue;
            }
            match why_gone(name, digests, runners, &plan.config.target_folders) {
                Some(cause) if plan.config.options.selects(name) => {
                    missed.gone.push((name.clone(), Finding::fell_short(cause)));
                }
                _ => missed.others.push(name.clone()),
            }
        }
        missed
    }

    /// A note that names the recorded plugins that were not asked for, if there are any.
    pub(super) fn note(&self) -> Option<String> {
        let names = self.others.join("`, `");
        let note = format!("the digests also hold `{names}`, which this run did not check");
        (!self.others.is_empty()).then_some(note)
    }
}

/// Why a plugin of the run is not compared on any device, unless the user has chosen that.
pub(super) fn why_not_compared(
    plan: &CheckPlan<'_>,
    runner: &Runner<'_>,
    placement: &Placement,
) -> Option<String> {
    let name = &runner.plugin().name;
    let recording = plan.checks.digests.as_ref()?.recordings().get(name)?;
    if !plan.checks.selection.runs(DRIFT) {
        return None;
    }
    let device = recording.device();
    if !Recording::suits(runner.plugin()) {
        return Some(format!(
            "`{name}` was recorded, but is no longer a generator or an environment. If that is \
             meant, remove it from the digests"
        ));
    }
    if !plan.has_default_devices() || placement.has_all_checks_on(device) {
        return None;
    }
    if device == DeviceKind::Emulated {
        return Some(format!(
            "`{name}` was recorded on {device}, which does not get its checks by default here: \
             pass `--device {device}`, or `--skip {DRIFT}`"
        ));
    }
    Some(format!(
        "`{name}` was recorded on {device}, and there is no such device here: record it on this \
         one too, or pass `--skip {DRIFT}`"
    ))
}

/// Why a recorded plugin that the run lacks counts as gone, if it does.
fn why_gone(
    name: &str,
    digests: &Digests,
    runners: &[&Runner<'_>],
    folders: &[PathBuf],
) -> Option<String> {
    let recorded_library = digests.library_of(name)?;
    let moved = places_after_moves(recorded_library, digests, runners);
    let places = [&[recorded_library.to_owned()], moved.as_slice()].concat();
    let checked: Vec<_> = runners.iter().filter_map(|runner| runner.origin().library()).collect();
    let is_checked = |place: &&PathBuf| checked.iter().any(|path| is_same_file(path, place));
    let what_happened = if let Some(library) = places.iter().find(is_checked) {
        format!("{} no longer has it", library.display())
    } else if let Some(folder) = folders.iter().find(|folder| lacks_one_of(folder, &moved)) {
        format!("{} does not have that library", folder.display())
    } else if !checked.is_empty() && !places.iter().any(|place| place.exists()) {
        "that library is gone".to_owned()
    } else {
        return None;
    };
    Some(format!(
        "`{name}` was recorded from {}, but {what_happened}. If that is meant, remove it from the \
         digests, or name the plugins to check with `--subject`",
        recorded_library.display()
    ))
}

/// Where a recorded library would be now, had it moved together with each library of the run.
fn places_after_moves(library: &Path, digests: &Digests, runners: &[&Runner<'_>]) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for runner in runners {
        if let Some(then) = digests.library_of(&runner.plugin().name)
            && let Some(now) = runner.origin().library()
        {
            places.extend(moved_with(library, then, now));
        }
    }
    places
}

/// Where `path` is if it has moved together with a file that was at `then`, and is at `now`.
fn moved_with(path: &Path, then: &Path, now: &Path) -> Option<PathBuf> {
    if path == then {
        return Some(now.to_owned());
    }
    let now = path::absolute(now).ok()?;
    let mut folders = then.ancestors().zip(now.ancestors());
    folders.find_map(|(then, now)| Some(now.join(path.strip_prefix(then).ok()?)))
}

/// Whether one of `places` lies in `folder`, and has no file.
fn lacks_one_of(folder: &Path, places: &[PathBuf]) -> bool {
    let mut absent = places.iter().filter(|place| !place.exists());
    absent.any(|place| place.ancestors().any(|above| is_same_file(above, folder)))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}
