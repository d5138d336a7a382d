//! Recorded digests, and drift.

use std::fs;
use std::path::Path;

use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Environment, Spaces, Transition};
use scrutineer::{CheckResult, Digests, Error, Library, Status, from_env, from_fn};
use scrutineer_examples::{Erosion, Terrain};

use crate::functions::{Config, generate};
use crate::support::*;

/// The result of comparing `plugin` with the digests at `path`.
fn drift(path: &Path, plugin: &dyn Generator) -> CheckResult {
    let report = kit().against(path).only("drift").generator(plugin).unwrap();
    result(&report, "drift").clone()
}

#[test]
fn drift_names_the_seeds_and_the_fields() {
    let workshop = Workshop::new();
    let path = workshop.path("levels.json");
    let config = Config::default();
    let level = |odd_one_out: u64| {
        let config = &config;
        from_fn(move |seed| {
            let mut level = generate(config, seed);
            if seed == odd_one_out {
                level.entities[0].x += 1;
            }
            level
        })
    };
    kit().record(&level(999)).unwrap().save(&path).unwrap();

    let unchanged = drift(&path, &level(999));
    assert_eq!(unchanged.status, Status::Pass);
    assert_eq!(unchanged.message, "256 seeds as recorded");

    let changed = drift(&path, &level(200));
    assert_eq!(changed.status, Status::Fail);
    assert_eq!(
        changed.message,
        "1 of 256 seeds no longer give what was recorded, the first being seed 200. \
         They differ in `entities`"
    );

    let unrecorded = drift(&path, &Terrain);
    assert_eq!(unrecorded.status, Status::Error);
    assert_eq!(unrecorded.message, "the digests hold nothing of `terrain`: record it");
}

#[test]
fn chosen_parameters_are_kept_and_a_changed_default_is_drift() {
    let workshop = Workshop::new();
    let path = workshop.path("salted.json");
    let salted = |default| {
        let declaration = Declaration::new("salted").param(Param::int("salt", default));
        Sketch(declaration, |b: &mut Builder| {
            let salt: u64 = b.param("salt")?;
            mapping(b, move |seed| seed ^ salt)
        })
    };
    for (kit, status) in [(kit().param("salt", 5), Status::Pass), (kit(), Status::Fail)] {
        kit.record(&salted(1)).unwrap().save(&path).unwrap();
        assert_eq!(drift(&path, &salted(2)).status, status);
    }
}

#[test]
fn what_cannot_be_held_to_a_recording_is_refused() {
    let unstable = scrutineer_defects::named("global_generator").faulty();
    let error = kit().record(unstable.plugin()).unwrap_err();
    assert_contains(&error.to_string(), "seed 0 does not give the same output twice");
    let error = kit().record(&Erosion).unwrap_err();
    assert_contains(&error.to_string(), "only generators and environments");
    for envs in [0, 1 << 20] {
        let error = kit().envs(envs).record(&Terrain).unwrap_err();
        assert_contains(&error.to_string(), "from 1 to 16384 seeds");
    }
}

#[test]
fn the_command_records_a_library_and_its_repeat_fails_alike() {
    let workshop = Workshop::new();
    workshop.grid();
    let recorded = workshop.cli("record libgrid.so polar --envs 20 --seed 5 -o d.json");
    assert_eq!(recorded.stdout, "d.json: 20 seeds of `grid`, 20 seeds of `polar`\n");
    let check = "check libgrid.so polar --against d.json --only drift --device cpu --format json";
    assert_eq!(with_status(&workshop.cli(check).report(), Status::Pass), ["drift"; 2]);

    let text = fs::read_to_string(workshop.path("d.json")).unwrap();
    workshop.write("d.json", text.replacen(r#""reward": ""#, r#""reward": "0"#, 1));
    let report = workshop.cli(check).report();
    let found = report.failures().next().unwrap();
    assert_contains(&found.message, "the first being seed 5. They differ in `reward`");
    let repeat = found.repeat.as_deref().unwrap().trim_start_matches("scrutineer ");
    assert_eq!(workshop.cli(repeat).status, 1);

    let overwriting = workshop.cli("check polar --against d.json -o d.json");
    assert_contains(&overwriting.stderr, "which the run reads");
}

/// Digests that must match in every later version, so they are never recorded again.
const STORED: &str = "tests/fixtures/release-0.1.0/digests.json";

#[test]
fn stored_digests_still_match_however_the_file_was_saved() {
    let workshop = Workshop::new();
    let text = fs::read_to_string(root().join(STORED)).unwrap();
    let path = workshop.path("saved.json");
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(Digests::open(&path).unwrap(), Digests::open(root().join(STORED)).unwrap());
    let grid = Library::open(workshop.grid()).unwrap();
    let report = kit().against(&path).only("drift").library(&grid).unwrap();
    assert_eq!(result(&report, "drift").status, Status::Pass);
    assert_eq!(drift(&path, &stored_function()).status, Status::Pass);

    for (broken, cause) in [
        (text.replace(r#""format": 1"#, r#""format": 2"#), "it has format 2"),
        (text.replace("params", "parms"), "unknown field `parms`"),
        (text[..text.len() / 2].to_owned(), "at line"),
        (
            r#"{"format":1,"subjects":{"a":{"device":"cpu","params":{},"seeds":{}}}}"#.to_owned(),
            "`a` has no seeds",
        ),
    ] {
        fs::write(&path, broken).unwrap();
        let error = kit().against(&path).generator(&Terrain).unwrap_err();
        assert_contains(&error.to_string(), cause);
    }
    assert!(matches!(Digests::open(workshop.path("absent.json")), Err(Error::Path { .. })));
    assert_contains(&Digests::open("/dev/zero").unwrap_err().to_string(), "past the limit");
}

/// The function whose digests are in [`STORED`].
fn stored_function() -> impl Generator {
    let value = |seed: u64| {
        serde_json::json!({
            "list": [seed, -1, 0.1, "é", null],
            "map": {"b": true, "a": seed},
        })
    };
    from_fn(value).named("function")
}

/// An environment whose episodes take `length` steps, and end with this reward.
struct Countdown {
    length: u32,
    reward: f32,
    steps: u32,
}

impl Environment for Countdown {
    type Observation = u64;
    type Action = u8;

    fn reset(&mut self, seed: u64, observation: &mut [u64]) {
        self.steps = 0;
        observation[0] = seed;
    }

    fn step(&mut self, _: &mut [u8], _: &mut [u64]) -> Transition {
        self.steps += 1;
        let terminal = self.steps == self.length;
        Transition { reward: if terminal { self.reward } else { 0.0 }, terminal }
    }
}

fn countdown(length: u32, reward: f32, max_steps: Option<u32>) -> impl Component {
    let spaces = Spaces {
        observation: Channel::new("code"),
        action: Channel::new("key").within(0, 1),
        rewards: 0.0..=9.0,
        max_steps,
    };
    from_env(spaces, move || Countdown { length, reward, steps: 0 })
}

#[test]
fn drift_follows_whole_episodes_unless_the_user_sets_the_steps() {
    let workshop = Workshop::new();
    let path = workshop.path("d.json");
    let check = |plugin: &dyn Component| {
        let report = kit().against(&path).only("drift").component(plugin).unwrap();
        result(&report, "drift").clone()
    };
    for limit in [None, Some(1500)] {
        kit().envs(3).record(&countdown(1500, 1.0, limit)).unwrap().save(&path).unwrap();
        assert_eq!(check(&countdown(1500, 1.0, limit)).status, Status::Pass);
        assert_contains(&check(&countdown(1500, 2.0, limit)).message, "They differ in `reward`");
    }
    kit().envs(3).steps(40).record(&countdown(1500, 1.0, None)).unwrap().save(&path).unwrap();
    assert_eq!(check(&countdown(1500, 2.0, None)).message, "3 seeds as recorded, over 40 steps");
    assert_contains(&workshop.cli("record polar --steps 0 -o d.json").stderr, "steps, not 0");
}

#[test]
fn a_recorded_plugin_that_is_gone_is_an_error_but_one_that_is_not_asked_for_is_not() {
    let workshop = Workshop::new();
    let scatter = fs::read(workshop.scatter()).unwrap();
    let grid = fs::read(workshop.grid()).unwrap();
    for folder in ["old", "new", "fewer"] {
        workshop.write(&format!("{folder}/a.so"), &scatter);
    }
    workshop.write("old/more/b.so", &grid);
    workshop.write("new/more/b.so", &grid);
    assert_eq!(workshop.cli("record old polar --envs 2 --steps 8 -o d.json").status, 0);
    let errors = |targets: &str| {
        let words = format!("check {targets} --against d.json --only drift --format json");
        let report = workshop.cli(&words).report();
        report.failures().map(|failure| failure.subject.clone()).collect::<Vec<_>>()
    };
    for targets in ["old", "new", "old/a.so", "fewer/a.so", "polar", "fewer --subject scatter"] {
        assert_eq!(errors(targets), [""; 0], "{targets}");
    }
    let subset = workshop.cli("check polar --against d.json --only drift");
    assert_contains(&subset.stdout, "the digests also hold `grid`, `scatter`");

    assert_eq!(errors("fewer"), ["grid"]);
    fs::remove_file(workshop.path("old/more/b.so")).unwrap();
    assert_eq!(errors("old/a.so"), ["grid"]);

    // Now the digests say that both plugins came from one library.
    let text = fs::read_to_string(workshop.path("d.json")).unwrap();
    workshop.write("d.json", text.replace("old/more/b.so", "old/a.so"));
    assert_eq!(errors("new/a.so"), ["grid"]);

    workshop.write("d.json", text.replace(r#""cpu""#, r#""cuda""#));
    workshop.write("s.toml", "format = 1\n[[subject]]\nname = 'polar'\n");
    for run in ["check polar", "test s.toml"] {
        let mut check = command();
        check.current_dir(workshop.path("")).env("CUDA_VISIBLE_DEVICES", "");
        check.args(format!("{run} --against d.json --only drift,construct").split(' '));
        let ran = Ran::of(&mut check);
        assert_eq!(ran.status, 1);
        assert_contains(&ran.stdout, "was recorded on cuda");
        assert_eq!(Ran::of(check.arg("--device=cpu")).status, 0);
    }
}
