//! The facts that findings carry, and the checks that tell errors apart by their types.

use scrutineer_checks::internal::{Effort, Surroundings, among, checking_cpu};
use scrutineer_checks::{Drive, ElementIndex, Finding, FindingKind, Judgement, Subject, Units};
use scrutineer_host::Unit;
use scrutineer_sdk::Plugin;
use scrutineer_sdk::prelude::*;

const ENVS: usize = 4;
const FIRST_SEEDS: [u64; 2] = [10, 100];
/// The seed of env 2.
const BAD_SEED: u64 = 12;

fn run(check: &str, subject: &Subject<'_>) -> Judgement {
    Units::registry().get(check).unwrap().run(subject)
}

#[derive(Clone, Copy, PartialEq)]
enum Points {
    Sound,
    OneIsNan,
    OnePanics,
}

impl Generator for Points {
    fn declare(&self) -> Declaration {
        Declaration::new("points")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let kind = *self;
        let args = (b.seeds()?, b.output(Channel::new("xy").shape([3]))?);
        let place = b.per_env("place", move |seed: &u64, points: &mut [Vec2]| {
            assert!(kind != Self::OnePanics || *seed != BAD_SEED);
            points.fill(vec2(*seed as f32, 0.0));
            if kind == Self::OneIsNan && *seed == BAD_SEED {
                points[1].y = f32::NAN;
            }
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(place, Threads::per_env(1), args)))
    }
}

fn subject_of(points: &Points) -> Subject<'_> {
    Subject::new(Unit::new(points).unwrap(), &checking_cpu, ENVS, FIRST_SEEDS)
}

#[test]
fn a_bad_value_is_located_at_its_element_and_its_writer() {
    let finding = run("output.finite", &subject_of(&Points::OneIsNan)).unwrap_err();
    assert_eq!(finding.kind, FindingKind::BrokeRule);
    let at = &finding.at;
    assert_eq!((at.env, at.seed, at.step), (Some(2), Some(BAD_SEED), None));
    assert_eq!(at.channel.as_deref(), Some("xy"));
    assert_eq!(at.element, Some(ElementIndex::Axes(vec![1])));
    assert_eq!(at.kernel.as_deref(), Some("place"));
    assert_eq!(at.file.as_deref(), Some(file!()));
    assert!(finding.message.ends_with(&format!(":{}", at.line.unwrap())), "{finding}");
}

#[test]
fn a_panic_is_located_at_its_env_and_seed() {
    let finding = run("construct", &subject_of(&Points::OnePanics)).unwrap_err();
    assert_eq!(finding.kind, FindingKind::Panicked);
    assert_eq!((finding.at.env, finding.at.seed), (Some(2), Some(BAD_SEED)));
    assert!(finding.message.contains("panicked in env 2 (seed 12)"), "{finding}");
}

#[test]
fn a_quick_run_leaves_large_batches_out() {
    let subject = subject_of(&Points::Sound).with_effort(Effort::Quick);
    let finding = run("batch_independence.sizes", &subject).unwrap_err();
    assert_eq!(finding.kind, FindingKind::LeftOut);
}

/// A component that copies its input `push`, whose length is its parameter `slots`.
#[derive(Clone, Copy, PartialEq)]
enum Follower {
    Sound,
    PanicsOnAnOpenPath,
    RefusesTwoSlots,
}

impl Component for Follower {
    fn declare(&self) -> Declaration {
        let plugin = Declaration::new("follower").param(Param::int("slots", 1).range(1, 2));
        // The host looks at a required field before `build` can.
        if *self == Self::PanicsOnAnOpenPath {
            plugin.optional(&["xy"])
        } else {
            plugin.requires(&["xy"])
        }
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        assert!(!b.channel("xy")?.is_some_and(|path| path.is_open()));
        let slots: usize = b.param("slots")?;
        if *self == Self::RefusesTwoSlots && slots == 2 {
            return Err(Error::refuse("one slot is enough"));
        }
        let push = b.bound_input(Channel::<f32>::new("push").shape([slots]))?;
        let copy = b.output(Channel::new("copy").shape([slots]))?;
        Ok(Instance::new(move |ctx| ctx.copy(copy, push)))
    }
}

/// A drive that writes one slot: the step's number, or NaN from `bad_step` on.
fn pushing(bad_step: usize) -> Drive {
    Drive::new(move |env| {
        let push = if env.step() < bad_step { env.step() as f32 } else { f32::NAN };
        env.set("push", &[push])
    })
}

fn on_points<'a>(component: &'a impl Component, drives: Vec<Drive>) -> Subject<'a> {
    let unit = Unit::new(Plugin::Component(component)).unwrap();
    let subject = Subject::new(unit, &checking_cpu, ENVS, FIRST_SEEDS);
    let units = vec![Unit::new(&Points::Sound).unwrap()];
    among(subject, Surroundings { units, drives, ..Surroundings::default() }).unwrap()
}

#[test]
fn a_fault_of_a_component_is_located_at_its_step() {
    let subject = on_points(&Follower::Sound, vec![pushing(5)]);
    let finding = run("output.finite", &subject).unwrap_err();
    assert_eq!(finding.at.step, Some(5));
    assert!(finding.message.ends_with("Calls: attach, steps 0 to 5"), "{finding}");
}

#[test]
fn a_later_drive_offers_only_what_is_still_unwritten() {
    let offering = Drive::new(|env| {
        env.offer("push", |_, _| 7.0_f32);
        Ok(())
    });
    let last_push = |drives| {
        let subject = on_points(&Follower::Sound, drives);
        subject.generate(&subject.batches()[0]).unwrap().array::<f32>("copy").unwrap()[[0, 0]]
    };
    assert_eq!(last_push(vec![offering.clone()]), 7.0);
    assert_eq!(last_push(vec![pushing(usize::MAX), offering]), 31.0);
}

#[test]
fn a_sweep_counts_a_refusal_and_passes_any_other_error_on() {
    let refusing = on_points(&Follower::RefusesTwoSlots, vec![pushing(usize::MAX)]);
    let skip = run("params.sweep", &refusing).unwrap_err();
    let expected = Finding::Skip("no setting ran; 1 refused".to_owned())
        .with_count("parameters", 1)
        .with_count("settings", 0)
        .with_count("refused", 1)
        .with_count("too_large", 0)
        .with_count("pairs", 0)
        .with_count("unsupported", 0)
        .with_count("without_valid_env", 0)
        .with_count("short_of_bound", 0);
    assert_eq!(skip, expected);

    // The drive writes one slot, which does not fit two.
    let accepting = on_points(&Follower::Sound, vec![pushing(usize::MAX)]);
    let error = run("params.sweep", &accepting).unwrap_err();
    assert_eq!(error.kind, FindingKind::Unjudged);
    assert!(error.message.starts_with("with `slots=2`, in the drive"), "{error}");
}

#[test]
fn the_refusals_of_an_open_path_and_of_a_missing_field_pass() {
    let subject = on_points(&Follower::Sound, vec![pushing(usize::MAX)]);
    assert_eq!(run("topology", &subject).unwrap().note, "refused with `xy` open");
    assert_eq!(run("requires.complete", &subject).unwrap().note, "1 required, 0 optional");
}

#[test]
fn a_panic_on_an_open_path_is_no_refusal() {
    let subject = on_points(&Follower::PanicsOnAnOpenPath, vec![pushing(usize::MAX)]);
    assert_eq!(run("topology", &subject).unwrap_err().kind, FindingKind::Panicked);
}
