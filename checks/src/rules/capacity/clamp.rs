use scrutineer_host::check_value;
use scrutineer_sdk::Param;

use crate::probes::batches::usable_batches;
use crate::probes::locate::{locate, written_by};
use crate::registry::{Check, Finding, Outcome, fail_at};
use crate::rules::{Units, is_component};
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::course::player::Player;
use crate::subject::run::baseline_of;
use crate::subject::snapshot::Snapshot;

pub(crate) fn check() -> Check<Units> {
    Check::new("capacity.clamp", run)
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
        .cure(
            "Clamp each count to the row's length before writing, and set `truncated` where that \
             took something away.",
        )
        .skipped("When no parameter is declared a capacity, or no env fills the least.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [batch, _] = usable_batches(subject)?;
    let (mut tried, mut clamped) = (Vec::new(), Vec::new());
    for (param, usual) in subject.unit().params().filter(|(param, _)| param.is_capacity) {
        tried.push(format!("`{}`", param.name));
        let shrink = |&room: &f64| {
            Some((room / 4.0).floor().max(param.min.unwrap_or(1.0))).filter(|&less| less < room)
        };
        for room in std::iter::successors(shrink(&usual), shrink)
            .filter(|&it| check_value(param, it).is_ok())
        {
            let situation = format!("with `{}` at {room}", param.name);
            let judged = judge(subject, batch, param, room);
            if judged.map_err(|it| it.when(&situation))? {
                clamped.push(format!("`{}` at {room}", param.name));
                break;
            }
        }
    }
    match (&tried[..], &clamped[..]) {
        ([], _) => skip!("no parameter is declared a capacity"),
        (_, []) => skip!("no env fills the least {}", tried.join(" or ")),
        _ => Ok(format!("clamped to {}", clamped.join(", "))),
    }
}

/// Says whether an env was cut short.
fn judge(subject: &Subject<'_>, batch: &Batch, param: &Param, room: f64) -> Result<bool, Finding> {
    let config =
        |batch: &Batch| RunConfig { param: Some((param.name.clone(), room)), ..batch.into() };
    let (small, usual) = (baseline_of(subject, config(batch))?, subject.baseline(batch)?);
    for env in batch.spaced_envs() {
        let mut player = Player::blocking(subject, config(&batch.pick([env])))?;
        let alone = player.play(&player.usual_script())?;
        for (layout, buffer) in player.result()?.iter() {
            if let Some(index) = player.stream.overrun(buffer)? {
                let writers = written_by(subject, layout);
                let at = writers.location().in_env(subject.locate_env(batch, env)).at_index(index);
                let env = subject.name_env(batch, env);
                let name = &layout.name;
                fail_at!(
                    at,
                    "{env} alone wrote element {index} of `{name}`, past its row{writers}"
                );
            }
        }
        subject.expect_same(
            &alone,
            &small,
            [(0, env)],
            "an env alone differs from itself in a batch",
        )?;
    }
    let mut is_cut = false;
    for (frame, roomy) in small.snapshot.paired_frames(&usual.snapshot) {
        for env in frame.valid_envs() {
            is_cut |= judge_env(subject, frame, roomy, env)?;
        }
    }
    Ok(is_cut)
}

fn judge_env(
    subject: &Subject<'_>,
    frame: &Snapshot,
    roomy: &Snapshot,
    env: usize,
) -> Result<bool, Finding> {
    let (mut lost, mut is_full) = (None, None);
    for (layout, usual) in frame.layouts().zip(roomy.layouts()) {
        let Some(count) = frame.count_row(layout, env) else { continue };
        let Some(len) = frame.real_len(layout, env) else {
            let fault = format!(
                "{} is {}, but `{}` has room for {}",
                count.place(0),
                count.value(0),
                layout.name,
                layout.shape[0]
            );
            return Err(locate(subject, frame, env, count.layout, fault));
        };
        lost = lost.or(roomy.real_len(usual, env).filter(|&more| more > len).map(|_| &layout.name));
        is_full = is_full.max(Some(len == layout.row_len()));
    }
    let flag = |frame: &Snapshot| {
        frame.real::<bool>("truncated", env).map(|(_, flags)| flags.contains(&true))
    };
    let fault = match (flag(frame), lost) {
        (Some(false), Some(field)) => format!("`{field}` was cut short, but `truncated` is false"),
        (Some(true), None) if is_full == Some(false) => {
            "`truncated` is true, but no row is full".to_owned()
        }
        (is_set, _) => return Ok(lost.is_some() || is_set > flag(roomy)),
    };
    let truncated = frame.layouts().find(|it| it.name == "truncated").expect("it was just read");
    Err(locate(subject, frame, env, truncated, fault))
}
