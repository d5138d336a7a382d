//! Checking components: their sources, their drives, and from libraries.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use scrutineer::checks::Units;
use scrutineer::host::{Action, Course, Device, Program, Unit};
use scrutineer::sdk::Kind;
use scrutineer::sdk::prelude::*;
use scrutineer::track::{BUILTINS, Localizer, Progress};
use scrutineer::{Check, Error, Library, Status, check_component};
use scrutineer_examples::{Erosion, HeightSensor, Terrain};

use crate::support::*;

/// A component whose field `echo` is its input `signal`.
fn echo<T: scrutineer::sdk::Element>(signal: Channel<T>) -> impl Component {
    part(Declaration::new("echo"), move |b| {
        let signal = b.bound_input(signal.clone())?;
        let echo = b.output(Channel::new("echo").shape([signal.row_len()]))?;
        Ok(Instance::new(move |ctx| ctx.copy(echo, signal)))
    })
}

/// What `summarise` makes of the first batch's run, as the note of a check.
fn observe(
    kit: scrutineer::Kit,
    component: &dyn Component,
    summarise: fn(&scrutineer::checks::Snapshot) -> String,
) -> String {
    let check =
        Check::<Units>::new("observe", move |it| Ok(summarise(&it.generate(&it.batches()[0])?)));
    let report = kit.check(check).only("observe").component(component).unwrap();
    report.assert_ok();
    result(&report, "observe").message.clone()
}

#[test]
fn each_check_of_components_is_passed_by_a_built_in() {
    let mut statuses = BTreeSet::new();
    for plugin in BUILTINS.iter().filter(|it| it.declare().kind == Kind::Component) {
        let report =
            kit().skip("kernel.compiles", "").skip("device.agreement", "").plugin(*plugin).unwrap();
        report.assert_ok();
        statuses.extend(report.into_iter().map(|it| (it.check, it.status == Status::Pass)));
    }
    let never = statuses.iter().filter(|(check, _)| !statuses.contains(&(check.clone(), true)));
    assert_eq!(
        Vec::from_iter(never.map(|(check, _)| &**check)),
        ["device.agreement", "gradient.finite_difference", "kernel.compiles"]
    );
}

#[test]
fn the_examples_pass_linked_and_loaded_with_no_options() {
    let linked = check_component(&HeightSensor);
    linked.assert_ok();
    assert_eq!(result(&linked, "regenerate.masked").status, Status::Pass);
    let library = Library::open(rust_library("example_plugins")).unwrap();
    let loaded = kit().subject("height_sensor").library(&library).unwrap();
    assert_eq!(result(&loaded, "output.finite").message, result(&linked, "output.finite").message);

    let workshop = Workshop::new();
    let battery = kit().require("reset.exact").require("params.per_env");
    let report = battery.library(&Library::open(workshop.battery()).unwrap()).unwrap();
    report.assert_ok();
    assert_eq!(result(&report, "source.view").message, "it reads no source");
}

#[test]
fn the_height_sensor_reads_the_terrain() {
    let builder = Program::builder(&Device::cpu(), &[4]).unit(Unit::new(&Terrain).unwrap());
    let mut course = Course::new(builder.build().unwrap()).unwrap();
    course.attach([Unit::new(&HeightSensor).unwrap()]).unwrap();
    course.set_param("height_sensor", "reach", &[1.0]).unwrap();
    course.set_input("position", &[vec2(0.0, 0.5 / 23.0)]).unwrap();
    course.run(Action::Step).unwrap();
    let heights = course.producer().read::<f32>("height").unwrap();
    let edge = |column| 0.5 * (heights[[0, 0, column]] + heights[[0, 1, column]]);
    let [ground, rise] =
        ["ground", "rise"].map(|it| course.read::<f32>("height_sensor", it).unwrap());
    assert!((ground[0] - edge(0)).abs() < 1e-6);
    assert!((rise[[0, 0]] - (edge(23) - edge(0))).abs() < 1e-6);
}

#[test]
fn the_default_drive_makes_every_event_happen_on_tracks_and_gates() {
    let events = |run: &scrutineer::checks::Snapshot| {
        let any = |field, test: fn(&i32) -> bool| {
            run.frames().any(|it| it.array(field).unwrap().iter().any(test))
        };
        let wrong_way =
            run.frames().any(|it| it.array::<bool>("wrong_way").unwrap().iter().any(|&it| it));
        format!(
            "{:?}",
            [any("laps", |&it| it > 0), any("wrong_checkpoint", |&it| it >= 0), wrong_way]
        )
    };
    for kit in [kit(), kit().upstream("checkpoints.gates")] {
        assert_eq!(observe(kit, &Progress, events), "[true, true, true]");
    }
    let both_ways = |run: &scrutineer::checks::Snapshot| {
        let flag = run.layouts().next().unwrap().name.clone();
        format!(
            "{:?}",
            BTreeSet::from_iter(run.frames().flat_map(|it| it.array::<bool>(&flag).unwrap()))
        )
    };
    use scrutineer::track::{BandCollision, DiscCollision, PostCollision};
    for collision in [&BandCollision as &dyn Component, &DiscCollision, &PostCollision] {
        assert_eq!(observe(kit().param("boxes", 4), collision, both_ways), "{false, true}");
    }
}

#[test]
fn other_inputs_are_drawn_from_their_whole_range() {
    let values = |run: &scrutineer::checks::Snapshot| {
        format!(
            "{:?}",
            BTreeSet::from_iter(run.frames().flat_map(|it| it.array::<i8>("echo").unwrap()))
        )
    };
    let signal = echo(Channel::new("signal").shape([2]).within(-2_i8, 3));
    assert_eq!(observe(kit(), &signal, values), "{-2, -1, 0, 1, 2, 3}");
    kit().component(&echo(Channel::<bool>::new("signal"))).unwrap().assert_ok();

    let report = kit().component(&echo(Channel::<f32>::new("signal"))).unwrap();
    assert_eq!(result(&report, "construct").status, Status::Error);
    assert_contains(&result(&report, "construct").message, "cannot drive the input `signal`");
}

#[test]
fn a_callers_drive_sees_the_source_and_need_not_repeat_itself() {
    let (calls, signal) = (Arc::new(Mutex::new(Vec::new())), echo(Channel::<u64>::new("signal")));
    let noted = Arc::clone(&calls);
    let counting = kit().steps(5).upstream("polar").drive(move |env| {
        assert!(env.source::<Vec3>("center")?.len() > 20);
        let mut calls = noted.lock().unwrap();
        calls.push(env.step());
        env.set("signal", &[calls.len() as u64])
    });
    counting.component(&signal).unwrap().assert_ok();
    assert_eq!(calls.lock().unwrap().iter().max(), Some(&4));

    for (kit, wanted) in [
        (kit().drive(|env| env.set("signl", &[1_u64])), "did you mean `signal`?"),
        (kit().drive(|env| env.set("signal", &[1.0_f32])), "`signal` takes 1 u64, not 1 f32"),
        (kit().drive(|env| env.source::<f32>("height").map(drop)), "no field `height`"),
        (kit().drive(|_| panic!("oops")), "in the drive, a panic at step 0: oops"),
    ] {
        let report = kit.component(&signal).unwrap();
        assert_eq!(result(&report, "construct").status, Status::Error);
        assert_contains(&result(&report, "construct").message, wanted);
    }
    let workshop = Workshop::new();
    let refusal = counting.library(&Library::open(workshop.battery()).unwrap()).unwrap_err();
    assert_contains(&refusal.to_string(), "a drive cannot reach a worker");
}

#[test]
fn the_source_and_its_parameters_can_be_chosen() {
    let eroded = kit().upstream_plugin(&Terrain).upstream_plugin(&Erosion).param("terrain.side", 5);
    eroded.component(&HeightSensor).unwrap().assert_ok();
    let on_hulls = kit().upstream("hull").upstream("elevation.noise").param("window", 3);
    on_hulls.require("regenerate.self_reset").component(&Localizer).unwrap().assert_ok();
    kit()
        .param("checkpoints.spacing", 0.6)
        .param("relax.sweeps", 40)
        .component(&Progress)
        .unwrap()
        .assert_ok();
    let ran = cli([
        "check",
        "progress",
        "--upstream=checkpoints.gates",
        "--domain=track_gates",
        "--steps=6",
    ]);
    assert_eq!(ran.status, 0, "{ran:?}");
    assert_contains(&ran.stdout, "over 6 steps");
}

#[test]
fn a_source_that_does_not_fit_is_an_error_that_says_what_to_give() {
    let stray = part(Declaration::new("stray").made_for("terrain"), |b| HeightSensor.build(b));
    for (report, wanted) in [
        (
            kit().in_domain("gates").component(&Localizer),
            "reads `center` from its source, but there is no field",
        ),
        (kit().component(&stray), "`terrain`, which the kit does not know"),
        (kit().param("width.half_width", 0.9).component(&Localizer), "its source has no valid env"),
    ] {
        let report = report.unwrap();
        assert_eq!(with_status(&report, Status::Error), ["construct"]);
        assert_contains(&result(&report, "construct").message, wanted);
    }
    assert!(matches!(kit().steps(3).component(&Localizer), Err(Error::Usage(_))));
    let folder = Workshop::new();
    let ran = cli([
        "generate".as_ref(),
        "progress".as_ref(),
        "-o".as_ref(),
        folder.path("a.npz").as_os_str(),
    ]);
    assert_eq!(ran.status, 2);
    assert_contains(&ran.stderr, "is a component");
}

#[test]
fn a_field_that_the_source_counts_is_judged_only_up_to_that_count() {
    let heights = part(Declaration::new("heights").requires(&["count", "center", "valid"]), |b| {
        let (valid, count, center) = (b.read("valid")?, b.read::<i32>("count")?, b.read("center")?);
        let heights =
            b.output(Channel::new("z").shape([center.row_len()]).counted_by(count, ..))?;
        let lift =
            b.per_env("lift", |valid: &bool, count: &i32, center: &[Vec3], z: &mut [f32]| {
                (0..*count as usize * usize::from(*valid)).for_each(|i| z[i] = center[i].x);
            })?;
        Ok(Instance::new(move |ctx| {
            ctx.launch(lift, Threads::per_env(1), (valid, count, center, heights))
        }))
    });
    let report = kit().steps(4).component(&heights).unwrap();
    report.assert_ok();
    assert_eq!(result(&report, "result.stable").message, "1 owned, 1 aliased");
}

#[test]
fn a_recorded_training_loop_regenerates_every_env() {
    #[kernel]
    fn stamp(selected: &bool, calls: u32, value: &mut u32) {
        if *selected {
            *value = calls;
        }
    }
    let counting = part(Declaration::new("counting").stateful(), |b| {
        let (value, kernel, mut calls) =
            (b.output(Channel::new("value"))?, b.kernel::<stamp>()?, 0);
        Ok(Instance::new(|_| Ok(())).with_reset(move |ctx, mask| {
            calls += 1;
            ctx.launch(kernel, Threads::per_env(1), (mask, calls, value))
        }))
    });
    let report = kit().only("capture.caller").component(&counting).unwrap();
    assert_contains(
        &result(&report, "capture.caller").message,
        "regenerate envs [0, 3, 6], steps 7 to 14, regenerate envs [1, 4, 7], step 15",
    );
}

#[test]
fn one_env_in_four_drives_cleanly_and_the_others_turn_back() {
    let strays = |run: &scrutineer::checks::Snapshot| {
        let flags =
            Vec::from_iter(run.frames().take(16).map(|it| it.array::<bool>("wrong_way").unwrap()));
        let turned = |env: &usize| flags.iter().any(|it| it[*env]);
        format!(
            "{:?}",
            BTreeSet::from_iter((0..64).filter(turned).map(|env| run.batch().seeds()[env] % 4))
        )
    };
    assert_eq!(observe(kit().envs(64), &Progress, strays), "{1, 2, 3}");
}
