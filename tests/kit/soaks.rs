//! A soak finds a rare seed, and counts the others exactly.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use proptest::prelude::*;
use scrutineer::host::{Device, Generation, OnInvalid, Pipeline, Program};
use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, Kit, Report, Soak, Status, Target, from_fn};
use scrutineer_defects::Needs;

use crate::support::*;

pub(crate) const NAN: &str = "--param=flaw=it's a \"NaN\"";

pub(crate) fn soak(workshop: &Workshop, words: &str) -> Command {
    let mut soak = command();
    soak.current_dir(workshop.path("")).args(["soak", "--format=json"]).args(words.split(' '));
    soak
}

#[track_caller]
pub(crate) fn assert_all_valid(report: &Report, seeds: u64) {
    report.assert_ok();
    assert_eq!(
        result(report, "yield").message,
        format!("{seeds} of {seeds} envs are valid (100%)")
    );
    assert_eq!(result(report, "determinism").message, format!("holds for {seeds} valid envs"));
    assert_eq!(result(report, "completeness").status, Status::Pass);
}

#[test]
fn each_kind_of_rare_defect_is_found_at_its_seed_and_repeats() {
    let workshop = Workshop::new();
    workshop.rare();
    let cases = [
        (NAN, "output.finite", "(seed 123457)"),
        ("--param=flaw=crash", "construct", "SIGABRT"),
        ("--param=flaw=overrun", "memory.bounds", "`values`"),
        ("--param=flaw=unwritten", "output.finite", "(seed 123457)"),
        ("--param=flaw=unsteady", "determinism", "(seed 123457)"),
    ];
    for (flaw, check, words) in cases {
        let ran = Ran::of(soak(&workshop, "librare.so --seeds 20_000 --seed 110000").arg(flaw));
        let report = ran.report();
        let found = result(&report, check);
        assert_eq!((ran.status, found.status), (1, Status::Fail), "{report}");
        assert_contains(&found.message, words);
        assert_eq!(report.notes(), ["`rare` failed at these seeds: 123457"], "{flaw}");
        assert_eq!(result(&report, "yield").evidence["envs"], "19999");
        assert_eq!(result(&report, "completeness").message, "seeds 110000 to 129999");

        let repeat =
            found.repeat.as_ref().unwrap().replacen("scrutineer", "\"$0\"", 1) + " --format=json";
        assert_contains(&repeat, "--envs 2 --seed 12345");
        let again = Ran::of(
            Command::new("sh")
                .args(["-c", &repeat])
                .arg(command().get_program())
                .current_dir(workshop.path("")),
        );
        assert_eq!(result(&again.report(), check).status, Status::Fail, "{repeat}");
    }
    assert!(!workshop.path("soak-rare-110000-129999").exists());
}

#[test]
fn a_hang_is_narrowed_to_its_seed() {
    let workshop = Workshop::new();
    workshop.rare();
    let words = "librare.so --seeds 4 --seed 123455 --param flaw=hang --timeout 2";
    let report = Ran::of(&mut soak(&workshop, words)).report();
    assert_contains(&result(&report, "construct").message, "timed out after 2 s");
    assert_eq!(report.notes(), ["`rare` failed at these seeds: 123457"]);
}

#[test]
fn a_crash_or_a_hang_that_builds_up_is_a_failure_and_repeats() {
    let workshop = Workshop::new();
    workshop.rare();
    for flaw in ["worn_out", "stuck"] {
        let words = format!("librare.so --seeds 60000 --tasks 1 --timeout 4 --param flaw={flaw}");
        let report = Ran::of(&mut soak(&workshop, &words)).report();
        assert_eq!(with_status(&report, Status::Fail), ["construct"], "{report}");
        let found = result(&report, "construct");
        assert_contains(&found.message, "The checks alone did not show it again");
        let repeat = found.repeat.as_ref().unwrap().strip_prefix("scrutineer ").unwrap();
        assert_eq!(workshop.cli(&repeat.replace('\'', "")).status, 1, "{repeat}");
    }
}

#[test]
fn a_bad_neighbour_does_not_hide_a_failure() {
    let workshop = Workshop::new();
    workshop.rare();
    let report = Ran::of(&mut soak(&workshop, "librare.so --seeds 51 --param flaw=two")).report();
    assert_contains(&result(&report, "output.finite").message, "(seed 50)");
    assert_eq!(result(&report, "construct").status, Status::Pass);
}

#[test]
fn every_task_stops_once_the_lowest_failures_are_known() {
    let workshop = Workshop::new();
    workshop.rare();
    let words =
        "librare.so --seeds 900_000_000_000 --tasks 2 --jobs 2 --max-failures 1 --param flaw=two";
    let linked =
        Kit::new().jobs(2).soak(&failing_at(vec![50]), &Soak::new(900_000_000_000).max_failures(1));
    for report in [Ran::of(&mut soak(&workshop, words)).report(), linked.unwrap()] {
        assert_contains(&report.notes()[0], "failed at these seeds: 50");
        assert_eq!(result(&report, "completeness").status, Status::Skip);
    }
}

#[test]
fn the_yield_and_fail_bits_are_those_of_one_plain_batch() {
    let mut pipeline = Pipeline::new(scrutineer::track::track()).unwrap();
    pipeline
        .place(
            scrutineer::host::Unit::new(scrutineer::track::builtin("relax.none").unwrap()).unwrap(),
        )
        .unwrap();
    let builder = Program::builder(&Device::cpu(), &Vec::from_iter(7..157)).pipeline(&pipeline);
    let mut program = builder.on_invalid(OnInvalid::Keep).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    let (valid, masks) = (
        program.validity().unwrap().iter().filter(|it| **it).count(),
        program.fail_masks().unwrap(),
    );
    assert!(valid < 150);

    let kit = Kit::new().seed(7).upstream("relax.none");
    let report =
        kit.soak_target(&Target::Builtin("bezier".into()), &Soak::new(150).tasks(3)).unwrap();
    let counts = &result(&report, "yield").evidence;
    assert_eq!((&*counts["envs"], &counts["valid"]), ("150", &valid.to_string()));
    for bit in program.fail_bits() {
        let envs = masks.iter().filter(|&mask| mask & bit.mask != 0).count();
        assert_eq!(counts[&format!("rejected.{}", bit.name)], envs.to_string());
    }
}

#[test]
fn no_built_in_example_or_mended_twin_raises_an_alarm() {
    let is_refused = |it: &scrutineer::Error| it.to_string().contains("no seed reaches");
    let judge = |soaked: Result<Report, scrutineer::Error>| match soaked {
        Ok(report) => {
            assert!(with_status(&report, Status::Fail).is_empty(), "{report}");
            usize::from(report.is_ok())
        }
        Err(error) if is_refused(&error) => 0,
        Err(error) => panic!("{error}"),
    };
    let (soak, examples) =
        (Soak::new(20).tasks(1), Target::Library(rust_library("example_plugins")));
    let built_ins = Target::resolve(&[] as &[&str]).unwrap();
    let passed: usize = built_ins.iter().map(|it| judge(Kit::new().soak_target(it, &soak))).sum();
    // Two take no seeds, and `relax.none` leaves none of so few valid.
    assert_eq!(passed + 3, built_ins.len());
    let library = Kit::new().open(&examples).unwrap();
    let passed: usize = library
        .plugins()
        .iter()
        .map(|it| judge(Kit::new().subject(&it.name).soak_target(&examples, &soak)))
        .sum();
    assert!(passed >= 8, "{passed}");
    let twins = scrutineer_defects::all().filter(|it| it.needs == Needs::Nothing);
    let passed: usize = twins.map(|it| judge(Kit::new().soak(it.mended().plugin(), &soak))).sum();
    assert!(passed >= 80, "{passed}");
}

#[test]
fn each_defect_that_those_checks_find_is_found_by_a_soak() {
    let registry = scrutineer::checks::Units::registry();
    let mut checks = kit();
    for check in registry.iter().chain(&scrutineer::checks::track::checks()) {
        if check.soak_role().is_some_and(|role| role != scrutineer::checks::SoakRole::Explainer) {
            checks = checks.only(check.name());
        }
    }
    let mut missed = Vec::new();
    let mut found = 0;
    for defect in scrutineer_defects::all().filter(|it| it.needs == Needs::Nothing) {
        let fails = |report: Report| !with_status(&report, Status::Fail).is_empty();
        if fails(checks.plugin(defect.faulty().plugin()).unwrap()) {
            // A regeneration gives seeds of all 64 bits.
            let soak = |first| {
                kit()
                    .seed(first)
                    .soak(defect.faulty().plugin(), &Soak::new(48).tasks(1).max_failures(1))
                    .map(fails)
            };
            match soak(0).and_then(|has_failed| Ok(has_failed || soak(u64::MAX - 48)?)) {
                Ok(true) => found += 1,
                Ok(false) => missed.push(defect.name),
                Err(refusal) => assert_contains(&refusal.to_string(), "no seed reaches"),
            }
        }
    }
    assert_eq!(missed, [""; 0]);
    assert!(found >= 20, "{found}");
}

#[test]
fn an_invariant_is_held_over_all_seeds_and_shrunk() {
    let level = from_fn(|seed| (seed, seed != 7_777));
    let kit = Kit::new().invariant("has_an_exit", |level| Ok(level.value::<(u64, bool)>()?.1));
    let report = kit.soak(&level, &Soak::new(9_000)).unwrap();
    assert_eq!(with_status(&report, Status::Fail), ["has_an_exit"]);
    let found = result(&report, "has_an_exit");
    assert_contains(&found.message, "(seed 7777)");
    assert_eq!(
        found.repeat.as_deref(),
        Some(r#"kit.only("has_an_exit").envs(2).seed(7777).generator(&plugin)"#)
    );
    let report = kit.soak(&level, &Soak::new(7_777)).unwrap();
    assert_eq!(result(&report, "has_an_exit").message, "holds for 7777 valid envs");
}

fn failing_at(bad: Vec<u64>) -> impl Generator {
    sketch(move |b| {
        let bad = bad.clone();
        mapping(b, move |seed| if bad.contains(&seed) { f32::NAN } else { seed as f32 })
    })
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_lowest_failures_are_found_however_the_seeds_are_cut(
        bad in prop::collection::btree_set(5_000..5_400_u64, 0..6),
        seeds in 1..400_u64,
        tasks in 1..9_usize,
        envs in prop::option::of(1..70_usize),
        most in 1..5_usize,
    ) {
        let kit = envs.into_iter().fold(Kit::new().seed(5_000).no_shrink(), Kit::envs);
        let soak = Soak::new(seeds).tasks(tasks).max_failures(most);
        let report = kit.soak(&failing_at(Vec::from_iter(bad.clone())), &soak).unwrap();
        let within = Vec::from_iter(bad.range(..5_000 + seeds).map(u64::to_string));
        if within.is_empty() {
            assert_all_valid(&report, seeds);
            return Ok(());
        }
        let lowest = within[..most.min(within.len())].join(", ");
        prop_assert_eq!(report.notes(), [format!("`sketch` failed at these seeds: {lowest}")]);
        prop_assert!(!with_status(&report, Status::Error).contains(&"completeness"));
        if within.len() < most && seeds > within.len() as u64 {
            prop_assert_eq!(&result(&report, "yield").evidence["envs"], &(seeds - within.len() as u64).to_string());
        }
    }
}

#[test]
fn batches_stay_bounded_and_progress_reaches_the_end() {
    let (largest, tried) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let plugin = sketch(|b| {
        largest.fetch_max(b.envs() as u64, Ordering::Relaxed);
        mapping(b, |seed| seed)
    });
    let seen = Arc::clone(&tried);
    let soak = Soak::new(50_000)
        .on_progress(move |it| assert!(seen.swap(it.tried, Ordering::Relaxed) < it.tried));
    assert_all_valid(&Kit::new().soak(&plugin, &soak).unwrap(), 50_000);
    assert_eq!((largest.load(Ordering::Relaxed), tried.load(Ordering::Relaxed)), (4096, 50_000));
}

#[test]
fn a_plugin_that_refuses_large_batches_gets_smaller_ones() {
    let small = sketch(|b| {
        if b.envs() > 40 { Err(Error::refuse("too many envs")) } else { mapping(b, |seed| seed) }
    });
    assert_all_valid(&Kit::new().soak(&small, &Soak::new(1_000)).unwrap(), 1_000);
    let never = sketch(|_| Err(Error::refuse("never")));
    let report = Kit::new().soak(&never, &Soak::new(1_000)).unwrap();
    assert_eq!(result(&report, "construct").status, Status::Error, "{report}");
}

#[test]
fn checks_can_be_skipped_and_required() {
    let (plugin, soak) = (failing_at(vec![70]), Soak::new(100));
    let report = Kit::new().skip("output.finite", "NaN is a hole").soak(&plugin, &soak).unwrap();
    assert_all_valid(&report, 100);
    assert_eq!(result(&report, "output.finite").status, Status::Skip);
    let report =
        Kit::new().only("determinism").require("output.padding").soak(&plugin, &soak).unwrap();
    assert_eq!(with_status(&report, Status::Fail), ["output.padding"]);
    assert!(report.get("memory.bounds", DeviceKind::Cpu).is_none());
}

#[test]
fn shards_cover_the_seeds_between_them() {
    let workshop = Workshop::new();
    workshop.rare();
    let shard = |index| {
        workshop
            .cli(&format!("soak librare.so --seeds 100 --shard {index}/3 -o {index}.json"))
            .status
    };
    assert_eq!([1, 2, 3].map(shard), [0; 3]);
    let merged = workshop.cli("merge 1.json 2.json 3.json --format json").report();
    let ranges = Vec::from_iter(
        merged.iter().filter(|it| it.check == "completeness").map(|it| &*it.message),
    );
    assert_eq!(ranges, ["seeds 0 to 32", "seeds 33 to 65", "seeds 66 to 99"]);
    assert_contains(&workshop.cli("merge 1.json 3.json").stdout, "shard 2/3 is missing");
}

#[test]
fn bad_usage_is_refused_and_leaves_nothing() {
    let workshop = Workshop::new();
    let cases = [
        ("polar --seeds 0", "soak at least 1 seed"),
        ("polar --seeds 1e6", "write a whole number"),
        ("polar --seeds 9 --seed 18446744073709551610", "past the largest seed"),
        ("polar --seeds 9 --tasks 0", "from 1 to 1000 tasks"),
        ("polar --seeds 9 --max-failures 0", "from 1 to 1000 failures"),
        ("polar --seeds 9 --only diversity", "`diversity`"),
        ("polar --seeds 9 --param nothing=1", "`nothing`"),
        ("polar --seeds 9 --upstream nothing", "`nothing`"),
        ("polar --seeds 9 --sbatch=-pshort", "--backend slurm"),
        ("polar --seeds 9 --cancel", "no such soak"),
        ("polar --seeds 9 --backend slurm", "cannot start `sbatch`"),
        ("external --seeds 9", "no seed reaches `external`"),
    ];
    for (words, cause) in cases {
        let ran = Ran::of(soak(&workshop, words).env("PATH", "/nowhere"));
        assert_eq!(ran.status, 2, "{words}: {ran:?}");
        assert_contains(&ran.stderr, cause);
    }
    assert_eq!(std::fs::read_dir(workshop.path("")).unwrap().count(), 1);
}
