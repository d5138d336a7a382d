//! RL environments that are written for one env, and memory that others own.

use std::fs;
use std::process::Command;

use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Environment, Spaces, Transition};
use scrutineer::{DeviceKind, Library, Report, Status, check_capture, from_env};
use scrutineer_examples::Dunes;

use crate::support::*;

#[test]
fn a_c_game_is_wrapped_in_40_lines_with_the_header_that_the_command_prints() {
    assert_eq!(cli(["header"]).stdout, scrutineer::sdk::C_HEADER);
    assert!(
        fs::read_to_string(root().join("plugins/examples/c/grid.c")).unwrap().lines().count() <= 40
    );
    let workshop = Workshop::new();
    let required = ["env", "seeds", "diversity", "reset.exact", "determinism.*", "memory"];
    let report = required
        .into_iter()
        .fold(kit(), |kit, it| kit.require(it))
        .library(&Library::open(workshop.grid()).unwrap())
        .unwrap();
    report.assert_ok();
    assert_contains(&result(&report, "env.episodes").message, " episodes ended in ");
}

/// Its episodes have this length, and it does not start the next by itself.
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
    let (observation, action) = (Channel::new("code"), Channel::new("key").within(0, 9));
    from_env(Spaces { observation, action, rewards: 1.0..=f32::INFINITY, max_steps }, move || {
        Timer { length, left: 0 }
    })
}

#[test]
fn episodes_of_any_length_pass_and_the_adapter_starts_the_next() {
    let mostly_one = |rng: &mut Rng| if rng.uniform() < 0.8 { 1 } else { 3 };
    for length in [|_: &mut Rng| 1, mostly_one, |rng: &mut Rng| 1 + rng.below(70)] {
        kit().require("env").component(&timer(length, Some(70))).unwrap().assert_ok();
    }
}

#[test]
fn the_drive_goes_on_until_episodes_end_and_steps_bound_it() {
    let said = |report: Report| {
        (result(&report, "env.episodes").status, result(&report, "env.episodes").message.clone())
    };
    let episodes = |kit: scrutineer::Kit, limit| {
        said(kit.only("env").component(&timer(|_| 300, limit)).unwrap())
    };
    for limit in [Some(300), None] {
        let (status, message) = episodes(kit(), limit);
        assert_eq!(status, Status::Pass);
        assert!(
            message.starts_with("16 episodes ended in ") && message.ends_with("after 300"),
            "{message}"
        );
    }
    let (status, message) = episodes(kit().steps(400), Some(300));
    assert_eq!(status, Status::Skip);
    assert_contains(&message, "8 episodes ended in 400 steps");
    let (status, message) = episodes(kit(), Some(299));
    assert_eq!(status, Status::Fail);
    assert_contains(
        &message,
        "at step 298 in env 0 (seed 11), episode 1 has not ended within its limit of 299",
    );
}

#[test]
fn a_declared_environment_needs_its_flag() {
    let flagless =
        part(Declaration::new("flagless").environment(None), |b| mapping(b, |seed| seed));
    assert_contains(
        &result(&kit().only("env").component(&flagless).unwrap(), "env.episodes").message,
        "field `terminal`",
    );
}

#[test]
#[allow(unsafe_code, reason = "it adopts memory")]
fn adopted_memory_is_poisoned_and_compared() {
    let filling = |len: usize, offset: u64| {
        let plugin = sketch(move |b| {
            let mut memory = vec![7_u128; b.envs()];
            let address = memory.as_mut_ptr().expose_provenance() as u64;
            // SAFETY: it has two words for each env, and the instance keeps it.
            let pairs =
                unsafe { b.adopt_output(Channel::new("pairs").shape([2]), address + offset) }?;
            let (seeds, fill) = (
                b.seeds()?,
                b.per_env("fill", move |seed: &u64, pair: &mut [u64]| pair[..len].fill(*seed))?,
            );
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
fn with_no_twin_and_no_gpu_nothing_is_green() {
    let report = kit().generator(&Dunes::default()).unwrap();
    assert_eq!(with_status(&report, Status::Error), ["exercised"], "{report}");
    let report = check_capture(|_| Ok::<_, String>(()));
    assert!(!report.is_ok() && report.get("capture.caller", DeviceKind::Cuda).is_some());
}

#[test]
#[ignore = "needs Python with NumPy, as SCRUTINEER_PYTHON"]
fn numpy_arrays_are_filled_from_python() {
    let target = Project::target();
    succeed(
        Command::new(env!("CARGO"))
            .current_dir(root())
            .args(["build", "-p", "scrutineer-track", "--example", "tracks", "--target-dir"])
            .arg(&target),
    );
    let mut python = Command::new(std::env::var_os("SCRUTINEER_PYTHON").unwrap());
    python
        .arg(root().join("plugins/track/examples/python/train.py"))
        .arg(target.join("debug/examples").join(library_file("tracks")));
    assert_contains(
        &String::from_utf8_lossy(&succeed(&mut python).stdout),
        "64 of 64 tracks are valid",
    );
}
