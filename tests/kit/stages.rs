//! Checking stages: in a domain's slot, alone, and from libraries.

use std::collections::BTreeSet;

use ndarray::{Array2, Array3};
use scrutineer::host::{Device, Generation, Program, Unit};
use scrutineer::sdk::prelude::*;
use scrutineer::track::builtin;
use scrutineer::{Error, Kit, Library, Report, Status, Target, catalogue, check_stage};
use scrutineer_examples::{Erosion, Terrain};

use crate::support::*;

#[test]
fn built_ins_and_examples_pass_and_exercise_every_check() {
    let mut targets = Target::resolve(&[] as &[&str]).unwrap();
    targets.push(Target::Library(rust_library("example_plugins")));
    let report = kit().targets(&targets).unwrap();
    let gpu_only_subjects = ["bits", "pebbles"];
    // These checks need NVRTC or a GPU, so they are counted without being run.
    let mut passed =
        BTreeSet::from(["kernel.compiles", "kernel.sync", "device.agreement"].map(String::from));
    // No example has several agents, so a mended defect stands in for one.
    let arena = scrutineer_defects::all().find(|defect| defect.name == "the_dead_still_push");
    let of_arena = kit().only("env").plugin(arena.unwrap().mended().plugin()).unwrap();
    for result in report.iter().chain(&of_arena) {
        if gpu_only_subjects.contains(&result.subject.as_str()) {
            continue;
        }
        assert!(result.status.is_ok(), "{report}");
        if result.status == Status::Pass {
            passed.insert(result.check.clone());
        }
    }
    assert_eq!(passed, catalogue().into_iter().map(|about| about.name).collect());
}

fn check_names(report: &Report) -> BTreeSet<String> {
    report.iter().map(|result| result.check.clone()).collect()
}

#[test]
fn checks_of_other_kinds_and_domains_are_left_out_unless_required() {
    let stage = check_names(&check_stage(&Erosion));
    let generator = check_names(&kit().generator(&Terrain).unwrap());
    let in_only_one: Vec<&String> = stage.symmetric_difference(&generator).collect();
    assert_eq!(
        in_only_one,
        [
            "diversity",
            "gradient.finite_difference",
            "input.padding",
            "nan.contained",
            "seeds.edges",
            "seeds.overlap",
            "stage.isolation"
        ]
    );
    assert!(!stage.contains("output.accepted"));

    let required = kit().require("output.closed").generator(&Terrain).unwrap();
    assert_eq!(with_status(&required, Status::Fail), ["output.closed"]);
    assert!(matches!(kit().only("output.closed").generator(&Terrain), Err(Error::Usage(_))));
}

#[test]
fn a_lone_stage_runs_on_arrays_on_a_generator_or_on_its_own_samples() {
    let heights = Array3::from_shape_fn((3, 5, 7), |(sample, row, column)| {
        ((sample + 1) * row * column) as f32
    });
    let on_arrays = kit().array("height", heights);
    let on_terrain = kit().upstream_plugin(&Terrain).param("terrain.side", 10);
    let on_own_samples = kit();
    for (kit, cells) in [(on_arrays, 35), (on_terrain, 100), (on_own_samples, 192)] {
        let report =
            kit.require("stage.isolation").require("params.per_env").stage(&Erosion).unwrap();
        report.assert_ok();
        assert_contains(
            &result(&report, "output.finite").message,
            &format!("{} elements", 24 * cells),
        );
    }
    let library = Library::open(rust_library("example_plugins")).unwrap();
    let loaded = kit().subject("erosion").upstream("terrain").library(&library).unwrap();
    assert_contains(&result(&loaded, "output.finite").message, "13824 elements");
    let refusal =
        kit().array("height", Array3::<f32>::zeros((1, 2, 2))).library(&library).unwrap_err();
    assert_contains(&refusal.to_string(), "an input array cannot reach a worker");
}

#[test]
fn erosion_keeps_the_soil_and_flattens_it() {
    let builder = Program::builder(&Device::cpu(), &[5]).unit(Unit::new(&Terrain).unwrap());
    let mut program = builder.unit(Unit::new(&Erosion).unwrap()).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    let before = program.tap::<f32>("height", Some("terrain")).unwrap();
    let after = program.read::<f32>("height").unwrap();
    assert!((before.sum() - after.sum()).abs() < 1e-3);
    assert!(after.pow2().sum() < 0.99 * before.pow2().sum());
}

#[test]
fn a_stage_with_nothing_to_read_is_an_error_that_says_what_to_give() {
    struct Needy;
    impl Stage for Needy {
        fn declare(&self) -> Declaration {
            Declaration::new("needy")
        }

        fn build(&self, b: &mut Builder) -> Result<Instance> {
            Erosion.build(b)
        }
    }
    let report = check_stage(&Needy);
    assert_eq!(result(&report, "construct").status, Status::Error);
    assert_contains(&result(&report, "construct").message, "Give the stage input arrays");
}

#[test]
fn upstream_ports_parameters_and_domain_can_be_chosen() {
    let check = |kit: Kit, name| kit.plugin(builtin(name).unwrap()).unwrap();
    let on_external = kit().upstream("external").param("resample.spacing", 0.5);
    let report = check(on_external, "width.from_channel");
    assert_contains(&result(&report, "output.count").message, "from 8 to 8");

    let report = check(kit().port("src", "cl.nothing"), "width.from_channel");
    let construct = result(&report, "construct");
    assert_contains(
        &construct.message,
        "`width.from_channel` reads the port `src`, as it is wired",
    );
    assert_contains(
        construct.repeat.as_ref().unwrap(),
        r#".port("src", "cl.nothing").no_shrink().stage(&plugin)"#,
    );

    for (name, domain) in [
        ("elevation.noise", "gates"),
        ("external", "track_gates"),
        ("order.clockwise", "track_gates"),
    ] {
        let report = check(kit().in_domain(domain), name);
        report.assert_ok();
        assert_contains(
            &result(&report, "output.accepted").message,
            &format!("`{domain}` accepts 8 of 8"),
        );
    }
    let report = check(kit().param("validity.w_floor", 5), "relax.xpbd");
    assert_eq!(result(&report, "output.accepted").status, Status::Skip);

    for (kit, wanted) in [
        (kit().upstream("hul"), "did you mean `hull`?"),
        (kit().in_domain("gates"), "there is no slot `relax`"),
        (kit().in_domain("gate"), "did you mean `gates`?"),
        (kit().param("width.half_widht", 1), "did you mean `width.half_width`?"),
    ] {
        let error = kit.plugin(builtin("relax.xpbd").unwrap()).unwrap_err();
        assert_contains(&error.to_string(), wanted);
    }
}

#[test]
fn a_stage_may_override_the_generators_widths_or_only_follow_a_slot() {
    struct Follower {
        slot: &'static str,
    }
    impl Stage for Follower {
        fn declare(&self) -> Declaration {
            Declaration::new("follower").after_slot("track", self.slot)
        }

        fn build(&self, b: &mut Builder) -> Result<Instance> {
            let count = b.read::<i32>("cl.count")?;
            let copy = b.output(Channel::new("cl.acme.count"))?;
            Ok(Instance::new(move |ctx| ctx.copy(copy, count)))
        }
    }
    for slot in ["width", "validity"] {
        kit().stage(&Follower { slot }).unwrap().assert_ok();
    }
    kit().upstream("external").plugin(builtin("width.constant").unwrap()).unwrap().assert_ok();
}

#[test]
fn a_c_stage_that_writes_its_input_fails_and_passes_when_mended() {
    let workshop = Workshop::new();
    let check = |name, defines: &[&str]| {
        let path = workshop.compile("plugins/defects/c/stage.c", name, defines);
        kit().library(&Library::open(path).unwrap()).unwrap()
    };
    let report = check("faulty", &[]);
    assert_contains(&result(&report, "stage.isolation").message, "it wrote to its input: in env 0");
    let mended = check("mended", &["MENDED"]);
    mended.assert_ok();
    for name in ["output.accepted", "bounded.absorbing", "bounded.lowering"] {
        assert_eq!(result(&mended, name).status, Status::Pass);
    }
}

/// A stage that takes the logarithm of the terrain's heights, some of which are negative.
struct Logarithm {
    made_for: &'static str,
}

impl Stage for Logarithm {
    fn declare(&self) -> Declaration {
        Declaration::new("logarithm").unseeded().made_for(self.made_for)
    }

    fn companions(&self) -> Vec<Plugin<'static>> {
        vec![Plugin::Generator(&Terrain), Plugin::Stage(&Logarithm { made_for: "logarithm" })]
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let heights = b.read::<f32>("height")?;
        let logs = b.output(Channel::new("log"))?;
        let log = b.per_env("log", |heights: &[f32], log: &mut f32| *log = heights[0].ln())?;
        Ok(Instance::new(move |ctx| ctx.launch(log, Threads::per_env(1), (heights, logs))))
    }
}

#[test]
fn a_stage_runs_after_what_it_is_made_for_and_a_finding_names_that_seed() {
    let kit = kit().only("output.finite");
    let message = |kit: &Kit, made_for| {
        let report = kit.stage(&Logarithm { made_for }).unwrap();
        result(&report, "output.finite").message.clone()
    };
    let small_terrain = kit.clone().param("terrain.side", 8);
    assert_contains(&message(&small_terrain, "terrain"), " (seed 1");
    assert_contains(&message(&kit, "nothing"), "it reads `nothing`, which the kit does not know");
    assert_contains(&message(&kit, "logarithm"), "must run before");

    let on_arrays = kit.array("height", Array2::<f32>::ones((2, 4)));
    on_arrays.stage(&Logarithm { made_for: "nothing" }).unwrap().assert_ok();
}
