use ndarray::Array1;
use scrutineer_host::device::Poison;
use scrutineer_track::channels::FAIL;

use super::{ALL, fills, require_channel};
use crate::fail;
use crate::probes::locate::locate;
use crate::registry::{Check, Location, Outcome, counted, fail_at};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::run::run_over_poison;

/// Between them, each of bits 0 to 30 is set and clear.
const PATTERNS: [u32; 3] = [0, 0x5555_5555, 0x2AAA_AAAA];

pub(crate) fn check() -> Check<Units> {
    Check::new("validity.bits", run)
        .only_for(|plugin| fills(plugin, ALL, "validity"))
        .rule(
            "A validity stage claims at least one fail bit, and for every env passes on the other \
             bits as it got them. An env is valid exactly if its fail mask is 0.",
        )
        .method(
            "Runs the stage alone over both poisons, on masks of no bits and of alternating ones. \
             A stage that starts the mask must set only its own. Then runs the pipeline.",
        )
        .cure(
            "Take a bit from `fail_bit`, and write the incoming mask OR that bit, also for envs \
             that pass.",
        )
        .skipped("When the stage follows the slot and writes no mask.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    require_channel(subject, FAIL)?;
    let (batch, name) = (&subject.batches()[0], subject.unit().name());
    let program = subject.program(batch)?;
    let own: u32 = program.fail_bits().iter().map(|bit| bit.mask).sum();
    if own == 0 {
        fail!("it claims no fail bit");
    }
    let reads_mask = program.inputs_in_effect(name)?.get(FAIL).is_ok();
    for pattern in &PATTERNS[..if reads_mask { PATTERNS.len() } else { 1 }] {
        let (incoming, mut unit) = (pattern & !own, subject.unit().clone());
        if reads_mask {
            unit.set_input(FAIL, Array1::from_elem(unit.samples(), incoming).view())?;
        }
        let mut program = subject.with_unit(unit).program(batch)?;
        for poison in [Poison::First, Poison::Second] {
            let snapshot = run_over_poison(subject, poison, &mut program, batch)?;
            for env in 0..batch.envs() {
                let Some((layout, mask)) = snapshot.real::<u32>(FAIL, env) else {
                    fail_at!(Location::default().in_channel(FAIL), "it has no channel `{FAIL}`");
                };
                if mask[0] & !own != incoming {
                    let fault = format!(
                        "a mask of {incoming:#x} became {:#x}, but its own bits are {own:#x}",
                        mask[0]
                    );
                    return Err(locate(subject, &snapshot, env, layout, fault));
                }
            }
        }
    }
    let (_, result) = subject.run_pipeline(subject.pipeline()?, batch)?;
    let masks = result.array::<u32>("fail_mask")?;
    if let Some(env) = (0..batch.envs()).find(|&env| result.is_valid(env) != (masks[env] == 0)) {
        fail_at!(
            subject.locate_env(batch, env).in_channel("valid"),
            "in {}, `valid` disagrees with the fail mask {:#x}",
            subject.name_env(batch, env),
            masks[env]
        );
    }
    Ok(format!("{} of its own; the others pass through", counted(own.count_ones() as usize, "bit")))
}
