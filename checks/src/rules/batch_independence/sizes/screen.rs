//! Screens many envs for any fault in one run, with all changed that must not matter.

use scrutineer_host::DeviceKind;
use scrutineer_host::device::{Order, Poison, Settings, Unwritten};

use crate::probes::batches::shuffled_envs;
use crate::probes::compare::find_difference;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::row::Row;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;

/// Runs the envs of `want` again: shuffled, over poison, and except on a GPU with their
/// threads reversed. Gives an env of `want` that then differs, or has a bad count or padding.
pub(super) fn suspect_env(brief: &Subject<'_>, want: &Snapshot) -> Result<Option<usize>, Finding> {
    let unwritten = Some(Unwritten::all(Poison::First));
    let settings = Settings { unwritten, ..brief.devices.settings() };
    let device = match brief.devices.kind()? {
        DeviceKind::Cpu | DeviceKind::Emulated => {
            brief.devices.ordered_with(Order::Backwards, settings)?
        }
        DeviceKind::Cuda => brief.devices.with(settings)?,
    };
    let order = shuffled_envs(want.batch());
    let shuffled = want.batch().pick(order.iter().copied());
    let got = match Trial::new(brief, &device, &shuffled).and_then(|mut trial| trial.play()) {
        Ok(got) => got,
        Err(finding) => return Ok(Some(order[finding.at.env.unwrap_or(0) % order.len()])),
    };

    let pairs = || order.iter().copied().enumerate();
    if find_difference(brief, &got, want, pairs())?.is_some() {
        for pair in pairs() {
            if find_difference(brief, &got, want, [pair])?.is_some() {
                return Ok(Some(pair.1));
            }
        }
    }
    let is_bad = |env: usize| got.rows(env).any(|row| has_bad_count_or_padding(&got, env, row));
    Ok(pairs().find(|&(env, _)| is_bad(env)).map(|(_, env)| env))
}

fn has_bad_count_or_padding(frame: &Snapshot, env: usize, row: Row<'_>) -> bool {
    let Some(count) = &row.layout.count else { return false };
    let Some(real_len) = frame.real_len(row.layout, env) else { return true };
    let found = frame.count_row(row.layout, env).map(|row| row.number() as usize);
    let least = if frame.is_valid(env) { *count.bounds.start() } else { 0 };
    if found.is_some_and(|found| found < least || found > *count.bounds.end()) {
        return true;
    }
    row.layout.padding.is_some_and(|padding| row.first_other(real_len, &padding).is_some())
}
