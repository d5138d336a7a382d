//! The timeout is for one call that does not return, and plugin code has a large stack.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use scrutineer::checks::Batch;
use scrutineer::testing::{FreshProcess, ProcessError};
use scrutineer::{Check, DeviceKind, Finding, FindingKind, Kit, Library, Status, Subject, from_fn};

use crate::support::*;

const TIMEOUT: Duration = Duration::from_secs(2);

/// A C generator whose kernel runs `PER_ENV` for each env. It launches that while `AGAIN` holds.
const GENERATOR: &str = r#"
    #define _DEFAULT_SOURCE
    #include <unistd.h>
    #include "scrutineer.h"

    static ScrBuffer seeds, values;
    static uint64_t kernel;
    static const ScrSlot SLOTS[] = {{"seed", SCR_U64, SCR_READ_ONE}, {"value", SCR_U64, SCR_WRITE_ONE}};

    static ScrStatus run(const void *data, const ScrRun *run) {
      (void)data;
      for (uint64_t env = run->first; env < run->first + run->count; env++) {
        PER_ENV;
        *SCR_ROW(uint64_t, run, 1, env) = *SCR_ROW(uint64_t, run, 0, env);
      }
      return SCR_OK;
    }

    static ScrStatus generate(void *state, const ScrContext *ctx) {
      (void)state;
      do {
        SCR_LAUNCH(ctx, kernel, 1, scr_buffer(seeds), scr_buffer(values));
      } while (AGAIN);
      return SCR_OK;
    }

    static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
      (void)factory;
      ScrChannel channel = {.size = sizeof channel, .name = "value", .element = SCR_U64};
      ScrKernel code = {.size = sizeof code, .name = "copy", .slots = SLOTS, .slot_count = 2, .run = run};
      seeds = SCR_SEEDS(ctx);
      values = SCR_CALL(ctx, output, &channel);
      kernel = SCR_CALL(ctx, kernel, &code);
      instance->generate = generate;
      return SCR_OK;
    }

    static const ScrPlugin PLUGIN = {
        .size = sizeof PLUGIN, .kind = SCR_GENERATOR, .flags = SCR_NO_CUDA, .name = "copy", .build = build};
    SCR_EXPORT_PLUGINS(&PLUGIN)
"#;

fn c_generator(workshop: &Workshop, defines: &[&str]) -> Library {
    let source = workshop.write("copy.c", GENERATOR);
    Library::open(workshop.compile(source, "copy", defines)).unwrap()
}

fn slow(seed: u64) -> u64 {
    thread::sleep(Duration::from_millis(20));
    seed
}

#[test]
fn a_linked_check_may_outlast_the_timeout_from_call_to_call() {
    let many_calls = Check::new("many_calls", |subject: &Subject| {
        for seed in 0..150 {
            subject.generate(&Batch::consecutive(seed, 1))?;
        }
        Ok("150 calls".to_owned())
    });
    let kit = kit().check(many_calls).only("many_calls").timeout(TIMEOUT);
    kit.generator(&from_fn(slow)).unwrap().assert_ok();
}

#[test]
fn a_linked_launch_may_outlast_the_timeout_from_env_to_env() {
    let kit = kit().only("construct").envs(150).timeout(TIMEOUT);
    kit.generator(&from_fn(slow)).unwrap().assert_ok();
}

#[test]
fn one_call_over_many_envs_may_outlast_the_timeout() {
    let workshop = Workshop::new();
    let library = c_generator(&workshop, &["PER_ENV=usleep(20000)", "AGAIN=0"]);
    kit().only("construct").envs(150).timeout(TIMEOUT).library(&library).unwrap().assert_ok();
}

#[test]
fn a_hang_late_in_a_call_over_many_envs_is_caught() {
    let workshop = Workshop::new();
    let library = c_generator(&workshop, &["PER_ENV=while (env == 140) pause()", "AGAIN=0"]);
    let report = kit().only("construct").envs(150).timeout(TIMEOUT).library(&library).unwrap();
    assert_eq!(result(&report, "construct").kind, Some(FindingKind::TimedOut));
}

#[test]
fn a_call_that_launches_for_ever_is_a_hang() {
    let workshop = Workshop::new();
    let library = c_generator(&workshop, &["PER_ENV=usleep(1)", "AGAIN=1"]);
    let report = kit().only("construct").timeout(TIMEOUT).library(&library).unwrap();
    assert_eq!(result(&report, "construct").kind, Some(FindingKind::TimedOut));
}

#[test]
fn a_check_that_hangs_outside_plugin_code_is_named() {
    let stuck = Check::new("stuck", |_: &Subject| -> Result<String, Finding> {
        loop {
            thread::park();
        }
    });
    let kit = kit().check(stuck).only("stuck").timeout(TIMEOUT);
    let process = FreshProcess::this_test(Duration::from_secs(120));
    let ended = process.call(|| drop(kit.generator(&from_fn(|seed| seed).named("echo"))));
    let Err(ProcessError::Failed { stderr, .. }) = ended else { panic!("{ended:?}") };
    assert_contains(&stderr, "check `stuck` of `echo` on cpu timed out after 2 s");
}

#[test]
fn linked_code_has_a_large_stack_on_every_thread() {
    let large_locals = from_fn(|seed| {
        let locals = [0_u8; 3 << 20];
        seed + u64::from(black_box(&locals)[seed as usize % locals.len()])
    });
    let kit = kit().only("determinism.*").only("instances.isolated").only("hot_path.blocking");
    kit.generator(&large_locals).unwrap().assert_ok();
}

#[test]
fn a_crash_a_hang_or_a_panic_is_no_expected_failure() {
    let kit = kit().only("construct").expect_failure("construct", "known").timeout(TIMEOUT);
    let workshop = Workshop::new();
    for accident in ["PER_ENV=_exit(3)", "PER_ENV=pause()"] {
        let report = kit.library(&c_generator(&workshop, &[accident, "AGAIN=0"])).unwrap();
        assert_eq!(result(&report, "construct").status, Status::Fail, "{report}");
    }
    let report = kit.generator(&from_fn(|_| -> u8 { panic!("no room") })).unwrap();
    assert_eq!(result(&report, "construct").status, Status::Fail, "{report}");
}

#[test]
fn shrinking_gives_up_on_a_run_that_would_not_end() {
    let fails_or_goes_on = Check::new("endless", |subject: &Subject| -> Result<String, Finding> {
        while subject.batches()[0].seeds().len() < 8 {
            subject.generate(&Batch::consecutive(0, 1))?;
        }
        Err(Finding::Fail("only with all envs".to_owned()))
    });
    let kit = Kit::new().device(DeviceKind::Cpu).check(fails_or_goes_on).only("endless");
    let report = kit.generator(&from_fn(slow)).unwrap();
    let failure = result(&report, "endless");
    assert_eq!(failure.message, "only with all envs");
    assert_eq!(
        failure.repeat.as_deref(),
        Some(r#"kit.clone().only("endless").generator(&from_fn(slow)).unwrap().assert_ok();"#)
    );
}
