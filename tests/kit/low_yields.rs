//! Plugins that reject most seeds get every check, on valid envs.

use std::sync::atomic::{AtomicU64, Ordering};

use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, FindingKind, Kit, Library, Report, Status};

use crate::support::*;

fn is_accepted(seed: u64, one_in: u64) -> bool {
    Rng::new(!seed).next_u64().is_multiple_of(one_in)
}

/// Accepts one seed in `one_in`, and gives it the `level` that `draw` makes of it.
fn picky(one_in: u64, draw: fn(u64) -> f32) -> impl Generator {
    keeping_bits(u64::MAX, one_in, draw)
}

/// Like [`picky`], but it sees only the bits of the seed that `mask` has.
fn keeping_bits(mask: u64, one_in: u64, draw: fn(u64) -> f32) -> impl Generator {
    Sketch(Declaration::new("picky"), move |b: &mut Builder| {
        let valid = b.output(Channel::<bool>::new("valid").validity())?;
        let args = (b.seeds()?, valid, b.output(Channel::new("level"))?);
        let pick = b.per_env("pick", move |seed: &u64, valid: &mut bool, level: &mut f32| {
            *valid = is_accepted(seed & mask, one_in);
            *level = if *valid { draw(seed & mask) } else { 0.0 };
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(pick, Threads::per_env(1), args)))
    })
}

fn after_picky(one_in: u64) -> Kit {
    kit().upstream_plugin(&*Box::leak(Box::new(picky(one_in, uniform))))
}

fn uniform(seed: u64) -> f32 {
    Rng::new(seed).uniform()
}

fn by_call_counter(seed: u64) -> f32 {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    uniform(seed ^ CALLS.fetch_add(1, Ordering::Relaxed))
}

/// A stage that rejects every level from `limit` on, and maps the others.
struct Sieve {
    limit: f32,
    map: fn(f32) -> f32,
}

impl Stage for Sieve {
    fn declare(&self) -> Declaration {
        Declaration::new("sieve").unseeded()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let Self { limit, map } = *self;
        let inputs = (b.read::<bool>("valid")?, b.read::<f32>("level")?);
        let kept = b.output(Channel::<bool>::new("kept").validity())?;
        let args = (inputs.0, inputs.1, kept, b.output(Channel::new("mapped"))?);
        let sift = move |valid: &bool, level: &f32, kept: &mut bool, mapped: &mut f32| {
            *kept = *valid && *level < limit;
            *mapped = map(*level);
        };
        let sift = b.per_env("sift", sift)?;
        Ok(Instance::new(move |ctx| ctx.launch(sift, Threads::per_env(1), args)))
    }
}

/// A component that maps the level of its source.
struct Gauge(fn(f32) -> f32);

impl Component for Gauge {
    fn declare(&self) -> Declaration {
        Declaration::new("gauge").requires(&["valid", "level"])
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let map = self.0;
        let reading = b.output(Channel::new("reading"))?;
        let args = (b.read::<bool>("valid")?, b.read::<f32>("level")?, reading);
        let gauge = b.per_env("gauge", move |valid: &bool, level: &f32, reading: &mut f32| {
            *reading = if *valid { map(*level) } else { 0.0 };
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(gauge, Threads::per_env(1), args)))
    }
}

#[track_caller]
fn assert_passes(report: &Report, checks: &[&str]) {
    report.assert_ok();
    for check in checks {
        assert_eq!(result(report, check).status, Status::Pass, "{report}");
    }
}

#[test]
fn a_correct_generator_passes_the_main_checks_at_any_yield() {
    for one_in in [3, 20, 100, 1000] {
        let report = kit().generator(&picky(one_in, uniform)).unwrap();
        let checks = ["determinism", "statelessness", "regenerate.masked", "seeds.edges"];
        assert_passes(&report, &checks);
    }
}

#[test]
fn a_fault_of_one_seed_in_500_is_shrunk_to_a_valid_seed() {
    let shrinking = Kit::new().device(DeviceKind::Cpu).only("determinism");
    let report = shrinking.generator(&picky(500, by_call_counter)).unwrap();
    let failure = result(&report, "determinism");
    assert_eq!(failure.status, Status::Fail);
    assert!(is_accepted(failure.at.seed.unwrap(), 500), "{report}");
    assert_contains(failure.repeat.as_ref().unwrap(), "envs(2)");
}

#[test]
fn valid_envs_are_found_after_a_regeneration_too() {
    let breaks_on_large_seeds = |seed: u64| if seed >> 32 == 0 { uniform(seed) } else { f32::NAN };
    let plugin = picky(200, breaks_on_large_seeds);
    let report = kit().only("output.finite").generator(&plugin).unwrap();
    assert_eq!(result(&report, "output.finite").status, Status::Fail, "{report}");
}

#[test]
fn a_lost_bit_of_the_seed_is_found_at_a_low_yield() {
    let cast = keeping_bits(u32::MAX.into(), 100, uniform);
    let report = kit().only("seeds.edges").generator(&cast).unwrap();
    assert_contains(&result(&report, "seeds.edges").message, "only in bit 32");
}

#[test]
fn with_no_valid_env_the_checks_fall_short() {
    let report = kit().only("determinism").generator(&picky(u64::MAX, uniform)).unwrap();
    let determinism = result(&report, "determinism");
    assert_eq!(determinism.kind, Some(FindingKind::FellShort));
    assert_contains(&determinism.message, "no env is valid among 8208");
}

#[test]
fn a_stage_gets_valid_envs_whoever_rejects_the_others() {
    for (one_in, limit) in [(100, 1.0), (1, 0.01)] {
        let kit = after_picky(one_in);
        let correct = kit.stage(&Sieve { limit, map: |level| 2.0 * level }).unwrap();
        assert_passes(&correct, &["determinism", "output.finite"]);
        let faulty = kit.only("output.finite").stage(&Sieve { limit, map: |_| f32::NAN }).unwrap();
        assert_eq!(result(&faulty, "output.finite").status, Status::Fail, "{faulty}");
    }
}

#[test]
fn a_component_gets_valid_sources() {
    let kit = after_picky(100);
    let correct = kit.component(&Gauge(|level| 2.0 * level)).unwrap();
    assert_passes(&correct, &["determinism", "output.finite", "invalid.sentinel"]);
    let faulty = kit.only("output.finite").component(&Gauge(|_| f32::NAN)).unwrap();
    assert_eq!(result(&faulty, "output.finite").status, Status::Fail, "{faulty}");
}

#[test]
fn a_search_changes_no_input_of_stored_digests() {
    let workshop = Workshop::new();
    let path = workshop.path("digests.json");
    let declaration = Declaration::new("glance").requires(&["level"]).environment(Some(1));
    let glance = part(declaration, |b: &mut Builder| {
        let terminal = b.output(Channel::new("terminal"))?;
        let args = (b.read::<f32>("level")?, b.output(Channel::new("seen"))?, terminal);
        let look = b.per_env("look", |level: &f32, seen: &mut f32, terminal: &mut bool| {
            *seen = *level;
            *terminal = true;
        })?;
        let instance = Instance::new(move |ctx| ctx.launch(look, Threads::per_env(1), args));
        Ok(instance.with_reset(|_, _| Ok(())))
    });
    let kit = after_picky(8);
    kit.record(&glance).unwrap().save(&path).unwrap();
    let report = kit.against(path).only("drift").component(&glance).unwrap();
    assert_passes(&report, &["drift"]);
}

#[test]
fn a_second_process_gets_the_same_valid_envs() {
    let source = r#"
        use scrutineer_sdk::{from_fn, prelude::Rng};

        fn level(seed: u64, salt: u32) -> Result<u64, &'static str> {
            let mut rng = Rng::new(seed);
            if rng.next_u64() % 200 > 0 { return Err("no room") }
            Ok(rng.next_u64() ^ u64::from(salt))
        }
        fn sound(seed: u64) -> Result<u64, &'static str> { level(seed, 0) }
        fn salted(seed: u64) -> Result<u64, &'static str> { level(seed, std::process::id()) }
        scrutineer_sdk::export!(from_fn(sound), from_fn(salted));
    "#;
    let project = Project::new("picky", r#"scrutineer-sdk.features = ["serde"]"#, source);
    succeed(&mut project.cargo("build"));
    let path = Project::target().join("debug").join(library_file("picky"));
    let library = Library::open(path).unwrap();
    let report = kit().only("determinism.process").library(&library).unwrap();
    for (subject, status) in [("sound", Status::Pass), ("salted", Status::Fail)] {
        assert_eq!(result(&report.of(subject), "determinism.process").status, status, "{report}");
    }
}
