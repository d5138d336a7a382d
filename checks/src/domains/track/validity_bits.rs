//! Checks that a validity stage changes only its own bits of the fail mask.

use ndarray::Array1;
use scrutineer_host::Unit;
use scrutineer_host::device::Poison;
use scrutineer_track::channels::FAIL;

use super::{ALL_DOMAINS, fills, real_elements, require_channel};
use crate::fail;
use crate::probes::locate::locate;
use crate::registry::{Check, Finding, Judgement, Pass, counted, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::run::run_over_poison;

/// Between them, each of bits 0 to 30 is set and clear.
const PATTERNS: [u32; 3] = [0, 0x5555_5555, 0x2AAA_AAAA];

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("validity.bits", run)
        .only_for(|plugin| fills(plugin, ALL_DOMAINS, "validity"))
        .rule(
            "A validity stage claims at least one fail bit, and for every env passes on the other \
             bits as it got them. An env is valid exactly if its fail mask is 0.",
        )
        .method(
            "Runs the stage alone over both poisons, on masks of no bits and of alternating ones. \
             A stage that starts the mask must set only its own. Then runs the pipeline.",
        )
        .reach("Each of the other bits set and clear, and a run of the pipeline.")
        .cure(
            "Take a bit from `fail_bit`, and write the incoming mask OR that bit, also for envs \
             that pass.",
        )
        .skipped("When the stage follows the slot and writes no mask.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    require_channel(subject, FAIL)?;
    let program = subject.program(&subject.batches()[0])?;
    let own_bits: u32 = program.fail_bits().iter().map(|bit| bit.mask).sum();
    if own_bits == 0 {
        fail!("it claims no fail bit");
    }

    let inputs = program.inputs_in_effect(subject.unit().name())?;
    let reads_mask = inputs.iter().any(|(layout, _)| layout.name == FAIL);
    if reads_mask {
        for pattern in PATTERNS {
            let incoming = pattern & !own_bits;
            let mut unit = subject.unit().clone();
            unit.set_input(FAIL, Array1::from_elem(unit.samples(), incoming).view())?;
            expect_bits_passed_on(subject, unit, incoming, own_bits)?;
        }
    } else {
        expect_bits_passed_on(subject, subject.unit().clone(), 0, own_bits)?;
    }
    expect_validity_follows_mask(subject)?;

    let bits = own_bits.count_ones() as usize;
    let note = format!("{} of its own; the others pass through", counted(bits, "bit"));
    Ok(Pass::new(note).with_count("bits", bits))
}

/// Runs `unit` over both poisons. Apart from its own bits, each env's mask must be `incoming`.
fn expect_bits_passed_on<'a>(
    subject: &Subject<'a>,
    unit: Unit<'a>,
    incoming: u32,
    own_bits: u32,
) -> Result<(), Finding> {
    let batch = &subject.batches()[0];
    let mut program = subject.with_unit(unit).program(batch)?;
    for poison in [Poison::First, Poison::Second] {
        let snapshot = run_over_poison(subject, poison, &mut program, batch)?;
        for env in 0..batch.envs() {
            let (layout, row) = real_elements::<u32>(&snapshot, FAIL, env)?;
            let mask = row[0];
            if mask & !own_bits != incoming {
                let fault = format!(
                    "a mask of {incoming:#x} became {mask:#x}, but its own bits are {own_bits:#x}"
                );
                return Err(locate(subject, &snapshot, env, layout, fault));
            }
        }
    }
    Ok(())
}

/// Runs the pipeline, in whose result an env must be valid exactly if its fail mask is 0.
fn expect_validity_follows_mask(subject: &Subject<'_>) -> Result<(), Finding> {
    let batch = &subject.batches()[0];
    let (_, result) = subject.run_pipeline(subject.pipeline()?, batch)?;
    let masks = result.array::<u32>("fail_mask")?;
    for env in 0..batch.envs() {
        let mask = masks[env];
        if result.is_valid(env) != (mask == 0) {
            let at = subject.locate_env(batch, env).in_channel("valid");
            let env = subject.name_env(batch, env);
            fail_at!(at, "in {env}, `valid` disagrees with the fail mask {mask:#x}");
        }
    }
    Ok(())
}
