//! Checks that a component with too little capacity cuts its output short, and says so.

use scrutineer_host::check_value;
use scrutineer_sdk::Param;

use crate::probes::batches::usable_batches;
use crate::probes::digests::with_all_frames;
use crate::probes::locate::{locate, written_by};
use crate::registry::{Check, Finding, Judgement, Pass, fail_at};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::{Baseline, RunConfig};
use crate::subject::course::player::Player;
use crate::subject::run::baseline_of;
use crate::subject::snapshot::Snapshot;

/// The field by which a component says that it cut an env short.
const TRUNCATED: &str = "truncated";

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("capacity.clamp", run)
        .only_for(is_component)
        .rule(
            "With too little capacity, each env stays within its own rows, and one that was cut \
             short says so.",
        )
        .method(
            "Divides each capacity parameter by 4 until an env fills it. Counts must fit, each \
             env must equal itself run alone, no buffer may be overrun, and a field `truncated` \
             must be set for an env that had more with the usual capacity.",
        )
        .reach("For each capacity, an env that it cuts short, or else its least legal value.")
        .cure(
            "Clamp each count to the row's length before writing, and set `truncated` where that \
             took something away.",
        )
        .skipped("When no parameter is declared a capacity, or no env fills the least.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let [batch, _] = usable_batches(subject)?;
    let mut tried = Vec::new();
    let mut clamped = Vec::new();
    for (param, usual) in subject.unit().params().filter(|(param, _)| param.is_capacity) {
        tried.push(format!("`{}`", param.name));
        for capacity in smaller_capacities(param, usual) {
            let setting = format!("`{}` at {capacity}", param.name);
            let is_cut_short = judge_capacity(subject, batch, param, capacity)
                .map_err(|finding| finding.when(format_args!("with {setting}")))?;
            if is_cut_short {
                clamped.push(setting);
                break;
            }
        }
    }
    if tried.is_empty() {
        skip!("no parameter is declared a capacity");
    }
    if clamped.is_empty() {
        skip!("no env fills the least {}", tried.join(" or "));
    }
    let note = format!("clamped to {}", clamped.join(", "));
    Ok(Pass::new(note).with_count("parameters", clamped.len()))
}

/// The legal values that are left by dividing `usual` by 4 again and again, down to the minimum.
fn smaller_capacities(param: &Param, usual: f64) -> Vec<f64> {
    let quarter = |capacity: f64| (capacity / 4.0).floor().max(param.min.unwrap_or(1.0));
    let mut capacities = Vec::new();
    let mut capacity = usual;
    while quarter(capacity) < capacity {
        capacity = quarter(capacity);
        if check_value(param, capacity).is_ok() {
            capacities.push(capacity);
        }
    }
    capacities
}

/// Judges `batch` with `param` at `capacity`, and says whether an env was cut short.
fn judge_capacity(
    subject: &Subject<'_>,
    batch: &Batch,
    param: &Param,
    capacity: f64,
) -> Result<bool, Finding> {
    let subject = &with_all_frames(subject);
    let config = RunConfig { param: Some((param.name.clone(), capacity)), ..batch.into() };
    let small = baseline_of(subject, config)?;
    let usual = subject.baseline(batch)?;
    for env in batch.spaced_envs() {
        judge_alone(subject, &small, env)?;
    }
    let mut is_cut_short = false;
    for (frame, usual_frame) in small.snapshot.paired_frames(&usual.snapshot) {
        for env in frame.valid_envs() {
            is_cut_short |= judge_env(subject, frame, usual_frame, env)?;
        }
    }
    Ok(is_cut_short)
}

/// Runs one env of `small` alone, where a write past its row is a write past the buffer.
fn judge_alone(subject: &Subject<'_>, small: &Baseline, env: usize) -> Result<(), Finding> {
    let batch = &small.config.batch;
    let config = RunConfig { batch: batch.pick([env]), ..small.config.clone() };
    let mut player = Player::blocking(subject, config)?;
    let alone = player.play(&player.usual_script())?;
    for (layout, buffer) in player.result()?.iter() {
        if let Some(index) = player.stream.overrun(buffer)? {
            let writers = written_by(subject, layout);
            let at = writers.location().in_env(subject.locate_env(batch, env)).at_index(index);
            let env = subject.name_env(batch, env);
            let name = &layout.name;
            fail_at!(at, "{env} alone wrote element {index} of `{name}`, past its row{writers}");
        }
    }
    subject.expect_same(&alone, small, [(0, env)], "an env alone differs from itself in a batch")
}

/// Judges one env's counts and its flag, and says whether it was cut short.
fn judge_env(
    subject: &Subject<'_>,
    frame: &Snapshot,
    usual_frame: &Snapshot,
    env: usize,
) -> Result<bool, Finding> {
    let mut cut_field = None;
    let mut has_count = false;
    let mut has_full_row = false;
    for (layout, usual_layout) in frame.layouts().zip(usual_frame.layouts()) {
        let Some(count) = frame.count_row(layout, env) else { continue };
        let Some(len) = frame.real_len(layout, env) else {
            let text = format!(
                "{} is {}, but `{}` has room for {}",
                count.place(0),
                count.value(0),
                layout.name,
                layout.shape[0]
            );
            return Err(locate(subject, frame, env, count.layout, count.fault(0, text)));
        };
        let usual_len = usual_frame.real_len(usual_layout, env);
        if cut_field.is_none() && usual_len.is_some_and(|usual_len| usual_len > len) {
            cut_field = Some(&layout.name);
        }
        has_count = true;
        has_full_row |= len == layout.row_len();
    }

    let Some((flag_layout, flags)) = frame.real::<bool>(TRUNCATED, env) else {
        return Ok(cut_field.is_some());
    };
    let is_truncated = flags.contains(&true);
    if let Some(field) = cut_field {
        if !is_truncated {
            let fault = format!("`{field}` was cut short, but `{TRUNCATED}` is false");
            return Err(locate(subject, frame, env, flag_layout, fault));
        }
        return Ok(true);
    }
    if is_truncated && has_count && !has_full_row {
        let fault = format!("`{TRUNCATED}` is true, but no row is full");
        return Err(locate(subject, frame, env, flag_layout, fault));
    }
    let usual_flags = usual_frame.real::<bool>(TRUNCATED, env);
    let is_usually_truncated = usual_flags.is_some_and(|(_, flags)| flags.contains(&true));
    Ok(is_truncated && !is_usually_truncated)
}
