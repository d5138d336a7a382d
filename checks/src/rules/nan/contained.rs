use scrutineer_host::device::Value;
use scrutineer_host::{ChannelLayout, Generation};
use scrutineer_sdk::Kind;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{in_situation, matches_baseline, same_envs, selected};
use crate::probes::course::played;
use crate::registry::{Check, Finding, Outcome};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::run::{reseed, run_generation};
use crate::subject::trial::Trial;

const STEPS: usize = 3;
const SPREAD: &str = "another env changes";

pub(crate) fn check() -> Check<Units> {
    Check::new("nan.contained", run)
        .only_for(|plugin| plugin.kind != Kind::Generator)
        .rule(
            "NaN or infinity in one env's input leaves all other envs alone, and that env \
             recovers with its next generation or reset.",
        )
        .method(
            "Fills the float inputs of the first or the last valid env with NaN or an infinity: \
             for one generation of a stage, or 3 steps of a component. The others must be as \
             usual. So must that env, once its inputs are clean again and a component has been \
             reset.",
        )
        .cure(
            "Keep flags and statistics for each env, and guard an index that comes from a float. \
             In a reset, assign the state: NaN times 0 is NaN.",
        )
        .skipped("When it has no input of floats, or no env is valid.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [batch, _] = usable_batches(subject)?;
    let inputs = Trial::new(subject, &subject.devices.blocking()?, batch)?.inputs()?;
    if !inputs.iter().any(|(layout, _)| layout.element.scalar().is_float()) {
        skip!("it has no input of floats");
    }
    let valid = Vec::from_iter(subject.baseline(batch)?.snapshot.valid_envs());
    let (first, last) = (valid[0], valid[valid.len() - 1]);
    for (env, value) in
        [(first, f64::NAN), (last, f64::NAN), (first, f64::INFINITY), (last, f64::NEG_INFINITY)]
    {
        let mask = Vec::from_iter((0..batch.envs()).map(|it| it == env));
        let judge = if subject.is_component() { of_component } else { of_stage };
        let situation = format!("with {value} in the inputs of {}", subject.name_env(batch, env));
        in_situation(situation, || judge(subject, batch, mask, value)).map_err(|finding| {
            if finding.at.env.is_some() || !finding.is_failure() {
                return finding;
            }
            finding.relocate(|at| at.in_env(subject.locate_env(batch, env)))
        })?;
    }
    Ok("NaN and infinities stay in their env, and pass".to_owned())
}

fn spoil(layout: &ChannelLayout, row: &mut [u8], value: f64) {
    if layout.element.scalar().is_float() {
        let value = Value::from_lanes(layout.element, [value; 4]);
        row.chunks_mut(layout.element.size())
            .for_each(|element| element.copy_from_slice(value.bytes()));
    }
}

fn of_stage(
    subject: &Subject<'_>,
    batch: &Batch,
    mask: Vec<bool>,
    value: f64,
) -> Result<(), Finding> {
    // The samples are the batch's own, and then the same with one spoilt.
    let (mut unit, envs, want) = (subject.unit().clone(), batch.envs(), subject.baseline(batch)?);
    unit.edit_inputs(&batch.samples().repeat(2), |sample, layout, row| {
        if sample >= envs && mask[sample - envs] {
            spoil(layout, row, value);
        }
    })?;
    let mut program = subject.with_unit(unit).program(&batch.with_samples(envs..2 * envs))?;
    let got = run_generation(subject, &mut program, batch, Generation::REPEAT)?;
    subject.expect_same(&got, &want, selected(&mask, false), SPREAD)?;
    reseed(&mut program, &batch.with_samples(0..envs))?;
    let got = run_generation(subject, &mut program, batch, Generation::REPEAT)?;
    subject
        .expect_same(&got, &want, same_envs(&got), "the next generation does not recover")
        .or_else(|finding| {
            let mut clean = Trial::new(subject, &subject.devices.blocking()?, batch)?;
            let is_stateless = matches_baseline(&clean.play().and_then(|_| clean.play())?, &want);
            Err(if is_stateless {
                finding
            } else {
                Finding::blocked_by("statelessness", "a second run differs from the first")
            })
        })
}

fn of_component(
    subject: &Subject<'_>,
    batch: &Batch,
    mask: Vec<bool>,
    value: f64,
) -> Result<(), Finding> {
    let before = Script::start().steps(0..STEPS);
    let then = |script: Script| script.then(Move::Reset(mask.clone())).steps(STEPS..2 * STEPS);
    let (mut player, spoilt) = (Player::blocking(subject, batch)?, mask.clone());
    player.tamper = Some(Box::new(move |layout, rows| {
        let rows = rows.chunks_mut(layout.row_len() * layout.element.size()).zip(&spoilt);
        rows.filter(|(_, is_spoilt)| **is_spoilt).for_each(|(row, _)| spoil(layout, row, value));
    }));
    let got = player.play(&before)?;
    subject.expect_same(
        &got,
        &*played(subject, batch, before.clone())?,
        selected(&mask, false),
        SPREAD,
    )?;
    player.tamper = None;
    let got = player.play(&then(Script::default()))?;
    let want = played(subject, batch, then(before))?;
    subject.expect_same(&got, &want, same_envs(&got), "a reset does not recover")
}
