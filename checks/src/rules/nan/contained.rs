//! The check `nan.contained`: NaN in one env's input reaches no other env, and does not last.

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
use crate::subject::config::Baseline;
use crate::subject::course::player::Player;
use crate::subject::course::script::{Move, Script};
use crate::subject::run::{reseed, run_generation};
use crate::subject::trial::Trial;

/// The steps that a component takes with spoilt inputs, and again after its reset.
const STEPS: usize = 3;
const ANOTHER_ENV_CHANGES: &str = "another env changes";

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
        .reach("NaN and both infinities in a valid env, and that env's recovery.")
        .cure(
            "Keep flags and statistics for each env, and guard an index that comes from a float. \
             In a reset, assign the state: NaN times 0 is NaN.",
        )
        .skipped("When it has no input of floats, or only discrete ones.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let [batch, _] = usable_batches(subject)?;
    let inputs = Trial::new(subject, &subject.devices.blocking()?, batch)?.inputs()?;
    if !inputs.iter().any(|(layout, _)| is_continuous(layout)) {
        skip!("it has no input of floats that may have any value");
    }
    let valid: Vec<_> = subject.baseline(batch)?.snapshot.valid_envs().collect();
    let first = valid[0];
    let last = valid[valid.len() - 1];
    expect_contained(subject, batch, first, f64::NAN)?;
    expect_contained(subject, batch, last, f64::NAN)?;
    expect_contained(subject, batch, first, f64::INFINITY)?;
    expect_contained(subject, batch, last, f64::NEG_INFINITY)?;
    Ok("NaN and infinities stay in their env, and pass".to_owned())
}

/// Fails unless `value` in the inputs of `env` leaves the other envs alone, and `env` recovers.
fn expect_contained(
    subject: &Subject<'_>,
    batch: &Batch,
    env: usize,
    value: f64,
) -> Result<(), Finding> {
    let situation = format!("with {value} in the inputs of {}", subject.name_env(batch, env));
    let judged = in_situation(situation, || {
        if subject.is_component() {
            judge_component(subject, batch, env, value)
        } else {
            judge_stage(subject, batch, env, value)
        }
    });
    match judged {
        Err(finding) if finding.is_failure() && finding.at.env.is_none() => {
            Err(finding.relocate(|at| at.in_env(subject.locate_env(batch, env))))
        }
        other => other,
    }
}

fn judge_stage(
    subject: &Subject<'_>,
    batch: &Batch,
    env: usize,
    value: f64,
) -> Result<(), Finding> {
    let envs = batch.envs();
    let want = subject.baseline(batch)?;
    // The unit gets the batch's samples twice, and one sample of the second copy is spoilt.
    let mut unit = subject.unit().clone();
    unit.edit_inputs(&batch.samples().repeat(2), |sample, layout, row| {
        if sample == envs + env {
            spoil(layout, row, value);
        }
    })?;
    let clean = batch.with_samples(0..envs);
    let spoilt = batch.with_samples(envs..2 * envs);

    let mut program = subject.with_unit(unit).program(&spoilt)?;
    let got = run_generation(subject, &mut program, batch, Generation::REPEAT)?;
    let mask = only_env(env, envs);
    subject.expect_same(&got, &want, selected(&mask, false), ANOTHER_ENV_CHANGES)?;

    reseed(&mut program, &clean)?;
    let got = run_generation(subject, &mut program, batch, Generation::REPEAT)?;
    let situation = "the next generation does not recover";
    let recovered = subject.expect_same(&got, &want, same_envs(&got), situation);
    if recovered.is_err() {
        require_stateless(subject, batch, &want)?;
    }
    recovered
}

/// Gives an error if a second generation differs from `want` even with clean inputs.
fn require_stateless(subject: &Subject<'_>, batch: &Batch, want: &Baseline) -> Result<(), Finding> {
    let mut trial = Trial::new(subject, &subject.devices.blocking()?, batch)?;
    trial.play()?;
    let second = trial.play()?;
    if !matches_baseline(&second, want) {
        return Err(Finding::blocked_by("statelessness", "a second run differs from the first"));
    }
    Ok(())
}

fn judge_component(
    subject: &Subject<'_>,
    batch: &Batch,
    env: usize,
    value: f64,
) -> Result<(), Finding> {
    let mask = only_env(env, batch.envs());
    let first_steps = Script::start().steps(0..STEPS);
    let mut player = Player::blocking(subject, batch)?;
    player.tamper = Some(Box::new(move |layout, rows| {
        let row_size = layout.row_len() * layout.element.size();
        if let Some(row) = rows.chunks_mut(row_size).nth(env) {
            spoil(layout, row, value);
        }
    }));
    let got = player.play(&first_steps)?;
    let want = played(subject, batch, first_steps.clone())?;
    subject.expect_same(&got, &want, selected(&mask, false), ANOTHER_ENV_CHANGES)?;

    player.tamper = None;
    let add_recovery =
        |script: Script| script.then(Move::Reset(mask.clone())).steps(STEPS..2 * STEPS);
    let got = player.play(&add_recovery(Script::default()))?;
    let want = played(subject, batch, add_recovery(first_steps))?;
    subject.expect_same(&got, &want, same_envs(&got), "a reset does not recover")
}

/// A mask that selects `env` and no other.
fn only_env(env: usize, envs: usize) -> Vec<bool> {
    (0..envs).map(|other| other == env).collect()
}

/// A discrete action is no less an index for being stored as a float.
fn is_continuous(layout: &ChannelLayout) -> bool {
    layout.element.scalar().is_float() && !layout.is_discrete
}

/// Fills a row with `value`, if it is continuous.
fn spoil(layout: &ChannelLayout, row: &mut [u8], value: f64) {
    if !is_continuous(layout) {
        return;
    }
    let value = Value::from_lanes(layout.element, [value; 4]);
    for element in row.chunks_mut(layout.element.size()) {
        element.copy_from_slice(value.bytes());
    }
}
