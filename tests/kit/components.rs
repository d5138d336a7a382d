//! Checking components: their sources, their drives, and from libraries.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use scrutineer::checks::{Snapshot, Units};
use scrutineer::host::{Action, Course, Device, Program, Unit};
use scrutineer::sdk::Kind;
use scrutineer::sdk::prelude::*;
use scrutineer::track::{
    BUILTINS, BandCollision, DiscCollision, Localizer, PostCollision, Progress,
};
use scrutineer::{Check, Error, Kit, Library, Status, check_component};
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

/// Returns what `summarise` makes of the run of the first batch.
fn observe(kit: Kit, component: &dyn Component, summarise: fn(&Snapshot) -> String) -> String {
    let check = Check::<Units>::new("observe", move |subject| {
        let run = subject.generate(&subject.batches()[0])?;
        Ok(summarise(&run))
    });
    let report = kit.check(check).only("observe").component(component).unwrap();
    report.assert_ok();
    result(&report, "observe").message.clone()
}

/// Every value that `field` has at any step of the run, in any env.
fn values_of<T: scrutineer::sdk::Element + Ord>(run: &Snapshot, field: &str) -> BTreeSet<T> {
    run.frames().flat_map(|frame| frame.array::<T>(field).unwrap()).collect()
}

#[test]
fn each_check_of_components_is_passed_by_a_built_in() {
    let mut all_checks = BTreeSet::new();
    let mut passed = BTreeSet::new();
    for plugin in BUILTINS.iter().filter(|plugin| plugin.declare().kind == Kind::Component) {
        let kit = kit().skip("kernel.compiles", "").skip("device.agreement", "");
        let report = kit.plugin(*plugin).unwrap();
        report.assert_ok();
        for result in report {
            if result.status == Status::Pass {
                passed.insert(result.check.clone());
            }
            all_checks.insert(result.check);
        }
    }
    let never_passed: Vec<_> = all_checks.difference(&passed).collect();
    assert_eq!(never_passed, ["device.agreement", "gradient.finite_difference", "kernel.compiles"]);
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
    let battery = Library::open(workshop.battery()).unwrap();
    let report = kit().require("reset.exact").require("params.per_env").library(&battery).unwrap();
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
    let ground = course.read::<f32>("height_sensor", "ground").unwrap();
    let rise = course.read::<f32>("height_sensor", "rise").unwrap();
    assert!((ground[0] - edge(0)).abs() < 1e-6);
    assert!((rise[[0, 0]] - (edge(23) - edge(0))).abs() < 1e-6);
}

#[test]
fn the_default_drive_makes_every_event_happen_on_tracks_and_gates() {
    let events = |run: &Snapshot| {
        let lapped = values_of::<i32>(run, "laps").iter().any(|&laps| laps > 0);
        let strayed = values_of::<i32>(run, "wrong_checkpoint").iter().any(|&index| index >= 0);
        let turned_back = values_of::<bool>(run, "wrong_way").contains(&true);
        format!("{:?}", [lapped, strayed, turned_back])
    };
    for kit in [kit(), kit().upstream("checkpoints.gates")] {
        assert_eq!(observe(kit, &Progress, events), "[true, true, true]");
    }
    let both_ways = |run: &Snapshot| {
        let flag = run.layouts().next().unwrap().name.clone();
        format!("{:?}", values_of::<bool>(run, &flag))
    };
    for collision in [&BandCollision as &dyn Component, &DiscCollision, &PostCollision] {
        assert_eq!(observe(kit().param("boxes", 4), collision, both_ways), "{false, true}");
    }
}

#[test]
fn other_inputs_are_drawn_from_their_whole_range() {
    let values = |run: &Snapshot| format!("{:?}", values_of::<i8>(run, "echo"));
    let signal = echo(Channel::new("signal").shape([2]).within(-2_i8, 3));
    assert_eq!(observe(kit(), &signal, values), "{-2, -1, 0, 1, 2, 3}");
    kit().component(&echo(Channel::<bool>::new("signal"))).unwrap().assert_ok();

    let report = kit().component(&echo(Channel::<f32>::new("signal"))).unwrap();
    assert_eq!(result(&report, "construct").status, Status::Error);
    assert_contains(&result(&report, "construct").message, "cannot drive the input `signal`");
}

#[test]
fn a_callers_drive_sees_the_source_and_need_not_repeat_itself() {
    let signal = echo(Channel::<u64>::new("signal"));
    let calls = Arc::new(Mutex::new(Vec::new()));
    let calls_of_the_drive = Arc::clone(&calls);
    let counting = kit().steps(5).upstream("polar").drive(move |env| {
        assert!(env.source::<Vec3>("center")?.len() > 20);
        let mut calls = calls_of_the_drive.lock().unwrap();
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
    let battery = Library::open(workshop.battery()).unwrap();
    let refusal = counting.library(&battery).unwrap_err();
    assert_contains(&refusal.to_string(), "a drive cannot reach a worker");
}

#[test]
fn the_source_and_its_parameters_can_be_chosen() {
    let eroded = kit().upstream_plugin(&Terrain).upstream_plugin(&Erosion).param("terrain.side", 5);
    eroded.component(&HeightSensor).unwrap().assert_ok();
    let on_hulls = kit().upstream("hull").upstream("elevation.noise").param("window", 3);
    on_hulls.require("regenerate.self_reset").component(&Localizer).unwrap().assert_ok();
    let tuned = kit().param("checkpoints.spacing", 0.6).param("relax.sweeps", 40);
    tuned.component(&Progress).unwrap().assert_ok();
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
        (
            kit().envs(2).param("width.half_width", 0.9).component(&Localizer),
            "its source has no valid env",
        ),
    ] {
        let report = report.unwrap();
        assert_eq!(with_status(&report, Status::Error), ["construct"]);
        assert_contains(&result(&report, "construct").message, wanted);
    }
    assert!(matches!(kit().steps(3).component(&Localizer), Err(Error::Usage(_))));
    let workshop = Workshop::new();
    let ran = Ran::of(command().args(["generate", "progress", "-o"]).arg(workshop.path("a.npz")));
    assert_eq!(ran.status, 2);
    assert_contains(&ran.stderr, "is a component");
}

#[test]
fn a_field_that_the_source_counts_is_judged_only_up_to_that_count() {
    let heights = part(Declaration::new("heights").requires(&["count", "center", "valid"]), |b| {
        let valid = b.read("valid")?;
        let count = b.read::<i32>("count")?;
        let center = b.read("center")?;
        let heights =
            b.output(Channel::new("z").shape([center.row_len()]).counted_by(count, ..))?;
        let lift =
            b.per_env("lift", |valid: &bool, count: &i32, center: &[Vec3], z: &mut [f32]| {
                if !*valid {
                    return;
                }
                for i in 0..*count as usize {
                    z[i] = center[i].x;
                }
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
        let value = b.output(Channel::new("value"))?;
        let kernel = b.kernel::<stamp>()?;
        let mut calls = 0;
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
    let strays = |run: &Snapshot| {
        let wrong_way: Vec<_> =
            run.frames().take(16).map(|frame| frame.array::<bool>("wrong_way").unwrap()).collect();
        let turned_back = (0..64).filter(|&env| wrong_way.iter().any(|flags| flags[env]));
        let remainders: BTreeSet<_> = turned_back.map(|env| run.batch().seeds()[env] % 4).collect();
        format!("{remainders:?}")
    };
    assert_eq!(observe(kit().envs(64), &Progress, strays), "{1, 2, 3}");
}
