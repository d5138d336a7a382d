//! Loaded plugins that change, wait on, leak from or depend on the process that they are in.

use std::process::Command;

use scrutineer::{CheckResult, Status};

use crate::support::*;

/// Builds `snippets.c` with these macros, and runs one check on it in an empty environment.
fn judge(check: &str, defines: &[&str]) -> CheckResult {
    let workshop = Workshop::new();
    let library = workshop.path(&library_file("snippets"));
    let mut cc = Command::new("cc");
    cc.args(["-std=gnu11", "-O1", "-g", "-shared", "-fPIC", "-I"]).arg(workshop.path(""));
    cc.args(defines.iter().map(|define| format!("-D{define}")));
    cc.arg(root().join("tests/fixtures/snippets.c")).arg("-o").arg(&library);
    succeed(cc.args(["-lm", "-lpthread"]));
    let mut run = command();
    run.env_clear().arg("check").arg(library);
    run.args(["--device=cpu", "--format=json", "--no-shrink", "--only", check]);
    result(&Ran::of(&mut run).report(), check).clone()
}

#[track_caller]
fn assert_fails(check: &str, defines: &[&str], words: &str) {
    let found = judge(check, defines);
    assert_eq!(found.status, Status::Fail, "{defines:?}: {}", found.message);
    assert_contains(&found.message, words);
}

/// Gives the note of the pass.
#[track_caller]
fn assert_passes(check: &str, defines: &[&str]) -> String {
    let found = judge(check, defines);
    assert_eq!(found.status, Status::Pass, "{defines:?}: {}", found.message);
    found.message
}

#[test]
fn each_setting_that_is_left_changed_is_named() {
    let cases = [
        (
            "AT_LOAD=feenableexcept(FE_INEXACT)",
            "loading it changed which floating-point exceptions",
        ),
        (r#"IN_BUILD=setlocale(LC_ALL, NULL), setlocale(LC_ALL, "")"#, "changed the locale"),
        (r#"IN_BUILD=setlocale(LC_NUMERIC, "C")"#, "cannot set it back: `setlocale` at"),
        (r#"IN_BUILD=uselocale(newlocale(LC_ALL_MASK, "C", 0))"#, "the thread's locale"),
        ("IN_DROP=umask(0123)", "changed the umask. It calls `umask` at"),
        ("IN_HOT=sigblock(sigmask(SIGUSR1))", "which signals are blocked"),
        ("IN_BUILD=alarm(1000)", "an alarm"),
        ("IN_BUILD=setrlimit(RLIMIT_NOFILE, &(struct rlimit){99, 99})", "`RLIMIT_NOFILE`"),
        (r#"IN_BUILD=freopen("/dev/null", "w", stdout)"#, "where standard output leads"),
    ];
    for (define, words) in cases {
        assert_fails("process.state", &[define], words);
    }
}

#[test]
fn a_setting_counts_between_calls_at_an_episodes_end_and_under_any_parameter() {
    let until_the_drop = ["IN_BUILD=fesetround(FE_UPWARD)", "IN_DROP=fesetround(FE_TONEAREST)"];
    assert_fails("process.state", &until_the_drop, "changed the rounding mode");
    assert_fails("process.state", &["ENVIRONMENT", "IN_HOT=umask(0123)"], "changed the umask");
    assert_fails("params.sweep", &["IN_BUILD=if (style == 3) umask(0123)"], "`style=3`");
    let adopts_the_locale = r#"IN_BUILD=if (style == 3) setlocale(LC_ALL, "")"#;
    assert_fails("params.sweep", &[adopts_the_locale], "changed the locale");
}

#[test]
fn a_setting_may_be_changed_and_set_back() {
    let locale = r#"IN_BUILD=char *old = strdup(setlocale(LC_ALL, NULL)); setlocale(LC_ALL, "");
                    setlocale(LC_ALL, old); free(old)"#;
    let others = "IN_HOT=umask(umask(0)), feenableexcept(FE_INVALID), fedisableexcept(FE_INVALID)";
    assert_passes("process.state", &[&locale.replace('\n', ""), others]);
}

#[test]
fn what_each_instance_leaves_behind_is_named() {
    let cases = [
        (
            r#"IN_BUILD=open("/dev/null", O_RDONLY)"#,
            "1 open file descriptor behind, from `open` at",
        ),
        ("IN_BUILD=run_thread(opens)", "1 open file descriptor behind"),
        ("IN_BUILD=signalfd(-1, &(sigset_t){0}, 0)", "1 open file descriptor behind"),
        ("IN_BUILD=munmap(map(8192), 4096)", "1 memory mapping behind, from `mmap` at"),
        ("IN_BUILD=pthread_create(&s->thread, NULL, returns, NULL)", "1 unjoined thread behind"),
        ("IN_BUILD=pthread_create(&s->thread, NULL, idles, NULL)", "1 running thread behind"),
    ];
    for (define, words) in cases {
        assert_fails("memory.leaks", &[define], words);
    }
    assert_fails("memory.leaks", &["ENVIRONMENT", "IN_HOT=map(1)"], "memory mappings behind");
}

#[test]
fn what_is_given_back_or_made_once_is_no_leak() {
    let given_back = [
        "IN_BUILD=s->descriptor = dup(2), s->block = map(9000), munmap(s->block, 4096), \
         pthread_create(&s->thread, NULL, waits, &s->semaphore)",
        "IN_DROP=close(s->descriptor), munmap(s->block + 4096, 4904), sem_post(&s->semaphore), \
         pthread_join(s->thread, NULL)",
    ];
    assert_passes("memory.leaks", &given_back);
    let detached =
        "IN_BUILD=pthread_create(&s->thread, NULL, returns, NULL), pthread_detach(s->thread)";
    assert_passes("memory.leaks", &[detached]);
    let once =
        "IN_BUILD=if (!kept[0]++) dup(2), map(1), pthread_create(&s->thread, NULL, idles, NULL)";
    assert_passes("memory.leaks", &[once]);
}

#[test]
fn each_way_to_block_in_hot_code_is_named() {
    let cases = [
        ("IN_HOT=thrd_sleep(&(struct timespec){0, 1}, NULL)", "`thrd_sleep` at"),
        (r#"IN_HOT=stat("/", &(struct stat){0})"#, "`stat` at"),
        (r#"IN_HOT=wprintf(L".")"#, "wprintf"),
        ("IN_HOT=syscall(SYS_nanosleep, &(struct timespec){0, 1}, NULL)", "`SYS_nanosleep` at"),
        ("IN_HOT=sem_timedwait(&s->semaphore, soon())", "run after run, it calls `sem_timedwait`"),
        ("IN_HOT=run_thread(returns)", "run after run, it calls `pthread_create` at"),
        ("IN_HOT=munmap(map(1), 1)", "run after run, it calls `mmap` at"),
    ];
    for (define, words) in cases {
        assert_fails("hot_path.blocking", &[define], words);
    }
    assert_fails(
        "hot_path.blocking",
        &["ENVIRONMENT", "IN_HOT=run_thread(returns)"],
        "pthread_create",
    );
}

#[test]
fn an_environment_is_watched_for_many_short_episodes() {
    let now_and_then = r#"IN_HOT=if (++s->descriptor == 12) puts("12 episodes")"#;
    assert_fails("hot_path.blocking", &["ENVIRONMENT", now_and_then], "`puts` at");
}

#[test]
fn a_system_call_is_seen_whatever_makes_it() {
    let note = assert_passes("hot_path.blocking", &[]);
    // Before Linux 5.11, and under an emulator, the note must admit that.
    if note.contains("system calls cannot be watched here") {
        return;
    }
    let statvfs = r#"IN_HOT=statvfs("/", &(struct statvfs){0})"#;
    assert_fails("hot_path.blocking", &[statvfs], "`SYS_statfs` at");
    let inline = r#"IN_HOT=long n = SYS_close; __asm__ volatile("syscall" : "+a"(n) : "D"(-1) : "rcx", "r11")"#;
    assert_fails("hot_path.blocking", &[inline], "snippets.c:");
    let after_a_thread =
        r#"IN_HOT=if (!s->descriptor++) run_thread(returns); else getcwd((char[9]){0}, 9)"#;
    assert_fails("hot_path.blocking", &[after_a_thread], "`SYS_getcwd` at");
    assert_fails("hot_path.blocking", &["IN_HOT=if (!fork()) _exit(0)"], "`fork` at");
}

#[test]
fn hot_code_may_allocate_wake_threads_and_set_itself_up() {
    let defines = [
        "IN_HOT=void *volatile large = malloc(64 << 20); free(large)",
        "IN_HOT=if (!s->block) s->block = map(1), run_thread(returns)",
        "IN_HOT=sem_post(&s->semaphore), sem_timedwait(&s->semaphore, soon()), sched_yield()",
        "IN_HOT=sigset_t all, old; sigfillset(&all); sigprocmask(SIG_SETMASK, &all, &old); getppid(); \
         sigprocmask(SIG_SETMASK, &old, &all); if (!sigismember(&all, SIGUSR1)) abort()",
    ];
    for define in defines {
        assert_passes("hot_path.blocking", &[define]);
    }
}

#[test]
fn an_edge_seed_may_take_neither_the_clock_nor_the_process_id() {
    let check = "determinism.process";
    assert_fails(check, &["IN_HOT=if (seed == UINT32_MAX) seed = time(NULL)"], "(seed 4294967295)");
    assert_fails(check, &["IN_HOT=if (seed == -1) seed = getpid()"], "in another process");
    let c11 =
        "IN_HOT=struct timespec t; timespec_get(&t, TIME_UTC); if (!seed) seed = t.tv_sec / 9999";
    assert_fails(check, &[c11], "(seed 0)");
    assert_fails(check, &["ENVIRONMENT", "IN_HOT=if (!seed) seed = getpid()"], "(seed 0)");
}

#[test]
fn one_bit_of_salt_for_each_process_is_found() {
    let salts = [
        "AT_LOAD=getrandom(kept, 8, 0)",
        "AT_LOAD=kept[0] = time(NULL) / 86400",
        "AT_LOAD=kept[0] = getpid()",
        "AT_LOAD=kept[0] = (uintptr_t)kept",
        "AT_LOAD=kept[0] = (uintptr_t)malloc(200) % 4096",
    ];
    let one_bit = "IN_BUILD=s->salt = mix(kept[0]) & 1";
    for salt in salts {
        // One run in 8,192 misses a random bit, so this test allows a second.
        let is_found = || judge("determinism.process", &[salt, one_bit]).status == Status::Fail;
        assert!(is_found() || is_found(), "{salt}");
    }
    let at_the_end = ["ENVIRONMENT", "IN_HOT=seed ^= getpid()"];
    assert_fails("determinism.process", &at_the_end, "in another process");
}

#[test]
fn a_timed_wait_ends_although_the_clock_is_ahead() {
    let waits = "IN_BUILD=sem_timedwait(&s->semaphore, soon()); \
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, soon(), NULL); \
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; pthread_cond_t never = PTHREAD_COND_INITIALIZER; \
        pthread_mutex_lock(&lock); pthread_cond_timedwait(&never, &lock, soon()); \
        syscall(SYS_futex, &s->descriptor, 9 | 256, 0, soon(), NULL, -1)";
    let at_load = "AT_LOAD=clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, soon(), NULL)";
    let note = assert_passes("determinism.process", &[waits, at_load]);
    assert_contains(&note, "in 13 processes, with 8 edge seeds");

    let hands_it_on = "IN_BUILD=pthread_create(&s->thread, NULL, polls, (void *)soon()), pthread_join(s->thread, NULL)";
    assert_passes("determinism.process", &[hands_it_on]);
}

#[test]
fn a_cache_whose_key_omits_a_setting_is_named() {
    let keyed_by = |key: &str| {
        format!(
            "IN_BUILD=if (!kept[{key}]) kept[{key}] = 1 + size + 4 * style; s->salt = kept[{key}]"
        )
    };
    assert_fails("instances.isolated", &[&keyed_by("size")], "is one with `style=1`");
    assert_fails("instances.isolated", &[&keyed_by("style")], "is one with `size=1`");
    assert_passes("determinism.process", &[&keyed_by("size")]);
    let note = assert_passes("instances.isolated", &[&keyed_by("size + 4 * style")]);
    assert_contains(&note, "after 4 other instances");

    let first_size = "IN_BUILD=if (!kept[0]) kept[0] = ctx->envs; s->salt = style ? 0 : kept[0]";
    assert_fails("instances.isolated", &[first_size], "with one more env");
    let first_seed = [
        "IN_BUILD=s->descriptor = style",
        "IN_HOT=if (!kept[0]) kept[0] = seed; if (!s->descriptor) seed ^= kept[0]",
    ];
    assert_fails("instances.isolated", &first_seed, "with other seeds and inputs");
}

#[test]
fn a_shared_generator_is_seen_at_loading_in_the_first_build_and_on_any_thread() {
    let check = "determinism.sources";
    assert_fails(check, &["AT_LOAD=srand(1)"], "`srand` at");
    assert_fails(check, &["IN_BUILD=if (!kept[0]) kept[0] = rand()"], "`rand` at");
    assert_fails(check, &["IN_BUILD=run_thread(draws)"], "in a thread of its own");
}

#[test]
fn a_library_may_wait_for_a_thread_while_it_loads() {
    assert_passes("construct", &["AT_LOAD=run_thread(opens)"]);
}
