//! A soak finds a rare seed, and counts the others exactly.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use proptest::prelude::*;
use scrutineer::checks::{SoakRole, Units};
use scrutineer::host::{Device, Generation, OnInvalid, Pipeline, Program, Unit};
use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, FindingKind, Kit, Report, Soak, Status, Target, from_fn};
use scrutineer_defects::{Defect, Needs};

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
        assert_eq!(ran.status, 1, "{report}");
        assert_eq!(found.status, Status::Fail, "{report}");
        assert_contains(&found.message, words);
        assert_eq!(report.notes(), ["`rare` failed at these seeds: 123457"], "{flaw}");
        assert_eq!(result(&report, "yield").evidence["envs"], "19999");
        assert_eq!(result(&report, "completeness").message, "seeds 110000 to 129999");

        // The shell undoes the quoting of the repeat line, and has the command's path as `$0`.
        let line = found.repeat.as_ref().unwrap().replacen("scrutineer", "\"$0\"", 1);
        let repeat = format!("{line} --format=json");
        assert_contains(&repeat, "--envs 2 --seed 12345");
        let mut shell = Command::new("sh");
        shell.current_dir(workshop.path("")).args(["-c", &repeat]).arg(command().get_program());
        let again = Ran::of(&mut shell).report();
        assert_eq!(result(&again, check).status, Status::Fail, "{repeat}");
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
    let endless = Soak::new(900_000_000_000).max_failures(1);
    let linked = Kit::new().jobs(2).soak(&failing_at(vec![50]), &endless).unwrap();
    let loaded = Ran::of(&mut soak(&workshop, words)).report();
    for report in [loaded, linked] {
        assert_contains(&report.notes()[0], "failed at these seeds: 50");
        assert_eq!(result(&report, "completeness").status, Status::Skip);
    }
}

#[test]
fn the_yield_and_fail_bits_are_those_of_one_plain_batch() {
    let mut pipeline = Pipeline::new(scrutineer::track::track()).unwrap();
    let no_relaxing = scrutineer::track::builtin("relax.none").unwrap();
    pipeline.place(Unit::new(no_relaxing).unwrap()).unwrap();
    let seeds: Vec<u64> = (7..157).collect();
    let builder = Program::builder(&Device::cpu(), &seeds).pipeline(&pipeline);
    let mut program = builder.on_invalid(OnInvalid::Keep).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    let valid = program.validity().unwrap().iter().filter(|&&is_valid| is_valid).count();
    let masks = program.fail_masks().unwrap();
    assert!(valid < 150);

    let kit = Kit::new().seed(7).upstream("relax.none");
    let report =
        kit.soak_target(&Target::Builtin("bezier".into()), &Soak::new(150).tasks(3)).unwrap();
    let counts = &result(&report, "yield").evidence;
    assert_eq!(counts["envs"], "150");
    assert_eq!(counts["valid"], valid.to_string());
    for bit in program.fail_bits() {
        let envs = masks.iter().filter(|&mask| mask & bit.mask != 0).count();
        assert_eq!(counts[&format!("rejected.{}", bit.name)], envs.to_string());
    }
}

/// Asserts that no soak has a failure, and counts those that passed. A soak may only be refused
/// because its plugin takes no seeds.
#[track_caller]
fn count_passes(soaks: impl Iterator<Item = Result<Report, scrutineer::Error>>) -> usize {
    let mut passes = 0;
    for outcome in soaks {
        match outcome {
            Ok(report) => {
                assert!(with_status(&report, Status::Fail).is_empty(), "{report}");
                if report.is_ok() {
                    passes += 1;
                }
            }
            Err(refusal) => assert_contains(&refusal.to_string(), "no seed reaches"),
        }
    }
    passes
}

#[test]
fn no_built_in_example_or_mended_twin_raises_an_alarm() {
    let soak = Soak::new(20).tasks(1);

    let built_ins = Target::resolve(&[] as &[&str]).unwrap();
    let passed = count_passes(built_ins.iter().map(|target| Kit::new().soak_target(target, &soak)));
    // Two built-ins take no seeds, and with `relax.none` none of these few envs is valid.
    assert_eq!(passed + 3, built_ins.len());

    let examples = Target::Library(rust_library("example_plugins"));
    let library = Kit::new().open(&examples).unwrap();
    let kits = library.plugins().iter().map(|plugin| Kit::new().subject(&plugin.name));
    let passed = count_passes(kits.map(|kit| kit.soak_target(&examples, &soak)));
    assert!(passed >= 8, "{passed}");

    let defects = scrutineer_defects::all().filter(|defect| defect.needs == Needs::Nothing);
    let passed =
        count_passes(defects.map(|defect| Kit::new().soak(defect.mended().plugin(), &soak)));
    assert!(passed >= 80, "{passed}");
}

/// A kit that runs only the checks by which a soak can fail a seed.
fn kit_with_soak_checks() -> Kit {
    let general = Units::registry();
    let for_tracks = scrutineer::checks::track::checks();
    let mut kit = kit();
    for check in general.iter().chain(&for_tracks) {
        if check.soak_role().is_some_and(|role| role != SoakRole::Explainer) {
            kit = kit.only(check.name());
        }
    }
    kit
}

fn has_failure(report: &Report) -> bool {
    report.iter().any(|result| result.status == Status::Fail)
}

/// Whether a short soak of the lowest or of the highest seeds fails the defect.
fn soak_finds(defect: &Defect) -> Result<bool, scrutineer::Error> {
    // The checks regenerate with seeds that use all 64 bits, so high seeds must be tried too.
    for first_seed in [0, u64::MAX - 48] {
        let soak = Soak::new(48).tasks(1).max_failures(1);
        let report = kit().seed(first_seed).soak(defect.faulty().plugin(), &soak)?;
        if has_failure(&report) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[test]
fn each_defect_that_those_checks_find_is_found_by_a_soak() {
    let checks = kit_with_soak_checks();
    let mut missed = Vec::new();
    let mut found = 0;
    for defect in scrutineer_defects::all().filter(|defect| defect.needs == Needs::Nothing) {
        let report = checks.plugin(defect.faulty().plugin()).unwrap();
        if !has_failure(&report) {
            continue;
        }
        match soak_finds(&defect) {
            Ok(true) => found += 1,
            Ok(false) => missed.push(defect.name),
            Err(refusal) => assert_contains(&refusal.to_string(), "no seed reaches"),
        }
    }
    // A soak follows the flags of agents, but plays no pairs of envs.
    assert_eq!(missed, ["the_dead_still_push"]);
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
        Some(
            r#"kit.clone().only("has_an_exit").envs(2).seed(7777).generator(&plugin).unwrap().assert_ok();"#
        )
    );
    let report = kit.soak(&level, &Soak::new(7_777)).unwrap();
    assert_eq!(result(&report, "has_an_exit").message, "holds for 7777 valid envs");
}

/// A generator that gives NaN for the seeds in `bad`.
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
        max_failures in 1..5_usize,
    ) {
        let mut kit = Kit::new().seed(5_000).no_shrink();
        if let Some(envs) = envs {
            kit = kit.envs(envs);
        }
        let soak = Soak::new(seeds).tasks(tasks).max_failures(max_failures);
        let plugin = failing_at(bad.iter().copied().collect());
        let report = kit.soak(&plugin, &soak).unwrap();

        let failing: Vec<String> = bad.range(..5_000 + seeds).map(u64::to_string).collect();
        if failing.is_empty() {
            assert_all_valid(&report, seeds);
            return Ok(());
        }
        let lowest = failing[..max_failures.min(failing.len())].join(", ");
        prop_assert_eq!(report.notes(), [format!("`sketch` failed at these seeds: {lowest}")]);
        prop_assert!(!with_status(&report, Status::Error).contains(&"completeness"));

        let ran_to_the_end = failing.len() < max_failures;
        let good_seeds = seeds - failing.len() as u64;
        if ran_to_the_end && good_seeds > 0 {
            prop_assert_eq!(&result(&report, "yield").evidence["envs"], &good_seeds.to_string());
        }
    }
}

#[test]
fn batches_stay_bounded_and_progress_reaches_the_end() {
    let largest_batch = AtomicU64::new(0);
    let plugin = sketch(|b| {
        largest_batch.fetch_max(b.envs() as u64, Ordering::Relaxed);
        mapping(b, |seed| seed)
    });
    let tried = Arc::new(AtomicU64::new(0));
    let last_reported = Arc::clone(&tried);
    let soak = Soak::new(50_000).on_progress(move |progress| {
        let before = last_reported.swap(progress.tried, Ordering::Relaxed);
        assert!(before < progress.tried);
    });
    assert_all_valid(&Kit::new().soak(&plugin, &soak).unwrap(), 50_000);
    assert_eq!(largest_batch.load(Ordering::Relaxed), 4096);
    assert_eq!(tried.load(Ordering::Relaxed), 50_000);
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
    let plugin = failing_at(vec![70]);
    let soak = Soak::new(100);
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
    for index in 1..=3 {
        let words = format!("soak librare.so --seeds 100 --shard {index}/3 -o {index}.json");
        assert_eq!(workshop.cli(&words).status, 0, "{words}");
    }
    let merged = workshop.cli("merge 1.json 2.json 3.json --format json").report();
    let ranges: Vec<&str> = merged
        .iter()
        .filter(|result| result.check == "completeness")
        .map(|result| result.message.as_str())
        .collect();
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
    // The one file left is the header that every workshop starts with.
    assert_eq!(std::fs::read_dir(workshop.path("")).unwrap().count(), 1);
}

#[test]
fn a_soak_with_no_check_that_applies_is_refused() {
    let workshop = Workshop::new();
    workshop.scatter();
    let ran = workshop.cli("soak libscatter.so --seeds 100 --only output.closed");
    assert_eq!(ran.status, 2);
    assert_contains(&ran.stderr, "no selected check applies to `scatter`");
}

#[test]
fn a_soak_in_which_hardly_any_env_is_valid_falls_short() {
    let yield_at_one_in = |period: u64| {
        let plugin = sketch(move |b| {
            let args = (
                b.seeds()?,
                b.output(Channel::new("value"))?,
                b.output(Channel::new("valid").validity())?,
            );
            let draw =
                b.per_env("draw", move |seed: &u64, value: &mut u64, valid: &mut bool| {
                    *value = *seed;
                    *valid = seed.is_multiple_of(period);
                })?;
            Ok(Instance::new(move |ctx| ctx.launch(draw, Threads::per_env(1), args)))
        });
        let report = Kit::new().soak(&plugin, &Soak::new(2_000)).unwrap();
        result(&report, "yield").kind
    };
    assert_eq!(yield_at_one_in(20), None);
    assert_eq!(yield_at_one_in(500), Some(FindingKind::FellShort));
}

#[test]
fn the_end_of_an_episode_is_compared_for_every_seed() {
    let workshop = Workshop::new();
    for seed in 30..36 {
        let define = format!("RARE_SEED={seed}");
        workshop.compile("tests/fixtures/rare_end.c", "rare_end", &[&define]);
        let words = "librare_end.so --seeds 48 --max-failures 1";
        let report = Ran::of(&mut soak(&workshop, words)).report();
        assert_eq!(result(&report, "determinism").status, Status::Fail, "{report}");
        assert_eq!(report.notes(), [format!("`rare_end` failed at these seeds: {seed}")]);
    }
}
