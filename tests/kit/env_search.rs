//! The search of an environment, and the replays of what it finds.

use std::fs;

use proptest::prelude::*;
use scrutineer::checks::Replay;
use scrutineer::sdk::Component;
use scrutineer::{Kit, Status};

use crate::games::*;
use crate::support::*;

const LONG: Setup = Setup { limit: Some(60), ..SOLO };

/// Its reward leaves its range once the agent is 40 to the left.
fn overpays_far_left() -> impl Component {
    game(LONG, |game| {
        game.walk();
        game.truncation[0] = game.steps == 60;
        game.rewards[0] = if game.places[0] < -40.0 { 2.0 } else { 0.0 };
    })
}

fn replayed(kit: Kit, check: &str, replay: &str, plugin: &impl Component) -> (Status, String) {
    let report = kit.only(check).replay(replay).component(plugin).unwrap();
    assert_contains(&report.to_string(), "narrowed by --replay");
    let result = result(&report, check);
    (result.status, result.message.clone())
}

#[test]
fn the_actions_of_a_failure_are_shrunk_and_its_repeat_needs_no_search() {
    let found = judged("env.bounds", &overpays_far_left());
    assert!(found.message.ends_with("Actions: -1 for 41 steps"), "{}", found.message);
    let replay = found.at.replay.clone().unwrap();
    assert!(replay.ends_with(":-1x41"), "{replay}");
    assert_contains(found.repeat.as_ref().unwrap(), &format!(".replay({replay:?})"));

    let again = replayed(kit(), "env.bounds", &replay, &overpays_far_left());
    assert_eq!(again, (Status::Fail, found.message));
    assert_eq!(replayed(kit(), "env.bounds", "5:0x60", &overpays_far_left()).0, Status::Pass);
}

#[test]
fn a_replay_may_be_in_a_file_as_an_editor_saves_it() {
    let workshop = Workshop::new();
    let file = workshop.path("my replay.txt");
    fs::write(&file, "\u{feff}5: 0, -1x20,\r\n  -1 x 21\r\n").unwrap();
    let option = format!("@{}", file.display());
    assert_eq!(replayed(kit(), "env.bounds", &option, &overpays_far_left()).0, Status::Fail);
}

#[test]
fn a_replay_that_is_not_valid_is_refused_with_its_cause() {
    let refusals = [
        ("11", "it has no `:`"),
        ("11:1xmany", "`many` is no number of steps"),
        ("11:1,1/2", "differ in length"),
        ("11:1x99999999999", "more than 16777216 numbers"),
        ("@no such file", "no such file"),
    ];
    for (replay, cause) in refusals {
        let refusal = kit().replay(replay).component(&overpays_far_left()).unwrap_err();
        assert_contains(&refusal.to_string(), cause);
    }
    for (replay, cause) in [("11:1/1", "have 2 numbers, not 1"), ("11:0.5", "0.5 is no action")] {
        let (status, message) = replayed(kit(), "env.bounds", replay, &overpays_far_left());
        assert_eq!(status, Status::Error);
        assert_contains(&message, cause);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_replay_reads_back_as_it_is_written(
        seed: u64,
        runs in prop::collection::vec((-3_i32..3, -1.0_f32..1.0, 1_usize..4), 0..6),
    ) {
        let runs: Vec<_> = runs.iter().map(|(key, force, steps)| format!("{key}/{force}x{steps}")).collect();
        let replay: Replay = format!("{seed}:{}", runs.join(",")).parse().unwrap();
        prop_assert_eq!(replay.to_string().parse(), Ok(replay));
    }
}

#[test]
fn a_panic_that_only_the_search_reaches_is_shrunk_too() {
    let fragile = game(LONG, |game| {
        game.walk();
        game.truncation[0] = game.steps == 60;
        assert!(game.places[0] < 40.0, "off the map");
    });
    let found = judged("env.episodes", &fragile);
    assert_contains(&found.message, "off the map");
    assert_contains(&found.message, "Actions: 1 for 40 steps");
}

#[test]
fn the_search_goes_on_from_new_observations() {
    // The place is the number of digits of a code that were given in a row.
    const CODE: [f32; 16] = [1., -1., 0., 0., 1., 1., -1., 0., 1., -1., -1., 1., 0., -1., 1., 0.];
    let lock = game(LONG, |game| {
        game.steps += 1;
        let known = game.places[0] as usize;
        let is_right = CODE.get(known) == Some(&game.strides[0]);
        game.places[0] = if is_right { known as f32 + 1.0 } else { 0.0 };
        game.rewards[0] = if known == CODE.len() { 2.0 } else { 0.0 };
        game.truncation[0] = game.steps == 60;
    });
    assert_fails("env.bounds", "at step 16 ", &lock);
}

#[test]
fn a_policy_gets_where_no_search_would() {
    let secret = |steps: u32| (scrutineer::sdk::Rng::new(steps.into()).below(3) as f32) - 1.0;
    // Only the end shows whether every step was right.
    let vault = game(LONG, move |game| {
        game.alive[0] &= game.strides[0] == secret(game.steps);
        game.steps += 1;
        game.truncation[0] = game.steps == 60;
        game.rewards[0] = if game.truncation[0] && game.alive[0] { 2.0 } else { 0.0 };
    });
    kit().only("env.bounds").component(&vault).unwrap().assert_ok();
    let kit = kit().only("env.bounds").policy(move |seen, env| {
        let steps = seen.array::<f32>("view")?[1];
        env.set("stride", &[secret(steps as u32)])
    });
    assert_eq!(result(&kit.component(&vault).unwrap(), "env.bounds").status, Status::Fail);
}

#[test]
fn an_invariant_sees_the_actions_of_the_search() {
    let kit = kit().only("stays_near").invariant("stays_near", |sample| {
        Ok(sample.array::<f32>("view")?[0] < 40.0 || sample.array::<f32>("stride")?[[]] < 1.0)
    });
    let report = kit.component(&overpays_far_left()).unwrap();
    assert_contains(&result(&report, "stays_near").message, "Actions: 1 for 40 steps");
}

#[test]
fn other_checks_take_the_best_plays_of_the_search() {
    let asks_the_process_far_right = game(LONG, |game| {
        static CALLS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        game.walk();
        game.truncation[0] = game.steps == 60;
        game.rewards[0] = f32::from(game.strides[0] > 0.0);
        if game.places[0] > 50.0 {
            let calls = CALLS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            game.places[0] += (calls % 1009) as f32 / 1e4;
        }
    });
    assert_fails("determinism", "chosen actions", &asks_the_process_far_right);
}
