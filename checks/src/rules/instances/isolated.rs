//! Checks that instances do not disturb each other.

use std::sync::{Arc, Barrier};
use std::thread;

use scrutineer_host::{Device, DeviceKind, Unit, threads};
use scrutineer_sdk::Param;

use crate::probes::admission::seeing;
use crate::probes::batches::usable_batches;
use crate::probes::compare::same_envs;
use crate::probes::fingerprint::{Reference, difference_in_new_process, exact_isolation};
use crate::probes::new_processes::NewProcesses;
use crate::probes::settings::another;
use crate::registry::{Check, Finding, FindingKind, Judgement, Pass, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::config::Baseline;
use crate::subject::effort::Effort;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;

/// The envs that the larger instance has beyond those of the usual one.
const MORE_ENVS: usize = 3;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("instances.isolated", run)
        .by_results()
        .rule("Instances with different settings and sizes do not disturb each other.")
        .method(
            "Runs two alone: the usual one, and a larger one with other parameters. Then builds \
             both before running either: in each order, taking turns, and on two threads at once. \
             Each must give what it gave alone. A loaded plugin's other parameters are also tried \
             as the first of a process. In further processes the usual instance follows one that \
             differs in a single parameter, in its size, or in its seeds and inputs.",
        )
        .reach(
            "A valid env, two sizes and each parameter that has another value. For a loaded \
             environment, the new processes get past the end of an episode.",
        )
        .cure(
            "Keep settings and state in the instance. A `static`, or a cell in the plugin value, \
             is shared by them all. The key of a shared cache must hold all that its entry \
             depends on.",
        )
        .cure_in_c(
            "Keep settings and state in the instance. A `static` or a global is shared by them \
             all. The key of a shared cache must hold all that its entry depends on.",
        )
        .cure_in_python(
            "Make each list, dict and array in `__init__`. A class attribute, a default argument \
             and a global are shared by all instances.",
        )
}

/// The settings and the batch of one of the two instances, and what they give alone.
struct Variant<'a> {
    /// The instance's name in messages.
    label: &'static str,
    subject: Subject<'a>,
    alone: Arc<Baseline>,
}

impl Variant<'_> {
    fn build(&self, device: &Device) -> Result<Trial<'_>, Finding> {
        Trial::new(&self.subject, device, self.alone.snapshot.batch())
    }

    /// Fails unless a play in `situation` gave what the variant gives alone.
    fn judge(&self, played: Result<Snapshot, Finding>, situation: &str) -> Result<(), Finding> {
        let got = played.map_err(|finding| finding.when(situation))?;
        let heading = format!("{situation}, {} differs from itself alone", self.label);
        self.subject.expect_same(&got, &self.alone, same_envs(&got), &heading)
    }
}

fn run(subject: &Subject<'_>) -> Judgement {
    let [batch, other] = usable_batches(subject)?;
    let larger_batch = other.clone().then(&batch.pick(0..MORE_ENVS.min(batch.envs())));
    let (unit, changed) = with_other_settings(subject)?;
    let usual = Variant {
        label: "the usual instance",
        subject: subject.fresh(),
        alone: subject.baseline(batch)?,
    };
    let other_subject = subject.with_unit(unit);
    let larger = Variant {
        label: "the larger one",
        alone: other_subject.baseline(&larger_batch)?,
        subject: other_subject,
    };

    take_turns(subject, &usual, &larger, "with a larger instance built after it")?;
    take_turns(subject, &larger, &usual, "with a larger instance built first")?;
    // Code for an interpreter does not promise to be safe on threads.
    if !subject.declaration().interpreted {
        run_at_once(subject, &usual, &larger)?;
    }
    let predecessors = expect_same_as_first_of_process(subject, (changed > 0).then_some(&larger))?;
    let mut note = format!("2 sizes, {} apart", counted(changed, "parameter"));
    if predecessors > 0 {
        note += &format!("; in new processes, after {}", counted(predecessors, "other instance"));
    }
    let pass = Pass::new(note).with_count("instances", 2).with_count("parameters", changed);
    Ok(pass.with_count("predecessors", predecessors))
}

/// Builds both instances on one device, and then lets each make half of its play in turn.
fn take_turns(
    subject: &Subject<'_>,
    first: &Variant<'_>,
    second: &Variant<'_>,
    situation: &str,
) -> Result<(), Finding> {
    let device = subject.devices.blocking()?;
    let mut instances = [(first, first.build(&device)?), (second, second.build(&device)?)];
    for (_, trial) in &mut instances {
        trial.play_half(0).map_err(|finding| finding.when(situation))?;
    }
    for (variant, trial) in &mut instances {
        let played = trial.play_half(1).transpose().expect("the second half has a result");
        variant.judge(played, situation)?;
    }
    Ok(())
}

/// Plays both instances at the same time, each on a thread and a device of its own.
fn run_at_once(
    subject: &Subject<'_>,
    usual: &Variant<'_>,
    larger: &Variant<'_>,
) -> Result<(), Finding> {
    let usual_trial = usual.build(&subject.devices.blocking()?)?;
    let larger_trial = larger.build(&subject.devices.blocking()?)?;
    let device = subject.devices.kind()?;
    let start = Barrier::new(2);
    let play = |mut trial: Trial<'_>| {
        start.wait();
        // The instance is dropped in there too.
        seeing(device, move || trial.play())
    };
    let [usual_played, larger_played] = thread::scope(|scope| {
        let usual_thread = threads::spawn(scope, || play(usual_trial));
        let larger_thread = threads::spawn(scope, || play(larger_trial));
        [threads::join(usual_thread), threads::join(larger_thread)]
    });
    let situation = "on two threads at once";
    usual.judge(usual_played, situation)?;
    larger.judge(larger_played, situation)
}

/// Fails if an instance gives something else after another one than as the first of a process.
/// `other` has other parameters. Gives the number of other instances that were tried first.
fn expect_same_as_first_of_process(
    usual: &Subject<'_>,
    other: Option<&Variant<'_>>,
) -> Result<usize, Finding> {
    let Some(isolation) = exact_isolation(usual)? else { return Ok(0) };
    if let Some(other) = other {
        let reference = Reference::new(&other.subject, &other.alone.snapshot);
        // If any new process differs, that is for `determinism.process` to report.
        if let Some((_, difference)) = difference_in_new_process(isolation, None, &[reference])?
            && !matches!(NewProcesses::of(usual, isolation)?, NewProcesses::Differ(_))
        {
            let situation =
                "with other parameters, after the usual instance and not as the first of a process";
            return Err(difference.when(situation));
        }
    }
    // A process takes long to start on a GPU.
    if usual.effort != Effort::Full || usual.devices.kind()? != DeviceKind::Cpu {
        return Ok(0);
    }
    match NewProcesses::of(usual, isolation)? {
        NewProcesses::Agree { predecessors, .. } => Ok(*predecessors),
        NewProcesses::Differ(_) => Ok(0),
        NewProcesses::DifferAfterAnother(difference) => Err(difference.clone()),
    }
}

/// The subject's unit with each parameter changed that can be, and the number of those.
fn with_other_settings<'a>(subject: &Subject<'a>) -> Result<(Unit<'a>, usize), Finding> {
    let usual = subject.unit();
    let mut unit = usual.clone();
    let mut changed = 0;
    for (param, value) in usual.params() {
        if change_param(&mut unit, param, value) {
            changed += 1;
        }
    }
    if is_usable(subject, &unit)? {
        return Ok((unit, changed));
    }

    // The changes do not all go together, so each is kept only if it goes with those before.
    let mut unit = usual.clone();
    let mut changed = 0;
    for (param, value) in usual.params() {
        let mut candidate = unit.clone();
        if change_param(&mut candidate, param, value) && is_usable(subject, &candidate)? {
            unit = candidate;
            changed += 1;
        }
    }
    Ok((unit, changed))
}

/// Sets `param` to a legal value near `value`, and says whether there is one.
fn change_param(unit: &mut Unit<'_>, param: &Param, value: f64) -> bool {
    let Some(new_value) = another(param, value) else { return false };
    unit.set_param(&param.name, new_value).is_ok()
}

/// Whether the subject runs with the settings of `unit`.
fn is_usable<'a>(subject: &Subject<'a>, unit: &Unit<'a>) -> Result<bool, Finding> {
    let one_env = subject.batches()[0].pick([0]);
    match subject.with_unit(unit.clone()).generate(&one_env) {
        Ok(_) => Ok(true),
        Err(finding) if finding.is_refusal() || finding.is_skip() => Ok(false),
        // A failure with other settings is for `params.sweep` to report.
        Err(finding) if finding.is_failure() => Ok(false),
        // A component's drive or source may suit only the usual settings.
        Err(finding) if finding.kind == FindingKind::Unjudged && subject.is_component() => {
            Ok(false)
        }
        Err(finding) => Err(finding),
    }
}
