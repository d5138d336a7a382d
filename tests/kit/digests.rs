//! Recorded digests, and drift.

use std::fs;
use std::path::Path;

use scrutineer::sdk::prelude::*;
use scrutineer::{Digests, Error, Status, from_fn};
use scrutineer_examples::{Erosion, Terrain};

use crate::functions::{Config, generate};
use crate::support::*;

fn drift(path: &Path, plugin: &dyn Generator) -> (Status, String) {
    let report = kit().against(path).only("drift").generator(plugin).unwrap();
    (result(&report, "drift").status, result(&report, "drift").message.clone())
}

#[test]
fn drift_names_the_seeds_and_the_fields() {
    let workshop = Workshop::new();
    let (path, config) = (workshop.path("levels.json"), Config::default());
    let level = |odd_one_out: u64| {
        let config = &config;
        from_fn(move |seed| {
            let mut level = generate(config, seed);
            level.entities[0].x += u32::from(seed == odd_one_out);
            level
        })
    };
    kit().record(&level(999)).unwrap().save(&path).unwrap();
    assert_eq!(drift(&path, &level(999)), (Status::Pass, "256 seeds as recorded".to_owned()));
    let wanted = "1 of 256 seeds no longer give what was recorded, the first being seed 200. They differ in `entities`";
    assert_eq!(drift(&path, &level(200)), (Status::Fail, wanted.to_owned()));
    assert_eq!(
        drift(&path, &Terrain),
        (Status::Error, "the digests hold nothing of `terrain`: record it".to_owned())
    );
}

#[test]
fn chosen_parameters_are_kept_and_a_changed_default_is_drift() {
    let workshop = Workshop::new();
    let (path, salted) = (workshop.path("salted.json"), |default| {
        Sketch(Declaration::new("salted").param(Param::int("salt", default)), |b: &mut Builder| {
            let salt: u64 = b.param("salt")?;
            mapping(b, move |seed| seed ^ salt)
        })
    });
    for (kit, status) in [(kit().param("salt", 5), Status::Pass), (kit(), Status::Fail)] {
        kit.record(&salted(1)).unwrap().save(&path).unwrap();
        assert_eq!(drift(&path, &salted(2)).0, status);
    }
}

#[test]
fn what_cannot_be_held_to_a_recording_is_refused() {
    let unstable = scrutineer_defects::named("global_generator").faulty();
    assert_contains(
        &kit().record(unstable.plugin()).unwrap_err().to_string(),
        "seed 0 does not give the same output twice",
    );
    assert_contains(
        &kit().record(&Erosion).unwrap_err().to_string(),
        "only generators and environments",
    );
    for envs in [0, 1 << 20] {
        assert_contains(
            &kit().envs(envs).record(&Terrain).unwrap_err().to_string(),
            "from 1 to 16384 seeds",
        );
    }
}

#[test]
fn the_command_records_a_library_and_its_repeat_fails_alike() {
    let workshop = Workshop::new();
    let run = |words: &str| workshop.cli(words);
    workshop.grid();
    let recorded = run("record libgrid.so polar --envs 20 --seed 5 -o d.json");
    assert_eq!(recorded.stdout, "d.json: 20 seeds of `grid`, 20 seeds of `polar`\n");
    let check = "check libgrid.so polar --against d.json --only drift --device cpu --format json";
    assert_eq!(with_status(&run(check).report(), Status::Pass), ["drift"; 2]);

    let text = fs::read_to_string(workshop.path("d.json")).unwrap();
    fs::write(workshop.path("d.json"), text.replacen(r#""reward": ""#, r#""reward": "0"#, 1))
        .unwrap();
    let found = run(check).report().failures().next().unwrap().clone();
    assert_contains(&found.message, "the first being seed 5. They differ in `reward`");
    assert_eq!(run(found.repeat.unwrap().trim_start_matches("scrutineer ")).status, 1);
    assert_contains(&run("check polar --against d.json -o d.json").stderr, "which the run reads");
}

/// It must match in every later version, so it is never recorded again.
const STORED: &str = "tests/fixtures/release-0.1.0/digests.json";

#[test]
fn stored_digests_still_match_however_the_file_was_saved() {
    let (workshop, text) = (Workshop::new(), fs::read_to_string(root().join(STORED)).unwrap());
    let path = workshop.path("saved.json");
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(Digests::open(&path).unwrap(), Digests::open(root().join(STORED)).unwrap());
    let grid = kit()
        .against(&path)
        .only("drift")
        .library(&scrutineer::Library::open(workshop.grid()).unwrap());
    assert_eq!(result(&grid.unwrap(), "drift").status, Status::Pass);
    assert_eq!(drift(&path, &stored_function()).0, Status::Pass);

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
        assert_contains(&kit().against(&path).generator(&Terrain).unwrap_err().to_string(), cause);
    }
    assert!(matches!(Digests::open(workshop.path("absent.json")), Err(Error::Path { .. })));
    assert_contains(&Digests::open("/dev/zero").unwrap_err().to_string(), "past the limit");
}

fn stored_function() -> impl Generator {
    let value = |seed: u64| serde_json::json!({"list": [seed, -1, 0.1, "é", null], "map": {"b": true, "a": seed}});
    from_fn(value).named("function")
}
