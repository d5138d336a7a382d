//! One bug is one root finding, two are two, and each leads to its code.

use scrutineer::checks::{Check, Consequence};
use scrutineer::{Format, Report, Subject, fail, from_fn};

use crate::planted::*;
use crate::shared_runs::linked;
use crate::support::*;

fn causes(report: &Report) -> Vec<&str> {
    let mut checks: Vec<_> = report.causes().map(|cause| cause.check.as_str()).collect();
    checks.sort_unstable();
    checks
}

#[test]
fn two_bugs_are_two_findings() {
    let cases = [
        (CORRIDOR, "-DRAND -DLEAK", ["determinism.sources", "memory.leaks"]),
        (CORRIDOR, "-DRAND -DLARGE_REWARD", ["determinism.sources", "env.bounds"]),
        (CORRIDOR, "-DSTALE_SCORE -DHEAP_OVERFLOW", ["memory.bounds", "reset.exact"]),
        (HISTOGRAM, "-DNO_FILL -DENV_INDEX", ["batch_independence", "memory.uninitialized"]),
        (HISTOGRAM, "-DNO_FILL -DMALLOC", ["hot_path.heap", "memory.uninitialized"]),
        (HISTOGRAM, "-DDIVISION -DENV_INDEX", ["batch_independence", "output.finite"]),
    ];
    for (source, flags, wanted) in cases {
        let report = source.check(flags, "--no-shrink");
        assert_eq!(causes(&report), wanted, "{flags}:\n{report}");
    }
}

#[test]
fn a_stream_that_all_envs_share_is_one_finding() {
    let report = CORRIDOR.check("-DSHARED_STREAM", "--no-shrink");
    assert_eq!(only_cause(&report).check, "instances.isolated");
}

#[test]
fn a_misuse_of_the_heap_leads_to_the_access() {
    let report = CORRIDOR.check("-DHEAP_OVERFLOW", "--only memory.bounds");
    let finding = only_cause(&report);
    assert_eq!(finding.at.main_line(), Some("corridor.c").zip(CORRIDOR.line_of("HEAP_OVERFLOW")));
    assert_contains(finding.source.as_ref().unwrap(), "cells[past_the_end]");
}

#[test]
fn a_missing_fill_is_blamed_on_the_kernel_that_reads_the_buffer() {
    let report = HISTOGRAM.check("-DNO_FILL", "--no-shrink");
    assert_eq!(only_cause(&report).check, "memory.uninitialized");
    for check in ["memory.uninitialized", "statelessness", "regenerate.masked"] {
        let failure = result(&report, check);
        assert_eq!(failure.at.line, HISTOGRAM.line_of("NO_FILL"), "{report}");
        assert_eq!(failure.at.function.as_deref(), Some("count"));
        assert_eq!(failure.at.buffer.as_deref(), Some("counts"));
        assert_contains(&failure.message, "a part of `counts` that nothing has set");
    }
}

#[test]
fn a_difference_is_blamed_on_its_first_launch_and_on_what_that_read() {
    let only = "--only batch_independence";
    let report = HISTOGRAM.check("-DNEIGHBOUR", only);
    assert_eq!(only_cause(&report).at.kernel.as_deref(), Some("count"));
    assert_contains(&only_cause(&report).message, "It reads other envs' rows of `draws`");

    let report = HISTOGRAM.check("-DENV_INDEX", only);
    assert_eq!(only_cause(&report).at.kernel.as_deref(), Some("draw"));
    assert!(!only_cause(&report).message.contains("It reads"), "{report}");

    let message = &only_cause(linked("scaled_by_batch_maximum")).message;
    assert!(!message.contains("`divide`"), "{message}");
}

#[test]
fn a_finding_on_an_environment_names_its_step_or_its_reset() {
    let cases = [("LARGE_REWARD", "env.bounds", "step"), ("STALE_SCORE", "reset.exact", "reset")];
    for (fault, check, function) in cases {
        let report = CORRIDOR.check(&format!("-O0 -D{fault}"), &format!("--only {check}"));
        let at = &only_cause(&report).at;
        assert_eq!(at.function.as_deref(), Some(function));
        let signature = format!("static void {function}(");
        assert_eq!(at.line, CORRIDOR.line_where(|line| line.starts_with(&signature)));
    }
    for (defect, function) in
        [("last_reward_is_out_of_range", "step"), ("streak_survives_a_reset", "reset")]
    {
        let cause = only_cause(linked(defect));
        assert!(cause.at.function.as_ref().unwrap().ends_with(function), "{cause:?}");
        assert!(cause.at.file.as_ref().unwrap().ends_with("environments.rs"));
    }
}

#[test]
fn a_leak_with_no_line_is_not_blamed_on_hot_code() {
    let report = CORRIDOR.check("-g0 -DLEAK", "--only memory.leaks");
    assert_eq!(only_cause(&report).at.function, None, "{report}");
}

#[test]
fn a_cure_is_in_the_plugins_language() {
    let in_c = HISTOGRAM.check("-DLEAK", "--only memory.leaks");
    assert!(!only_cause(&in_c).cure.as_ref().unwrap().contains("Box::leak"));
    assert_contains(only_cause(linked("leaks_its_config")).cure.as_ref().unwrap(), "Box::leak");
}

#[test]
fn a_source_file_that_has_been_edited_since_is_not_shown() {
    let workshop = HISTOGRAM.built("-DMALLOC");
    let source = || {
        let report = workshop.cli("check case.so --only hot_path.heap --format json").report();
        only_cause(&report).source.clone()
    };
    assert_contains(&source().unwrap(), "malloc(8)");
    let library = std::fs::File::open(workshop.path("case.so")).unwrap();
    library.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(source(), None);
}

#[test]
fn every_format_lists_what_follows_under_its_cause() {
    let failing = |name: &str| Check::new(name, |_: &Subject<'_>| fail!("it is wrong"));
    let first = failing("own.effect").cure("Mend the effect.");
    let second = failing("own.cause").explains(Consequence::any_of(&["own.effect"]));
    let kit = kit().check(first).check(second).only("own");
    let report = kit.generator(&from_fn(|seed| seed)).unwrap();
    assert_eq!(only_cause(&report).check, "own.cause");
    for format in [Format::Table, Format::Markdown, Format::Html, Format::Junit, Format::Latex] {
        let text = report.render(format);
        assert_contains(&text, "fail own.effect: it is wrong");
        assert!(!text.contains("Mend the effect"), "{text}");
    }
    let page = report.render(Format::Html);
    assert!(page.find("<h2>Failures").unwrap() < page.find("<table").unwrap());
    assert_contains(report.to_string().lines().last().unwrap(), "; cause: own.cause");
}

#[test]
fn checks_that_explain_each_other_still_have_a_root() {
    let failing = |name: &str| {
        let check = Check::new(name, |_: &Subject<'_>| fail!("it is wrong"));
        check.explains(Consequence::any_of(&["own"]))
    };
    let kit = kit().check(failing("own.a")).check(failing("own.b")).check(failing("own.c"));
    let report = kit.only("own").generator(&from_fn(|seed| seed)).unwrap();
    only_cause(&report);
    assert_eq!(report.failures().count(), 3);
}

#[test]
fn the_repeat_of_a_linked_plugin_is_a_statement_in_the_callers_words() {
    let constant = from_fn(|_| vec![0; 64]);
    let report = scrutineer::Kit::new().only("diversity").no_shrink().generator(&constant).unwrap();
    let repeat = result(&report, "diversity").repeat.as_ref().unwrap();

    macro_rules! with_text {
        ($($code:tt)*) => {
            (stringify!($($code)*), panic_of(|| { $($code)* }))
        };
    }
    let (text, panic) = with_text!(
        scrutineer::Kit::new().only("diversity").no_shrink().generator(&constant).unwrap().assert_ok();
    );
    assert_eq!(*repeat, text.replace([' ', '\n'], ""));
    assert_contains(&panic, "FAIL diversity");
}
