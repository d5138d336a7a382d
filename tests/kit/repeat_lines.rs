//! A repeat line keeps every option that can change a result.

use std::collections::BTreeSet;

use crate::support::*;

/// The flags that a repeat line leaves out, each for a reason.
const LEFT_OUT: [&str; 10] = [
    // These change no result.
    "--jobs",
    "--shard",
    "--format",
    "--output",
    "--verbose",
    "--help",
    // The CPU is the default.
    "--device",
    // A built-in is named as the target.
    "--subject",
    // Only the check `drift` reads the digests.
    "--against",
    // Only an environment takes a replay, and the tests of its search see that.
    "--replay",
];

fn flags_in(text: &str) -> BTreeSet<&str> {
    text.split_whitespace().filter(|word| word.starts_with("--")).collect()
}

/// The flags that start a line of the help, which leaves out aliases and mentions.
fn flags_in_help(help: &str) -> BTreeSet<&str> {
    let lines = help.lines().filter(|line| line.trim_start().starts_with('-'));
    lines.filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--"))).collect()
}

/// A new option fails this test until it is given here or listed above.
#[test]
fn every_flag_of_check_reaches_the_repeat_line() {
    let workshop = Workshop::new();
    std::fs::copy(root().join("plugins/examples/suites/circle.csv"), workshop.path("circle.csv"))
        .unwrap();
    let words = "check progress --only construct --skip construct=why --require construct \
                 --expect-failure construct --envs 3 --steps 5 --seed 7,70 --param elevation.altitude=2 \
                 --input circle.csv --upstream external --port a=b --domain track --timeout 99 \
                 --quick --no-shrink --in-process";
    let report = workshop.cli(&format!("{words} --device cpu --format json")).report();
    let repeat = result(&report, "construct").repeat.as_deref().unwrap();

    let help = cli(["check", "--help"]).stdout;
    let mut wanted = flags_in_help(&help);
    wanted.retain(|flag| !LEFT_OUT.contains(flag));
    assert_eq!(flags_in(repeat), wanted);

    let arguments = shlex::split(repeat).unwrap();
    let again = workshop.cli(&format!("{} --device cpu --format json", arguments[1..].join(" ")));
    assert_eq!(result(&again.report(), "construct").repeat.as_deref(), Some(repeat));
}

#[test]
fn the_repeat_of_a_library_that_does_not_load_runs_whatever_was_skipped() {
    let workshop = Workshop::new();
    workshop.write("bad.so", "no library");
    let report = workshop.cli("check bad.so --skip load.abi --format json").report();
    let repeat = result(&report, "load.abi").repeat.as_deref().unwrap();
    assert_eq!(workshop.cli(repeat.trim_start_matches("scrutineer ")).status, 1);
}
