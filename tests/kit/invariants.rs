//! The user's own invariants.

use scrutineer::sdk::prelude::*;
use scrutineer::{DeviceKind, Error, Kit, Library, Sample, Status, from_fn};
use scrutineer_examples::{Maze, puck};

use crate::functions::{Config, Level, generate};
use crate::support::*;

#[test]
fn an_invariant_gets_back_the_value_that_the_function_gave() {
    let config = Config::default();
    let kit = kit().only("same").invariant("same", |it| {
        Ok(it.value::<Level>()? == generate(&Config::default(), it.seed()))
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
        .invariant("exit.reachable", |it| it.value());
    let report = kit.clone().seed(5000).generator(&rare).unwrap();
    let found = result(&report, "exit.reachable");
    assert_contains(&found.message, "does not hold in env 0 (seed 3)");
    assert_eq!(
        found.repeat.as_deref(),
        Some(r#"kit.only("exit.reachable").envs(2).seed(0).generator(&plugin)"#)
    );
    assert_eq!(
        result(&kit.envs(2).seed(0).generator(&rare).unwrap(), "exit.reachable").message,
        found.message
    );
}

#[test]
fn an_invariant_reads_channels_up_to_their_counts_and_may_assert() {
    let judge = |holds: fn(&Sample<'_>) -> Result<bool, scrutineer::Finding>| {
        let report = kit().only("own").invariant("own", holds).generator(&Maze).unwrap();
        (result(&report, "own").status, result(&report, "own").message.clone())
    };
    assert_eq!(
        judge(|it| Ok(it.array::<[i16; 2]>("way")?.last() == Some(&[15, 15]))).0,
        Status::Pass
    );
    let (status, message) = judge(|it| {
        assert!(it.array::<u8>("tiles")?[[1, 1]] == 1, "the start is open");
        Ok(true)
    });
    assert_eq!(
        (status, &*message),
        (Status::Fail, "the invariant does not hold in env 0 (seed 11): the start is open")
    );
    for (misuse, cure) in [
        (judge(|it| Ok(it.array::<u8>("tile")?.is_empty())), "`tiles`"),
        (judge(|it| it.value()), "use `array`"),
    ] {
        assert_eq!(misuse.0, Status::Error);
        assert_contains(&misuse.1, cure);
    }
}

#[test]
fn an_environments_invariant_holds_at_every_step_through_an_episode() {
    let kit =
        kit().only("endless").invariant("endless", |it| Ok(!it.array::<bool>("terminal")?[[]]));
    assert_contains(
        &result(&kit.component(&puck()).unwrap(), "endless").message,
        "(seed 11) at step ",
    );
    let library = Library::open(rust_library("example_plugins")).unwrap();
    assert!(matches!(kit.library(&library), Err(Error::NeedsLoader(_))));
}
