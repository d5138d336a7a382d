//! The user's own invariants.

use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, Error, Finding, Kit, Library, Sample, Status, from_fn};
use scrutineer_examples::{Maze, puck};

use crate::functions::{Config, Level, generate};
use crate::support::*;

#[test]
fn an_invariant_gets_back_the_value_that_the_function_gave() {
    let config = Config::default();
    let kit = kit().only("same").invariant("same", |sample| {
        Ok(sample.value::<Level>()? == generate(&Config::default(), sample.seed()))
    });
    let report = kit.generator(&from_fn(|seed| generate(&config, seed))).unwrap();
    assert_eq!(result(&report, "same").message, "holds for 1024 valid envs");
    let report = kit.quick().generator(&from_fn(|seed| generate(&config, seed))).unwrap();
    assert_eq!(result(&report, "same").message, "holds for 8 valid envs of a quick run");
}

#[test]
fn a_rare_breach_is_shrunk_to_its_least_seed_with_a_call_that_repeats_it() {
    let rare = from_fn(|seed| seed % 700 != 3);
    let kit = Kit::new()
        .device(DeviceKind::Cpu)
        .only("exit.reachable")
        .invariant("exit.reachable", |sample| sample.value());
    let report = kit.clone().seed(5000).generator(&rare).unwrap();
    let found = result(&report, "exit.reachable");
    assert_contains(&found.message, "does not hold in env 0 (seed 3)");
    assert_eq!(
        found.repeat.as_deref(),
        Some(
            r#"kit.clone().only("exit.reachable").envs(2).seed(0).generator(&rare).unwrap().assert_ok();"#
        )
    );
    let repeated = kit.envs(2).seed(0).generator(&rare).unwrap();
    assert_eq!(result(&repeated, "exit.reachable").message, found.message);
}

#[test]
fn an_invariant_reads_channels_up_to_their_counts_and_may_assert() {
    let judge = |holds: fn(&Sample<'_>) -> Result<bool, Finding>| {
        let report = kit().only("own").invariant("own", holds).generator(&Maze).unwrap();
        result(&report, "own").clone()
    };
    let ends_at_the_exit =
        judge(|sample| Ok(sample.array::<[i16; 2]>("way")?.last() == Some(&[15, 15])));
    assert_eq!(ends_at_the_exit.status, Status::Pass);

    let asserting = judge(|sample| {
        assert!(sample.array::<u8>("tiles")?[[1, 1]] == 1, "the start is open");
        Ok(true)
    });
    assert_eq!(asserting.status, Status::Fail);
    assert_eq!(
        asserting.message,
        "the invariant does not hold in env 0 (seed 11): the start is open"
    );

    let misspelt = judge(|sample| Ok(sample.array::<u8>("tile")?.is_empty()));
    assert_eq!(misspelt.status, Status::Error);
    assert_contains(&misspelt.message, "`tiles`");

    let read_as_a_value = judge(|sample| sample.value());
    assert_eq!(read_as_a_value.status, Status::Error);
    assert_contains(&read_as_a_value.message, "use `array`");
}

#[test]
fn an_environments_invariant_holds_at_every_step_through_an_episode() {
    let kit = kit()
        .only("endless")
        .invariant("endless", |sample| Ok(!sample.array::<bool>("terminal")?[[]]));
    let report = kit.component(&puck()).unwrap();
    let found = result(&report, "endless");
    let (seed, step) = (found.at.seed.unwrap(), found.at.step.unwrap());
    let place = format!("(seed {seed}, chosen actions) at step {step}");
    assert_contains(&found.message, &place);
    assert_contains(&found.message, "does not hold in env 0");
    let library = Library::open(rust_library("example_plugins")).unwrap();
    assert!(matches!(kit.library(&library), Err(Error::NeedsLoader(_))));
}
