//! RL environments that are written for one env, and memory that others own.

use std::fs;
use std::process::Command;

use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Environment, Spaces, Transition};
use scrutineer::{Kit, Library, Status, check_capture, from_env};
use scrutineer_examples::Dunes;

use crate::support::*;

#[test]
fn a_c_game_is_wrapped_in_40_lines_with_the_header_that_the_command_prints() {
    assert_eq!(cli(["header"]).stdout, scrutineer::sdk::C_HEADER);
    let source = fs::read_to_string(root().join("plugins/examples/c/grid.c")).unwrap();
    assert!(source.lines().count() <= 40);

    let workshop = Workshop::new();
    let library = Library::open(workshop.grid()).unwrap();
    let mut kit = kit();
    for check in [
        "env.bounds",
        "env.episodes",
        "env.actions",
        "seeds",
        "diversity",
        "reset.exact",
        "determinism.*",
        "memory",
    ] {
        kit = kit.require(check);
    }
    let report = kit.library(&library).unwrap();
    report.assert_ok();
    assert_contains(&result(&report, "env.episodes").message, " episodes ended in ");
}

/// An environment whose episodes last `length` steps. It does not start the next one by itself.
struct Timer {
    length: fn(&mut Rng) -> u32,
    left: u32,
}

impl Environment for Timer {
    type Observation = u64;
    type Action = u8;

    fn reset(&mut self, seed: u64, observation: &mut [u64]) {
        self.left = (self.length)(&mut Rng::new(seed));
        observation[0] = Rng::new(seed).next_u64();
    }

    fn step(&mut self, action: &mut [u8], observation: &mut [u64]) -> Transition {
        self.left = self.left.checked_sub(1).expect("no step follows an end");
        observation[0] ^= u64::from(std::mem::take(&mut action[0]));
        Transition { reward: 1e30, terminal: self.left == 0 }
    }
}

fn timer(length: fn(&mut Rng) -> u32, max_steps: Option<u32>) -> impl Component {
    let spaces = Spaces {
        observation: Channel::new("code"),
        action: Channel::new("key").within(0, 9),
        rewards: 1.0..=f32::INFINITY,
        max_steps,
    };
    from_env(spaces, move || Timer { length, left: 0 })
}

#[test]
fn episodes_of_any_length_pass_and_the_adapter_starts_the_next() {
    let mostly_one = |rng: &mut Rng| if rng.uniform() < 0.8 { 1 } else { 3 };
    let always_one = |_: &mut Rng| 1;
    let up_to_70 = |rng: &mut Rng| 1 + rng.below(70);
    for length in [always_one, mostly_one, up_to_70] {
        kit()
            .require("env.bounds")
            .require("env.episodes")
            .component(&timer(length, Some(70)))
            .unwrap()
            .assert_ok();
    }
}

#[test]
fn the_drive_goes_on_until_episodes_end_and_steps_bound_it() {
    let episodes = |kit: Kit, limit| {
        let report = kit.only("env").component(&timer(|_| 300, limit)).unwrap();
        result(&report, "env.episodes").clone()
    };
    for limit in [Some(300), None] {
        let ended = episodes(kit(), limit);
        assert_eq!(ended.status, Status::Pass);
        assert_contains(&ended.message, "episodes ended in a drive of 1024 steps and a search of");
        assert_contains(&ended.message, "the longest after 300");
        assert_eq!(ended.message.ends_with("the limit was met"), limit.is_some());
    }
    let bounded = episodes(kit().steps(400), Some(300));
    assert_eq!(bounded.status, Status::Skip);
    assert_contains(&bounded.message, "episodes ended in a drive of 400 steps");
    let overrun = episodes(kit(), Some(299));
    assert_eq!(overrun.status, Status::Fail);
    assert_contains(
        &overrun.message,
        "at step 298 in env 0 (seed 11, chosen actions), episode 1 has not ended within its limit of 299",
    );
}

#[test]
fn a_declared_environment_needs_its_flag() {
    let flagless =
        part(Declaration::new("flagless").environment(None), |b| mapping(b, |seed| seed));
    let report = kit().only("env").component(&flagless).unwrap();
    assert_contains(&result(&report, "env.episodes").message, "field `terminal`");
}

#[test]
#[allow(unsafe_code, reason = "it adopts memory")]
fn adopted_memory_is_poisoned_and_compared() {
    let filling = |len: usize, offset: u64| {
        let plugin = sketch(move |b| {
            let mut memory = vec![7_u128; b.envs()];
            let address = memory.as_mut_ptr().expose_provenance() as u64;
            // SAFETY: `memory` has two words for each env, and the instance keeps it alive.
            let pairs =
                unsafe { b.adopt_output(Channel::new("pairs").shape([2]), address + offset) }?;
            let seeds = b.seeds()?;
            let fill =
                b.per_env("fill", move |seed: &u64, pair: &mut [u64]| pair[..len].fill(*seed))?;
            Ok(Instance::new(move |ctx| {
                let _kept = &memory;
                ctx.launch(fill, Threads::per_env(1), (seeds, pairs))
            }))
        });
        kit().generator(&plugin).unwrap()
    };
    filling(2, 0).assert_ok();
    assert_eq!(
        with_status(&filling(1, 0), Status::Fail),
        ["output.finite", "memory.uninitialized"]
    );
    assert_contains(&result(&filling(2, 4), "construct").message, "not aligned to 16");
}

#[test]
fn cuda_code_on_the_cpu_and_a_closure_that_enqueues_nothing_are_not_green() {
    let report = kit().generator(&Dunes::default()).unwrap();
    assert_eq!(with_status(&report, Status::Error), ["exercised"], "{report}");
    let report = check_capture(|_| Ok::<_, String>(()));
    assert!(!report.is_ok());
    assert_eq!(report.iter().next().unwrap().check, "capture.caller");
}

#[test]
#[ignore = "needs Python with NumPy, as SCRUTINEER_PYTHON"]
fn numpy_arrays_are_filled_from_python() {
    let target = Project::target();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root());
    cargo.args(["build", "-p", "scrutineer-track", "--example", "tracks"]);
    cargo.arg("--target-dir").arg(&target);
    succeed(&mut cargo);

    let script = root().join("plugins/track/examples/python/train.py");
    let library = target.join("debug/examples").join(library_file("tracks"));
    let mut python = Command::new(std::env::var_os("SCRUTINEER_PYTHON").unwrap());
    let output = succeed(python.arg(script).arg(library));
    assert_contains(&String::from_utf8_lossy(&output.stdout), "64 of 64 tracks are valid");
}
